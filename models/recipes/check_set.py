"""Rebuilds the set of unrelated pictures that every job is checked on, from the pictures of `varied`."""

import argparse
import json
import random
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from grouptalk.encoders import ENCODERS, load_encoder
from grouptalk.images import decode_image
from grouptalk.settings import Settings
from grouptalk_models.comparison.check_set import FEATURES, LABELS
from recipes.accurate.labels import Row, Varied

_PICTURES, _WITH_TOWER = 64, 12
_TOWER, _TOWER_TOKENS = "smolvlm-500m", 64
# Not COCO, which `general` and `fast` were trained on.
_LICENCES = {"open_images": "CC BY", "open_images_food": "CC BY", "nips17": "CC BY", "clothing": "CC0"}


def choose(varied: Varied) -> list[Row]:
    """Photos that no shipped model has seen, none of which shares a main keyword with another."""
    seeds = {row["file"] for row in varied.seeds()}
    rows = [
        row
        for row in varied.rows.values()
        if row["split"] == "train" and row["source"]["set"] in _LICENCES and row["file"] not in seeds
    ]
    random.Random(0).shuffle(rows)
    chosen, taken = [], set()
    for row in rows:
        words = {word for keyword in row["keywords"][:3] for word in keyword.lower().split()}
        if taken.isdisjoint(words):
            chosen.append(row)
            taken |= words
    return chosen[:_PICTURES]


def encode(name: str, files: list[Path]) -> np.ndarray:
    pixels = np.stack([decode_image(file, size=ENCODERS[name].side).pixels for file in files])
    return load_encoder(name, Settings()).encode(pixels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("varied", type=Path)
    varied = Varied(parser.parse_args().varied)
    rows = choose(varied)
    files = [varied.root / row["file"] for row in rows]

    tensors = {name: encode(name, files).astype(np.float16) for name in ("siglip2", "resnet50")}
    tower = encode(_TOWER, files[:_WITH_TOWER]).reshape(_WITH_TOWER, _TOWER_TOKENS, -1)
    scales = np.abs(tower).max(axis=2, keepdims=True) / 127
    tensors |= {_TOWER: (tower / scales).round().astype(np.int8), f"{_TOWER}.scales": scales}
    save_file(tensors, FEATURES)
    FEATURES.chmod(0o644)  # safetensors writes private files

    with LABELS.open("w", encoding="utf-8") as labels:
        for row in rows:
            source = {"licence": _LICENCES[row["source"]["set"]]} | row["source"]
            label = {"caption": row["plain"], "keywords": row["keywords"], "source": source}
            print(json.dumps(label, ensure_ascii=False), file=labels)


if __name__ == "__main__":
    main()
