"""A real `grouptalk serve`, in a process of its own."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from grouptalk_api.admin_key import read_admin_key


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition: Callable[[], object], what: str, timeout: float = 120):
    """Poll until `condition` returns something true, and return that."""
    started = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - started) > timeout:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(min(0.05 + waited / 10, 0.5))  # asking takes CPU from the work that is waited for
    return value


@dataclass(frozen=True)
class Server:
    url: str
    port: int
    client: httpx.Client  # sends the admin key, and takes paths: `server.client.get("/jobs")`
    process: subprocess.Popen
    home: Path
    log_path: Path

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def answers(self, path: str) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The server stopped:\n{self.log()}")
        with suppress(httpx.TransportError):
            return self.client.get(path).is_success
        return False


@contextmanager
def running_server(
    home: Path | None = None,
    *,
    worker: bool = False,
    ready: bool = True,
    port: int | None = None,
    arguments: Sequence[str] = (),
    **settings: object,
) -> Iterator[Server]:
    """Serve on a free port. `default_model="fast"` sets GROUPTALK_DEFAULT_MODEL, and so on.

    Without `home` the data folder is a new one. `ready=False` waits for /healthz alone, not for the model.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="grouptalk-server-")))
        home, port, log_path = home or folder / "home", port or free_port(), folder / "server.log"
        overrides = {f"GROUPTALK_{name.upper()}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "grouptalk_cli", "serve", "--port", str(port), *arguments]
        process = subprocess.Popen(
            command if worker else [*command, "--no-worker"],
            env=os.environ | overrides | {"GROUPTALK_HOME": str(home)},
            stdout=stack.enter_context(log_path.open("wb")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(_stop, process)
        url = f"http://127.0.0.1:{port}"
        client = stack.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False))
        server = Server(url, port, client, process, home, log_path)
        try:
            # Long, because the first start on a machine downloads the encoder.
            wait_for(lambda: server.answers("/readyz" if ready else "/healthz"), "the server", timeout=900)
        except TimeoutError as error:
            error.add_note(server.log())
            raise
        key = (
            overrides.get("GROUPTALK_ADMIN_KEY")
            or os.environ.get("GROUPTALK_ADMIN_KEY")
            or read_admin_key(home)
        )
        if key:
            client.headers["Authorization"] = f"Bearer {key}"
        yield server


def _stop(process: subprocess.Popen) -> None:
    process.terminate()
    try:
        process.wait(60)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextmanager
def serving_on_a_terminal(home: Path) -> Iterator[str]:
    """Yields the link that `grouptalk serve` prints there."""
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "grouptalk_cli", "serve", "--port", "0", "--no-worker"],
        env=os.environ | {"GROUPTALK_HOME": str(home), "GROUPTALK_DEFAULT_MODEL": "fast"},
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    with os.fdopen(screen) as lines:
        try:
            yield next(line.split()[1] for line in lines if line.strip().startswith("Open "))
        finally:
            _stop(process)
