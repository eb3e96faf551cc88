"""Everyday pictures that no shipped model was trained on, as features and labels.

`recipes.check_set` makes the two files. Each label names its picture's source.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from grouptalk.families.base import Floats

FEATURES, LABELS = (Path(__file__).with_suffix(suffix) for suffix in (".safetensors", ".jsonl"))


@dataclass(frozen=True)
class Label:
    caption: str
    keywords: list[str]


@cache
def labels() -> list[Label]:
    rows = map(json.loads, LABELS.read_text(encoding="utf-8").splitlines())
    return [Label(row["caption"], row["keywords"]) for row in rows]


def features(encoder: str) -> Floats:
    """(pictures, dim), as the published encoder gives them.

    SmolVLM's are large, so only the first pictures have them. An encoder that the set lacks gets no rows.
    """
    tensors = load_file(FEATURES)
    if encoder not in tensors:
        return np.empty((0, 0), np.float32)
    values = tensors[encoder].astype(np.float32) * tensors.get(f"{encoder}.scales", np.float32(1))
    return values.reshape(len(values), -1)
