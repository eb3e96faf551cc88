"""Heavy or risky work runs in a child process that yields the CPU to its parent and never outlives it.

The child reads one line of JSON from its standard input, which then stays open: its end means that the parent
is gone. It answers in lines of JSON on what was its standard output.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn, Self, TypeVar, cast

from pydantic import BaseModel

from grouptalk import errors
from grouptalk.datasets.problems import storable
from grouptalk.errors import GroupTalkError
from grouptalk.settings import Settings
from grouptalk_store.logs import configure_logging

Message = dict[str, Any]
Send = Callable[[Message], None]
Order = TypeVar("Order", bound=BaseModel)

_NICENESS = 10


class ChildCrashed(Exception):
    """The child ended without a word. The text says how, as in "was killed by SIGKILL"."""


class Child:
    """Runs `module`, which calls `serve_parent`. Leaving the context kills it."""

    def __init__(self, module: str, order: BaseModel, settings: Settings) -> None:
        self._process = start_module(module, settings, stdout=subprocess.PIPE)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stdin = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._talk, args=(order.model_dump_json(),), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._stdin.close()

    def receive(self, timeout: float) -> Message | None:
        """The next message, or None if none came in time. Raises what the child raised, or ChildCrashed."""
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            return None
        if not line.endswith(b"\n"):
            status = self._process.wait()
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise ChildCrashed(how)
        message: Message = json.loads(line)
        if error := message.get("raised"):
            raise getattr(errors, error["kind"])(error["message"], code=error["code"], param=error["param"])
        return message

    def _talk(self, order: str) -> None:
        with suppress(OSError, ValueError):  # the child is gone already, which `receive` reports
            self._stdin.write(order.encode() + b"\n")
            self._stdin.flush()
        with cast(IO[bytes], self._process.stdout) as stdout:
            for line in stdout:
                self._lines.put(line)
        self._lines.put(b"")


def start_module(module: str, settings: Settings, *, stdout: int | None = None) -> "subprocess.Popen[bytes]":
    chosen = settings.model_dump(mode="json", exclude_none=True)
    environment = os.environ | {f"GROUPTALK_{name.upper()}": str(value) for name, value in chosen.items()}
    # -P: a file in the current folder must not stand in for a library.
    command = [sys.executable, "-P", "-m", module]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, env=environment)
    with suppress(OSError):
        niceness = max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0))
        os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
    return process


def when_parent_is_gone(act: Callable[[], object]) -> None:
    def watch() -> None:
        while os.read(0, 1024):
            pass
        act()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def serve_parent(order_type: type[Order], work: Callable[[Order, Send], None]) -> NoReturn:
    """The child's whole life. A GroupTalkError from `work` is raised again in the parent."""
    # Ctrl-C and a service manager's stop reach the whole group; what they mean is for the parent to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging("warning")
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # so that no library's print lands in the channel

    def send(message: Message) -> None:
        channel.write(json.dumps(message) + "\n")

    order = order_type.model_validate_json(sys.stdin.buffer.readline())
    when_parent_is_gone(lambda: os._exit(1))
    try:
        work(order, send)
    except GroupTalkError as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        fields = {"kind": kind.__name__, "message": storable(error.message), "code": error.code}
        send({"raised": {**fields, "param": error.param}})
    os._exit(0)
