"""The worker that `grouptalk serve` runs beside the gateway."""

import logging
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from grouptalk.settings import Settings
from grouptalk_store.children import start_module

log = logging.getLogger(__name__)

CANNOT_WORK = 3  # the exit status of a worker that no restart would help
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
    while True:
        with start_module(["grouptalk_workers"], settings) as process:
            while process.poll() is None:
                if leaving.wait(0.5):
                    _stop(process)
        if process.returncode == CANNOT_WORK or leaving.wait(pause):
            return
        log.warning("The worker ended with status %s, and is started again.", process.returncode)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
