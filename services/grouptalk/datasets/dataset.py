"""A dataset as it was read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from grouptalk.datasets.problems import Problem

Split = Literal["train", "dev", "test"]


@dataclass(frozen=True, slots=True)
class Example:
    image: str  # relative to the dataset's root, with forward slashes
    captions: tuple[str, ...]
    split: Split | None = None
    group: str | None = None  # images of one group stay on one side of a hold-out
    id: str | None = None  # the caption file's own id for the image, such as COCO's
    subject: str | None = None  # the name of what it shows, in a dataset that has no captions


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: str  # `subjects`, or `table`, `json`, `coco`, `karpathy`, `flickr` and `sidecars`, joined by `+`
    examples: list[Example]  # sorted by image
    problems: list[Problem] = field(default_factory=list)  # capped; `problem_count` is not
    problem_count: int = 0
    copy_of: Mapping[str, str] = field(default_factory=dict)  # an image to the first of the same photo

    @property
    def caption_count(self) -> int:
        return sum(len(example.captions) for example in self.examples)

    @property
    def names(self) -> dict[str, int]:
        """Each subject's number of images. Empty for a dataset with captions."""
        return dict(Counter(example.subject for example in self.examples if example.subject))

    def split(self, name: str) -> list[Example]:
        """The examples that the dataset itself puts in `train`, `dev` or `test`."""
        return [example for example in self.examples if example.split == name]
