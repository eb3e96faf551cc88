"""Reads captions to be scored: COCO's results format, JSON Lines, or what `caption --json` prints."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Any

from grouptalk.datasets import Example
from grouptalk.datasets.captions import garbling, tidy_caption
from grouptalk.datasets.charsets import explain_guess
from grouptalk.datasets.files import plain_number, plain_path
from grouptalk.datasets.json_stream import PIECE_CHARS, stream_items
from grouptalk.datasets.problems import quoted
from grouptalk.datasets.textfile import BrokenFile, TextFile
from grouptalk.errors import InvalidInput
from grouptalk.limits import Limits

_IMAGE_KEYS = ("image_id", "file_name", "path", "file", "image")


def read_results(path: Path, examples: Sequence[Example], warn: Callable[[str], None]) -> list[str]:
    """Return the caption for each example. Entries for other images are passed over."""
    found = list(_match(_captions_by_name(path, warn), examples, path.name))
    missing = [example.image for example, texts in zip(examples, found, strict=True) if not texts]
    repeated = [example.image for example, texts in zip(examples, found, strict=True) if len(texts) > 1]
    for fault, images in (("no caption", missing), ("several captions", repeated)):
        if images:
            raise InvalidInput(
                f"{path.name} has {fault} for {len(images)} of the {len(examples)} images, such as "
                f"{images[0]}. It needs one for each image of the split."
            )
    return [next(iter(texts)) for texts in found]


def _match(captions: dict[str, set[str]], examples: Sequence[Example], file: str) -> Iterator[set[str]]:
    """By id, by path, by a path that starts above the dataset, and last by a part of the path."""
    from_above: dict[str, set[str]] = defaultdict(set)
    for name, texts in captions.items():
        for tail in _tails(name):
            from_above[tail] |= texts
    ids = Counter(plain_path(example.id) for example in examples if example.id)
    owners = Counter(name for example in examples for name in set(_short_names(example)))

    for example in examples:
        image, image_id = plain_path(example.image), example.id and plain_path(example.id)
        if image_id in captions and ids[image_id] == 1:
            yield captions[image_id]
        elif texts := captions.get(image) or from_above[image]:
            yield texts
        else:
            name = next((name for name in _short_names(example) if name in captions), "")
            if owners[name] > 1:
                raise InvalidInput(
                    f"In {file}, {quoted(name)} could be {example.image} or another image. "
                    "Name each image by its path in the dataset."
                )
            yield captions.get(name, set())


def _short_names(example: Example) -> list[str]:
    image = plain_path(example.image)
    stem = PurePosixPath(image).stem
    return list(filter(None, [*_tails(image), stem, plain_path(example.id or ""), plain_number(stem)]))


def _tails(path: str) -> list[str]:
    """`b/c.jpg` and `c.jpg` for `a/b/c.jpg`."""
    return [path[slash.end() :] for slash in re.finditer("/", path)]


def _captions_by_name(path: Path, warn: Callable[[str], None]) -> dict[str, set[str]]:
    captions: dict[str, set[str]] = {}
    for number, entry in enumerate(_entries(path, warn), start=1):
        match entry:
            case {"caption": str(caption)} | {"answer": str(caption)} | {"text": str(caption)}:
                pass
            case {"captions": [{"text": str(caption)}, *_]}:
                pass
            case {"path": _, "captions": []} | {"path": _, "error": {}}:
                continue  # a photo that `caption --json` left without one
            case _:
                raise _malformed(path, number, "has no `caption` that is text")
        image = next(
            (entry[key] for key in _IMAGE_KEYS if isinstance(entry.get(key), str | int | Decimal)), None
        )
        if image is None:
            raise _malformed(path, number, "has no `image_id` or `file_name`")
        # A model that writes bytes can stop inside a character, and that is its own mistake.
        if fault := garbling(caption.rstrip("\ufffd")):
            raise InvalidInput(f"Entry {number} of {path.name} {fault}")
        if isinstance(image, Decimal):  # pandas writes the id 7 as 7.0 once its column has had a gap
            image = str(image).removesuffix(".0")
        # Tidied as the dataset's captions are, or an accent stored apart would make another word.
        captions.setdefault(plain_path(str(image)), set()).add(tidy_caption(caption))
    return captions


def _malformed(path: Path, number: int, fault: str) -> InvalidInput:
    return InvalidInput(
        f'Entry {number} of {path.name} {fault}. Write it like {{"image_id": 1, "caption": "A dog."}}.'
    )


def _entries(path: Path, warn: Callable[[str], None]) -> Iterator[Any]:
    file = TextFile(path, limits := Limits())
    try:
        yield from (item.value for item in stream_items(file.pieces(PIECE_CHARS), limits, records=True))
    except BrokenFile as error:
        where = f"{path.name}, line {error.line}" if error.line else path.name
        raise InvalidInput(f"{where}: {error.message} Give a JSON list or JSON Lines.") from error
    if file.guessed_encoding:
        warn(f"{explain_guess(path.name, file.guessed_encoding)} (guessed_encoding)")
