"""Where a request's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Timings:
    """Any thread may add to it. A batch adds up the times of its pictures."""

    def __init__(self) -> None:
        self._spans: list[tuple[str, float]] = []

    def add(self, stage: str, seconds: float) -> None:
        self._spans.append((stage, seconds))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add(name, time.perf_counter() - started)

    def seconds(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for stage, seconds in self._spans:
            totals[stage] = totals.get(stage, 0.0) + seconds
        return totals
