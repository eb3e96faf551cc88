"""Installs torch behind a running server, so that the first caption does not wait for its gigabytes."""

import logging
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from grouptalk_store.jobs import installing_torch
from grouptalk_workers.embedded import wait_or_stop

log = logging.getLogger(__name__)


@contextmanager
def torch_installer(command: list[str]) -> Iterator[Callable[[], None]]:
    """Yields the function that starts the command. Jobs and the embedded worker wait for its end."""
    leaving = threading.Event()
    installer = threading.Thread(target=_install, args=(command, leaving), name="installer", daemon=True)
    installing_torch.set()
    try:
        yield installer.start
    finally:
        leaving.set()
        if installer.is_alive():
            installer.join()


def _install(command: list[str], leaving: threading.Event) -> None:
    log.info("Installing torch, which only retraining needs. Captions work meanwhile.")
    try:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            wait_or_stop(process, leaving)
        if process.returncode == 0:
            log.info("torch is installed.")
        elif not leaving.is_set():
            log.warning("Installing torch failed; the cause is above. The next start tries again.")
    finally:
        installing_torch.clear()
