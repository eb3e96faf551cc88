"""The worker that `grouptalk serve` runs beside the gateway."""

import logging
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import distributions

from grouptalk.settings import Settings
from grouptalk_store.children import start_module
from grouptalk_store.jobs import has_torch, installing_torch

log = logging.getLogger(__name__)

LACKS_TORCH = 3  # a worker's exit status
_POLL_SECONDS = 0.5
_LONGEST_PAUSE = 60
_SECONDS_TO_STOP = 30


@contextmanager
def embedded_worker(settings: Settings) -> Iterator[None]:
    """Keeps one worker process running, without waiting for it to start. It ends when this process does."""
    leaving = threading.Event()
    keeper = threading.Thread(
        target=_keep_running, args=(settings, leaving), name="worker-keeper", daemon=True
    )
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        keeper.join()


def _keep_running(settings: Settings, leaving: threading.Event) -> None:
    pause = 1
    _wait_until(lambda: not installing_torch.is_set(), leaving)
    while not leaving.is_set():
        with start_module(["grouptalk_workers"], settings) as process:
            wait_or_stop(process, leaving)
        if process.returncode == LACKS_TORCH:
            # An installer writes the package's record last.
            _wait_until(lambda: has_torch() and any(distributions(name="torch")), leaving)
        if leaving.wait(pause):
            return
        log.warning("The worker ended with status %s, and is started again.", process.returncode)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _wait_until(condition: Callable[[], bool], leaving: threading.Event) -> None:
    while not (condition() or leaving.wait(_POLL_SECONDS)):
        pass


def wait_or_stop(process: "subprocess.Popen[bytes]", leaving: threading.Event) -> None:
    """Wait for the process to end, and end it once `leaving` is set."""
    _wait_until(lambda: process.poll() is not None, leaving)
    process.terminate()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
