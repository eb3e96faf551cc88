"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from grouptalk_cli.terminal import printable, tell

SECONDS_BETWEEN_LINES = 10
_ITEMS_TO_LEARN_PACE, _SECONDS_TO_LEARN_PACE = 64, 60


class ProgressBar:
    def __init__(self) -> None:
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=sys.stdout.isatty(),  # results in a pipe must stay there
        )
        self._task = self._bar.add_task("", total=1, detail="", visible=False)
        self._bar.disable = not self._bar.console.is_interactive
        self._started = self._last_line = time.monotonic()
        self._label = ""

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def update(self, label: str, fraction: float, seconds_left: float | None, detail: str = "") -> None:
        left = f"{timedelta(seconds=round(seconds_left))} left" if seconds_left is not None else ""
        detail = ", ".join(filter(None, [detail, left]))
        self._bar.update(
            self._task, description=printable(label), completed=fraction, detail=detail, visible=True
        )
        now = time.monotonic()
        is_due = now - self._last_line >= SECONDS_BETWEEN_LINES or self._label not in ("", label)
        self._label = label
        if is_due and self._bar.disable:
            self._last_line = now
            tell(f"{label}: {fraction:.0%}  {detail}".rstrip())

    def count(self, label: str, done: int, total: int, unit: str) -> None:
        """For work that goes at an even pace."""
        elapsed = time.monotonic() - self._started
        # Batches end in bursts, so the first few say little about the pace.
        is_known = done and (done >= min(total / 4, _ITEMS_TO_LEARN_PACE) or elapsed > _SECONDS_TO_LEARN_PACE)
        seconds_left = elapsed / done * (total - done) if is_known else None
        self.update(label, done / max(total, 1), seconds_left, f"{done:,} of {total:,} {unit}")
