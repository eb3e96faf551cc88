"""Reads a folder of COCO: caption files, and whatever photos lie beside them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from grouptalk.datasets.files import FileIndex
from grouptalk.datasets.json_files import read_json
from grouptalk.datasets.problems import ProblemLog
from grouptalk.datasets.rows import CaptionFile
from grouptalk.limits import Limits
from recipes.wording import clean

# Kept for reporting: no shipped model sees these.
_TEST_FOLDERS = {"test", "val2017"}
_DEV_SHARE, _MAX_DEV = 4, 1000  # one photo in four
_MAX_UNCAPTIONED = 20_000


@dataclass(frozen=True)
class Coco:
    as_written: list[str]  # the captions of `unseen`, before cleaning
    unseen: list[list[str]]  # the captions of each image whose photo is not there
    files: list[Path]  # photos to train on
    captions: list[list[str]]
    dev_files: list[Path]
    dev_references: list[list[str]]  # as written
    uncaptioned: list[Path]


def read_coco(folder: Path) -> Coco:
    """Takes the publisher's layout (annotations/captions_train2017.json, train2017/) or any part of it."""

    def outside_test(pattern: str) -> list[Path]:
        paths = (path.relative_to(folder) for path in folder.rglob(pattern))
        return sorted(
            folder / p for p in paths if _TEST_FOLDERS.isdisjoint([*p.parts, p.stem.split("_")[-1]])
        )

    photos = {path.name: path for path in outside_test("*.jpg")}
    captions: defaultdict[str, list[str]] = defaultdict(list)
    problems = ProblemLog()
    for path in outside_test("captions*.json*"):
        for row in read_json(CaptionFile(path.name, FileIndex(path.parent, []), problems, Limits(), None)):
            captions[Path(row.image).name] += row.captions
    if problems.listed:
        raise SystemExit(f"{problems.listed[0].file}: {problems.listed[0].message}")
    if not captions.keys() & photos.keys():
        raise SystemExit(f"{folder} holds no captions*.json with photos to go with it.")

    cleaned = {name: [text for text in map(clean, texts) if text] for name, texts in captions.items()}
    usable = [name for name, texts in cleaned.items() if len(texts) > 1]
    photographed = sorted(name for name in usable if name in photos)
    dev = photographed[::_DEV_SHARE][:_MAX_DEV]
    training = sorted({*photographed} - {*dev})
    return Coco(
        as_written=[text for name, texts in captions.items() if name not in photos for text in texts]
        or [text for name in training for text in captions[name]],
        unseen=[cleaned[name] for name in usable if name not in photos],
        files=[photos[name] for name in training],
        captions=[cleaned[name] for name in training],
        dev_files=[photos[name] for name in dev],
        dev_references=[captions[name] for name in dev],
        uncaptioned=[path for name, path in photos.items() if name not in captions][:_MAX_UNCAPTIONED],
    )
