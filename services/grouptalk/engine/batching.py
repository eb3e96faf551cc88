"""How threads share the cores, and gather the pictures that wait for the same work into batches."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Turns:
    """A semaphore that serves threads in order. Python's lets one that has just left go first again."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn := threading.Event())
        try:
            turn.wait()
        except KeyboardInterrupt:  # a notebook goes on after it, and must not lose a turn
            with self._lock:
                if not turn.is_set():
                    self._waiting.remove(turn)
                    raise
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


class Batcher(Generic[Item, Result]):
    """A batch takes in items until its turn comes, and never waits to fill. One thread works for all."""

    def __init__(self, turns: Turns, size: int) -> None:
        self._turns, self._size = turns, size
        self._open: dict[Hashable, list[tuple[Item, threading.Event, Future[Result]]]] = {}
        self._lock = threading.Lock()

    def run(
        self,
        items: Sequence[Item],
        work: Callable[[list[Item]], Sequence[Result]],
        dropped: threading.Event,
        key: Hashable = None,
    ) -> list[Result]:
        """Calls with the same `key` have the same `work`. Raises CancelledError once `dropped` is set."""
        own = [(item, dropped, Future[Result]()) for item in items]
        with self._lock:
            batch = self._open.get(key)
            if batch is None or len(batch) + len(own) > self._size:
                batch = self._open[key] = []
            is_first = not batch
            batch += own
        if is_first:
            try:
                with self._turns:
                    self._close(key, batch)
                    wanted = [(item, answer) for item, gone, answer in batch if not gone.is_set()]
                    results = work([item for item, _ in wanted]) if wanted else []
                for (_, answer), result in zip(wanted, results, strict=True):
                    answer.set_result(result)
            except BaseException as error:
                self._close(key, batch)
                for *_, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
                raise
            for *_, answer in batch:
                answer.cancel()
        return [answer.result() for *_, answer in own]

    def _close(self, key: Hashable, batch: object) -> None:
        with self._lock:
            if self._open.get(key) is batch:
                del self._open[key]
