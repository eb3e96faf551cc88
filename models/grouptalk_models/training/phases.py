"""A run is a list of short phases. Each has its own seed, so a resumed run ends as an unbroken one."""

import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from grouptalk.training import Progress, Stage

_CHECKPOINT_FORMAT = 2
_SECONDS_BETWEEN_CHECKPOINTS = 20


@dataclass(frozen=True)
class Phase:
    stage: Stage
    cost: float  # roughly, in captions learned
    work: Callable[[], dict[str, float] | None]  # returns points for the curves


class Resumable(Protocol):
    """A trainer, whose state need only hold the weights that phases change."""

    @property
    def optimizer(self) -> torch.optim.Optimizer: ...

    def state_dict(self) -> Mapping[str, torch.Tensor]: ...

    def load_state_dict(self, state: Mapping[str, Any], /) -> object: ...


class Checkpoint:
    """The trainer's weights, its optimiser's moments and the number of phases done, as safetensors."""

    def __init__(self, path: Path, run: str) -> None:
        """A file that another `run` wrote is passed over."""
        self._path, self._run = path, f"{_CHECKPOINT_FORMAT}:{run}"

    def save(self, trainer: Resumable, phases_done: int) -> None:
        tensors = {f"trainer/{name}": value for name, value in trainer.state_dict().items()}
        for index, moments in trainer.optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(".partial")
        metadata = {"run": self._run, "phases_done": str(phases_done)}
        try:
            save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, partial, metadata)
        except SafetensorError as error:
            raise OSError(f"The checkpoint could not be written: {error}") from error
        partial.replace(self._path)

    def restore(self, trainer: Resumable) -> int:
        """Returns the number of phases done."""
        parts: dict[str, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(self._path, "pt") as file:
                metadata = file.metadata()
                if metadata["run"] != self._run:
                    return 0
                for key in file.keys():  # noqa: SIM118 (it is no dict)
                    part, name = key.split("/", 1)
                    parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        except (OSError, SafetensorError):
            return 0
        trainer.load_state_dict(parts.pop("trainer"))
        state = {int(index): moments for index, moments in parts.items()}
        trainer.optimizer.load_state_dict(trainer.optimizer.state_dict() | {"state": state})
        return int(metadata["phases_done"])


def run_phases(
    trainer: Resumable,
    phases: Sequence[Phase],
    checkpoint: Checkpoint,
    *,
    seed: int,
    on_progress: Callable[[Progress], None],
) -> None:
    """Progress runs from 0 to 1 over these phases."""
    done = checkpoint.restore(trainer)
    total = sum(phase.cost for phase in phases)
    spent = spent_before = sum(phase.cost for phase in phases[:done])
    started = saved = time.monotonic()
    for number, phase in enumerate(phases[done:], start=done):
        if number == done or phase.stage != phases[number - 1].stage:
            on_progress(Progress(phase.stage, spent / total))
        torch.manual_seed(zlib.crc32(f"{seed}/{number}".encode()))
        metrics = phase.work()
        ends_stage = number + 1 == len(phases) or phases[number + 1].stage != phase.stage
        if ends_stage or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
            checkpoint.save(trainer, number + 1)
            saved = time.monotonic()
        spent += phase.cost
        seconds_left = (time.monotonic() - started) / (spent - spent_before) * (total - spent)
        on_progress(Progress(phase.stage, spent / total, seconds_left, metrics or {}))
