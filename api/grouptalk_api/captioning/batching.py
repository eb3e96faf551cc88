"""Gathers the photos that wait for the same work into batches."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """A batch takes in items until a thread is free for it, and never waits to fill."""

    def __init__(self, executor: Executor, size: int) -> None:
        self._executor, self._size = executor, size
        self._open: list[tuple[Item, Future[Result]]] = []
        self._lock = threading.Lock()

    async def submit(self, item: Item, work: Callable[[list[Item]], Sequence[Result]]) -> Result:
        """`work` is the same in every call. It is not kept, so that an unused model can be freed."""
        answer: Future[Result] = Future()
        with self._lock:
            if len(self._open) in (0, self._size):
                self._open = []
                self._executor.submit(self._run, self._open, work)
            self._open.append((item, answer))
        return await asyncio.wrap_future(answer)

    def _run(
        self, batch: list[tuple[Item, Future[Result]]], work: Callable[[list[Item]], Sequence[Result]]
    ) -> None:
        with self._lock:
            if batch is self._open:
                self._open = []
        wanted = [(item, answer) for item, answer in batch if answer.set_running_or_notify_cancel()]
        if not wanted:
            return
        try:
            results = work([item for item, _ in wanted])
        except Exception as error:
            for _, answer in wanted:
                answer.set_exception(error)
        else:
            for (_, answer), result in zip(wanted, results, strict=True):
                answer.set_result(result)
