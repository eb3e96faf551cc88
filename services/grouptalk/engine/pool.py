"""One model on a large machine.

Part of each caption is Python, which a process runs on one core at a time. So under load, pictures go to
copies of the model in further processes. A lone picture stays in this one, which gives it every core.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.engine.pipeline import Call, Pipeline
from grouptalk.engine.processes import ModelProcess, RemotePipeline, model_process
from grouptalk.limits import GIB
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings, memory_quota

Result = TypeVar("Result")
Work = Callable[..., Result]  # called as `work(pipeline, call=call)`; it and its result can be pickled

_CORES_PER_PROCESS = 4
_MEMORY_PER_PROCESS = 4 * GIB  # about twice what all shipped models need together
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


def process_count(cores: int, memory: int) -> int:
    """Among how many processes to share the load. The one that starts them needs its memory too."""
    return max(1, min(cores // _CORES_PER_PROCESS, memory // _MEMORY_PER_PROCESS - 1))


class Pool:
    """Any thread may submit work. Until a copy is ready, and if its process dies, the work is done here."""

    def __init__(self, model: ResolvedModel, settings: Settings) -> None:
        self.pipeline = Pipeline(model, settings)
        cores, on_gpu = self.pipeline.threads, Runtime(settings).device == "cuda"
        count = settings.processes or (1 if on_gpu else process_count(cores, memory_quota()))
        self._cores_each = max(1, cores // count)
        shared_out = settings.model_copy(update={"threads": self._cores_each})
        lanes_each = math.ceil(self.pipeline.batching.lanes / count)
        self._here = _Threads(self.pipeline.batching.lanes)
        self._copies = [
            _Copy(lanes_each, model_process(number), model, shared_out)
            for number in range(count if count > 1 else 0)
        ]

    def submit(self, work: Work[Result], call: Call) -> Future[Result]:
        under_way = sum(threads.under_way for threads in (self._here, *self._copies))
        if under_way >= self._cores_each:  # so a light user never pays for the copies' memory
            for copy in self._copies:
                copy.start()
        free = [copy for copy in self._copies if copy.remote and copy.under_way < copy.lanes]
        if not (under_way and free):
            return self.submit_here(work, call)
        copy = min(free, key=lambda copy: copy.under_way)
        return copy.submit(lambda: copy.run(work, call, otherwise=self.pipeline))

    def submit_here(self, work: Work[Result], call: Call) -> Future[Result]:
        return self._here.submit(lambda: work(self.pipeline, call=call))


class _Threads:
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._executor = ThreadPoolExecutor(lanes, thread_name_prefix="lane")
        self._unfinished: set[object] = set()

    @property
    def under_way(self) -> int:
        return len(self._unfinished)

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        future = self._executor.submit(work)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.remove)
        return future


class _Copy(_Threads):
    """The model in another process. It has threads of its own, as each thread keeps a connection to it."""

    def __init__(self, lanes: int, process: ModelProcess, model: ResolvedModel, settings: Settings) -> None:
        super().__init__(lanes)
        self.remote: RemotePipeline | None = None
        self._process, self._model, self._settings = process, model, settings
        self._start_after = -math.inf
        self._lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            if time.monotonic() >= self._start_after:
                self._start_after = math.inf
                threading.Thread(target=self._load, name="load-copy", daemon=True).start()

    def run(self, work: Work[Result], call: Call, *, otherwise: Pipeline) -> Result:
        if remote := self.remote:
            try:
                return remote.run(work, call)
            except (EOFError, OSError):
                with self._lock:
                    if self.remote is remote:
                        log.warning("A captioning process has ended. Another takes its place.")
                        self.remote, self._start_after = None, -math.inf
        return work(otherwise, call=call)

    def _load(self) -> None:
        label = f"{self._model.name}:{self._model.version}"
        try:
            self.remote = self._process.load(self._model, self._settings)
        except Exception:
            log.exception("Model %s does not load in a further process. The others do its work.", label)
            self._start_after = time.monotonic() + _RETRY_SECONDS
        else:
            log.info("Model %s is also ready in process %d.", label, self._process.pid)
