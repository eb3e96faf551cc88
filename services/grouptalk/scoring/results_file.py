"""Reads captions to be scored, in COCO's results format or as JSON Lines."""

import json
import operator
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from grouptalk.datasets import Example
from grouptalk.errors import InvalidInput

_IMAGE_KEYS = ("image_id", "file_name", "path", "file", "image")


def read_results(path: Path, examples: Sequence[Example]) -> list[str]:
    """Return the caption for each example. Entries for other images are passed over."""
    captions: dict[str, set[str]] = {}
    for number, entry in enumerate(_entries(path), start=1):
        fields = entry if isinstance(entry, dict) else {}
        image = next((fields[key] for key in _IMAGE_KEYS if isinstance(fields.get(key), str | int)), None)
        caption = fields.get("caption", fields.get("text"))
        if image is None or not isinstance(caption, str):
            raise InvalidInput(
                f'Entry {number} of {path.name} is not like {{"image_id": 1, "caption": "A dog."}}.'
            )
        captions.setdefault(_plain(str(image)), set()).add(caption)

    found = []
    for example in examples:
        name = PurePosixPath(example.image)
        keys = (_plain(key) for key in (example.id, example.image, name.name, name.stem) if key)
        found.append(next((captions[key] for key in keys if key in captions), set()))
    for fault, is_wrong in (("no caption", operator.lt), ("several captions", operator.gt)):
        if images := [e.image for e, texts in zip(examples, found, strict=True) if is_wrong(len(texts), 1)]:
            raise InvalidInput(
                f"{path.name} has {fault} for {len(images)} of the {len(examples)} images, such as "
                f"{images[0]}. It needs one for each image of the split."
            )
    return [next(iter(texts)) for texts in found]


def _entries(path: Path) -> list[Any]:
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    try:
        if text.lstrip().startswith("["):
            return list(json.loads(text))
        return [json.loads(line) for line in text.replace("\r", "\n").split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path.name} is neither a JSON list nor JSON Lines: {error}.") from error


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/"))
