"""Scores a model on captioned images."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean

import numpy as np

from grouptalk.engine.choice import choose, confidences, scored
from grouptalk.families.base import Encoded, Model
from grouptalk.images import decode_image
from grouptalk.options import CaptionOptions
from grouptalk.scoring import accuracy, variety

_PICTURES_AT_ONCE = 8


@dataclass(frozen=True)
class Described:
    """What a model says of one image."""

    served: list[str]  # the answer to `diverse=true`, best first
    confidence: float  # of the best
    alone: list[str]  # each describer's own first choice, with duplicates left in


def describe_all(
    model: Model[Encoded], pictures: Iterable[Encoded], *, diverse: bool = True
) -> list[Described]:
    """Only a few of the pictures are drawn at a time."""
    options, manifest, described = CaptionOptions(diverse=diverse), model.manifest, []
    pictures = iter(pictures)
    while part := list(islice(pictures, _PICTURES_AT_ONCE)):
        for picture, proposals in zip(part, model.propose(part, options), strict=True):
            chosen = choose(scored(model, picture, proposals), options)
            sure = confidences(
                manifest.calibration, [c.score for c in chosen], is_describable=model.is_describable(picture)
            )
            alone = [
                next((p.text for p in proposals if p.describer == k), "")
                for k in range(len(manifest.describers) if diverse else 1)
            ]
            described.append(Described([c.text for c in chosen] or [""], sure[0] if sure else 0, alone))
    return described


def describe_files(model: Model[Encoded], files: Sequence[Path], threads: int) -> Iterator[Described]:
    def describe(start: int) -> list[Described]:
        with model.at_work():
            photos = [decode_image(file, size=model.input_size) for file in files[start : start + size]]
            return describe_all(model, model.encode(np.stack([photo.pixels for photo in photos])))

    size = model.batching(threads).propose
    with ThreadPoolExecutor(threads) as pool:
        for described in pool.map(describe, range(0, len(files), size)):
            yield from described


def score_model(described: Sequence[Described], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """The best caption's accuracy; with several describers, also each one's and their variety."""
    scores = accuracy([image.served[0] for image in described], references)
    alone = [image.alone for image in described]
    if len(alone[0]) > 1:
        each = [accuracy(captions, references) for captions in zip(*alone, strict=True)]
        for index, of_one in enumerate(each):
            scores |= {f"describer_{index}_{name}": of_one[name] for name in ("bleu_4", "cider")}
        scores["mean_describer_cider"] = fmean(of_one["cider"] for of_one in each)
        scores |= variety(alone)
    return {name: round(score, 4) for name, score in scores.items()}
