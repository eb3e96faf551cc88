"""Real Redis and PostgreSQL servers on free ports, for root and for other users."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil
import psycopg
import redis

from tests.support.server import free_port, wait_for

_TOOLS = Path(__file__).parents[2] / ".tools"


def find_program(name: str) -> str:
    """On PATH, in `.tools`, or where Debian keeps PostgreSQL."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*os.get_exec_path(), _TOOLS / "bin", *_TOOLS.glob("*/bin"), *debian]
    program = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if program is None:
        raise FileNotFoundError(f"{name} is not installed. docs/contributing.md says how to get it.")
    return program


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    """Stop a process and all below it, as a paused virtual machine would be."""
    parent = psutil.Process(pid)
    parent.suspend()
    family = [parent, *parent.children(recursive=True)]
    _signal_all(family, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal_all(family, signal.SIGCONT)


def _signal_all(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class _Service:
    """Runs inside `with`, where it may be stopped and started again on the same port."""

    process: subprocess.Popen
    stop_signal: int

    def __init__(self) -> None:
        self.port = free_port()
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="grouptalk-service-"))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = self._spawn(stdout=output, stderr=output, cwd=self.folder)
        wait_for(lambda: self.process.poll() is not None or self._answers(), type(self).__name__)
        if self.process.returncode is not None:
            raise RuntimeError(log.read_text())

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _spawn(self, **options: object) -> subprocess.Popen:
        raise NotImplementedError

    def _answers(self) -> bool:
        raise NotImplementedError


class Redis(_Service):
    """Unless `arguments` say otherwise it saves nothing, and so starts again empty."""

    stop_signal = signal.SIGKILL

    def __init__(self, arguments: Sequence[str] = ("--save", "")) -> None:
        super().__init__()
        self._arguments = arguments
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def client(self) -> redis.Redis:
        return redis.Redis(port=self.port, host="127.0.0.1", retry=None)

    def _spawn(self, **options):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return subprocess.Popen([find_program("redis-server"), *self._arguments, *address], **options)

    def _answers(self) -> bool:
        with suppress(redis.ConnectionError), self.client() as client:
            return client.ping()
        return False


class Postgres(_Service):
    stop_signal = signal.SIGINT  # its fast shutdown

    def __init__(self, user: str = "grouptalk", password: str | None = None) -> None:
        super().__init__()
        password = password or secrets.token_hex(8)
        self._server = f"postgresql://{user}:{password}@127.0.0.1:{self.port}"
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        (self.folder / "password").write_text(password)
        (self.folder / "password").chmod(0o644)
        options = f"--username={user} --pwfile=password --auth=scram-sha-256 --no-sync --no-locale -E UTF8"
        subprocess.run(
            [find_program("initdb"), *options.split(), "data"],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._account,
        )

    def new_database(self, name: str | None = None) -> str:
        """Returns its URL."""
        name = name or f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"

    def _spawn(self, **options):
        command = [find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-F"]
        return subprocess.Popen([*command, "-k", ""], **options, **self._account)

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(f"{self._server}/postgres"):
            return True
        return False
