"""The pictures of `varied`, and the model-written labels that are kept beside this file."""

import gzip
import json
from pathlib import Path
from typing import Any

Row = dict[str, Any]

_HERE = Path(__file__).parent


def read_rows(file: Path) -> list[Row]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


class Varied:
    """A folder with `images/` and `labels.jsonl`, whose rows have `file`, `split`, `kind` and more."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.rows = {row["file"]: row for row in read_rows(root / "labels.jsonl")}

    def seeds(self) -> list[Row]:
        """Training pictures, each with a caption for every habit, and keywords."""
        return read_rows(_HERE / "seeds.jsonl.gz")

    def verdicts(self, model: str) -> list[Row]:
        """A model's captions of dev pictures, read blind, each with whether it is `true`."""
        return [row for row in read_rows(_HERE / "verdicts.jsonl.gz") if row["model"] == model]

    def pairs(self) -> list[Row]:
        """For dev pictures, a `true` sentence and the same with one thing `changed`."""
        return read_rows(_HERE / "pairs.jsonl.gz")

    def peoples_captions(self, file: str) -> list[str]:
        """COCO's crowd workers' captions, each with a capital and a full stop."""
        texts = (" ".join(text.split()).rstrip(". ") for text in self.rows[file].get("coco_captions", ()))
        return [f"{text[0].upper()}{text[1:]}." for text in texts if not text.isupper()]
