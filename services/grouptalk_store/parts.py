"""A dataset is a pile of uploads, each a folder that never changes, with later files hiding earlier ones.

So a job keeps the state it was given by remembering a count, and a failed upload changes nothing.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from grouptalk.datasets.problems import Problem
from grouptalk_store.home import remove_tree


class Part(BaseModel):
    folder: str
    name: str | None = None  # what the dataset is called from now on
    skipped: list[Problem] = []  # entries that were not unpacked, such as links
    skipped_count: int = 0  # `skipped` is capped
    subjects: bool | None = None  # how the whole dataset is read from now on; None changes nothing


def holds_subjects(parts: Sequence[Part]) -> bool:
    """Whether the dataset's folders are names, as the last upload that says so has it."""
    return next((part.subjects for part in reversed(parts) if part.subjects is not None), False)


def assemble(dataset_folder: Path, parts: Sequence[Part], target: Path) -> Path:
    """One folder that shows the parts together. It is made at `target`, once, if there are several."""
    if len(parts) == 1:
        return dataset_folder / parts[0].folder
    if not target.exists():
        draft = target.with_name(f"{target.name}-{os.getpid()}")
        remove_tree(draft)
        draft.mkdir(parents=True)
        for part in parts:
            source = dataset_folder / part.folder
            _overlay(source, _landing_place(source, draft))
        draft.rename(target)
    return target


def _overlay(source: Path, target: Path) -> None:
    pending = [(source, target)]
    while pending:
        folder, into = pending.pop()
        for entry in folder.iterdir():
            place = into / entry.name
            if not place.is_dir():
                place.unlink(missing_ok=True)
            if entry.is_dir():
                place.mkdir(exist_ok=True)
                pending.append((entry, place))
            else:
                if place.is_dir():
                    remove_tree(place)
                _link_file(entry, place)


def _link_file(source: Path, target: Path) -> None:
    """A copy that costs no room where the disk has hard links. Stored files never change, so it is safe."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def _landing_place(part: Path, dataset: Path) -> Path:
    """A fix is often packed without the folder that encloses the dataset; it goes where its names are."""
    stems, place = {entry.stem for entry in _visible(part)}, dataset
    while True:
        present = _visible(place)
        if any(entry.stem in stems for entry in present):  # by stem, so that a.txt finds a.jpg
            return place
        if len(present) != 1 or not present[0].is_dir():
            return dataset
        place = present[0]


def _visible(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
