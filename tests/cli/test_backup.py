import stat

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk_store import Store
from tests.support.retraining import caption_with
from tests.support.server import running_server


def test_one_running_server_is_saved_and_restored_into_another(grouptalk, monkeypatch, tmp_path):
    file = tmp_path / "saved.tar.gz"
    file.touch(0o644)
    with running_server(tmp_path / ".home") as first:
        Store(Settings()).models.publish("birds", shipped_path("fast"))
        assert "1 model version" in grouptalk("backup", file).out
        assert grouptalk("backup", first.home / "grouptalk.db").status == 2
        expected = caption_with(first.client, "birds").json()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    monkeypatch.setenv("GROUPTALK_HOME", str(tmp_path / "new"))
    assert grouptalk("restore", file).status == 0
    assert (tmp_path / "new/admin-key").read_text() == (first.home / "admin-key").read_text()

    with running_server() as second:
        monkeypatch.setenv("GROUPTALK_HOME", str(second.home))
        assert "had an admin key already" in grouptalk("restore", file).err
        assert caption_with(second.client, "birds").json() == expected
        assert grouptalk("job", "list", "--server", second.url).status == 0
