"""Further processes that hold pipelines. Each serves a `multiprocessing` manager on a private socket.

A process ends when its standard input does, so it never outlives its parent. It is not started by
`multiprocessing`, whose children import from the working folder.
"""

import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from multiprocessing.managers import BaseManager
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, TypeVar

from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.engine.pipeline import Call, Pipeline
from grouptalk.limits import Limits
from grouptalk.results import Notice
from grouptalk.settings import Settings

Result = TypeVar("Result")


class _ServedPipeline:
    def __init__(self, model: ResolvedModel, settings: Settings) -> None:
        self._pipeline = Pipeline(model, settings)

    def run(
        self, work: Callable[..., Result], notices: Sequence[Notice], limits: Limits | None
    ) -> tuple[Result, dict[str, float]]:
        call = Call(notices, limits)
        return work(self._pipeline, call=call), call.timings.seconds()


class _Manager(BaseManager):
    load: Callable[[ResolvedModel, Settings], Any]


_Manager.register("load", _ServedPipeline)


class RemotePipeline:
    """Its process frees the model when this is dropped."""

    def __init__(self, proxy: _ServedPipeline) -> None:
        self._proxy = proxy

    def run(self, work: Callable[..., Result], call: Call) -> Result:
        """Raises what `work` raises, and EOFError or OSError if the process is gone."""
        result, stages = self._proxy.run(work, call.notices, call.limits)
        for stage, seconds in stages.items():
            call.timings.add(stage, seconds)
        return result


class ModelProcess:
    """Started on first use, and again if it has ended."""

    def __init__(self) -> None:
        self.pid = 0
        self._running: tuple[subprocess.Popen[str], _Manager] | None = None
        self._lock = threading.Lock()

    def load(self, model: ResolvedModel, settings: Settings) -> RemotePipeline:
        with self._lock:
            if self._running:
                process, manager = self._running
                try:
                    return RemotePipeline(manager.load(model, settings))
                except (EOFError, OSError):
                    self._running = None
                    process.communicate()
            process, manager = self._running = _start()
            self.pid = process.pid
            return RemotePipeline(manager.load(model, settings))


@cache
def model_process(number: int) -> ModelProcess:
    """All models use the same processes, where they share their encoders."""
    return ModelProcess()


def _start() -> tuple["subprocess.Popen[str]", _Manager]:
    key = secrets.token_hex()
    # A session of its own keeps Ctrl-C from it: the parent first finishes what is under way.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    print(key, file=process.stdin, flush=True)
    address = process.stdout.readline().removesuffix("\n")
    if not address:
        process.communicate()
        raise ChildProcessError(f"The process ended at its start, with status {process.returncode}.")
    manager = _Manager(address, key.encode())
    manager.connect()
    return process, manager


def _serve_parent() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager sends it to every process at once
    try:
        with TemporaryDirectory(prefix="grouptalk-") as folder:
            server = _Manager(f"{folder}/socket", input().encode()).get_server()
            threading.Thread(target=server.serve_forever, daemon=True).start()
            print(server.address, flush=True)
            os.dup2(2, 1)  # nobody reads the pipe any more
            sys.stdin.read()
    except (BrokenPipeError, EOFError):  # the parent was done before this had started
        pass
    os._exit(0)  # without waiting for a model that is still loading


if __name__ == "__main__":
    _serve_parent()
