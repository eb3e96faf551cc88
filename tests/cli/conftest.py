import json
import sys
from dataclasses import dataclass

import pytest

from grouptalk_cli.main import main
from tests.support.albums import save_photo


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self) -> list[dict]:
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def grouptalk(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, which loads the encoder once for all tests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GROUPTALK_HOME", str(tmp_path / ".home"))
    monkeypatch.setenv("GROUPTALK_DEFAULT_MODEL", "fast")
    monkeypatch.delenv("GROUPTALK_SERVER", raising=False)

    def run(*arguments: object) -> Outcome:
        monkeypatch.setattr(sys, "argv", ["grouptalk", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def album(tmp_path):
    """`album/` in the working directory, with `cat.jpg` and `trip/cup.v2.PNG`."""
    save_photo(tmp_path / "album/cat.jpg", 0)
    save_photo(tmp_path / "album/trip/cup.v2.PNG", 1)
    return tmp_path / "album"
