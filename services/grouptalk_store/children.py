"""Heavy or risky work runs in a child process that yields the CPU to its parent and never outlives it.

The child's standard input stays open, and its end means that the parent is gone. Unlike with
`multiprocessing.Process`, the child does not import the parent's main module.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Concatenate, NoReturn, ParamSpec, Self

from grouptalk.errors import GroupTalkError
from grouptalk.settings import Settings
from grouptalk_store.logs import configure_logging

Send = Callable[[object], None]
Arguments = ParamSpec("Arguments")

_NICENESS = 10


class ChildCrashed(Exception):
    """The child ended without a word. The text says how, as in "was killed by SIGKILL"."""


class Child:
    """Calls `work(send, *args)`. What that sends or returns is a message. Leaving the context kills it."""

    def __init__(
        self,
        settings: Settings,
        work: Callable[Concatenate[Send, Arguments], object],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            command = [__name__, str(theirs.fileno()), work.__module__]  # the last is for `ps`
            self._process = start_module(command, settings, pass_fds=[theirs.fileno()])
        with suppress(OSError):  # the child is gone already, which `receive` reports
            self._channel.send((work, args, kwargs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process, self._channel:
            self._process.kill()

    def receive(self, timeout: float) -> Any:
        """The next message, or None if none came in time. Raises what the child raised, or ChildCrashed."""
        try:
            message = self._channel.recv() if self._channel.poll(timeout) else None
        except (EOFError, OSError):
            status = self._process.wait()
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise ChildCrashed(how) from None
        if isinstance(message, GroupTalkError):
            raise message
        return message


def start_module(
    arguments: list[str], settings: Settings, pass_fds: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    chosen = settings.model_dump(mode="json", exclude_none=True)
    environment = os.environ | {f"GROUPTALK_{name.upper()}": str(value) for name, value in chosen.items()}
    # -P: a file in the current folder must not stand in for a library.
    command = [sys.executable, "-P", "-m", *arguments]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, pass_fds=pass_fds)
    with suppress(OSError, AttributeError):  # Windows has no niceness
        niceness = max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0))
        os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
    return process


def when_parent_is_gone(act: Callable[[], object]) -> None:
    def watch() -> None:
        while os.read(0, 1024):
            pass
        act()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def _serve_parent(channel: Connection) -> NoReturn:
    # Ctrl-C and a service manager's stop reach the whole group; what they mean is for the parent to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging("warning")
    os.dup2(2, 1)  # so that no library's print lands among a command's results
    when_parent_is_gone(lambda: os._exit(1))
    work, args, kwargs = channel.recv()
    try:
        channel.send(work(channel.send, *args, **kwargs))
    except GroupTalkError as error:
        channel.send(error)
    os._exit(0)


if __name__ == "__main__":
    _serve_parent(Connection(int(sys.argv[1])))
