"""What a family gives the comparison: a bundle's model, and pictures encoded for it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Generic

from grouptalk.bundles import Bundle
from grouptalk.engine.evaluation import Described, describe_all
from grouptalk.families.base import Encoded, Model
from grouptalk.settings import Settings, cpu_quota

_TRIALS = {
    "lstm": "grouptalk_models.families.lstm.trial:LstmTrial",
    "vlm": "grouptalk_models.families.vlm.trial:VlmTrial",
}


class Trial(ABC, Generic[Encoded]):
    """One bundle, opened as `Trial(bundle, work_dir, settings)`. A subclass sets `model`."""

    model: Model[Encoded]  # as it is served
    is_slow: ClassVar[bool] = False  # seconds a picture, so that only a few are described

    def __init__(self, bundle: Bundle, work_dir: Path, settings: Settings) -> None:
        self.bundle, self.work_dir, self.settings = bundle, work_dir, settings

    @abstractmethod
    def encode(self, files: Sequence[Path]) -> list[Encoded]:
        """Cached in `work_dir`, where the job and other bundles with the same encoder find them too."""

    @abstractmethod
    def unrelated(self) -> list[Encoded]:
        """The first pictures of `check_set`: as many as it has this encoder's features of, perhaps none."""

    def recognises(self, files: Sequence[Path]) -> list[bool]:
        """Which pictures it was trained on, as far as a bundle with no record of them can tell."""
        return [False] * len(files)

    def describe(self, pictures: Sequence[Encoded], *, best_only: bool = False) -> list[Described]:
        """With `best_only`, a slow model gives its best caption alone."""
        if not self.is_slow:
            return describe_all(self.model, pictures)

        def describe(picture: Encoded) -> Described:
            return describe_all(self.model, [picture], diverse=not best_only)[0]

        with ThreadPoolExecutor(self.settings.threads or cpu_quota()) as pool:
            return list(pool.map(describe, pictures))


def open_trial(bundle: Bundle, work_dir: Path, settings: Settings) -> Trial[Any]:
    trial: Trial[Any] = resolve_name(_TRIALS[bundle.manifest.family])(bundle, work_dir, settings)
    return trial
