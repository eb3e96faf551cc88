from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grouptalk.training import TrainingOptions


@dataclass(frozen=True)
class TrainingRequest:
    dataset: Path
    caption_column: str | None
    subjects: bool
    name: str
    base_model: str | None  # None is the default base, unless `from_scratch`
    from_scratch: bool
    options: "TrainingOptions"
    promote: bool
