"""Each measure of a model card."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np

from benchmarks.quality.objects import unmentioned_objects
from benchmarks.quality.unseen_non_photos import unseen_non_photos
from grouptalk import Captioner, CaptionOptions
from grouptalk.datasets import Example
from grouptalk.engine.choice import choose, choose_distinct, scored
from grouptalk.engine.evaluation import describe_all, score_model
from grouptalk.families.base import Floats
from grouptalk.families.lstm.model import LstmModel
from grouptalk.scoring import cider_scores
from grouptalk.scoring.cider import Cider
from grouptalk.text import split_words

_TWIN_PAIRS = 60


@dataclass(frozen=True)
class Photos:
    names: list[str]
    references: list[tuple[str, ...]]
    features: Floats

    @classmethod
    def of(cls, examples: Sequence[Example], features: Floats) -> Self:
        return cls([Path(e.image).name for e in examples], [e.captions for e in examples], features)


def captions(model: LstmModel, photos: Photos) -> dict[str, object]:
    described = describe_all(model, model.from_features(photos.features))
    best = [image.served[0] for image in described]
    sureness = np.array([image.confidence for image in described])
    ciders = np.array(cider_scores(best, photos.references))
    unsure, sure = np.array_split(ciders[sureness.argsort(kind="stable")], 2)
    return score_model(described, photos.references) | {
        "confident_half": {"more": sure.mean(), "less": unsure.mean(), "ratio": sure.mean() / unsure.mean()},
        "unmentioned": unmentioned_objects(best, photos.references),
        "not_a_photo": fmean(model.graphs.read(photos.features).photo_probabilities < 0.5),
        "examples": dict(zip(photos.names[:10], (image.served for image in described), strict=False)),
    }


def word_order(model: LstmModel, photos: Photos) -> float:
    """The share of photos whose first reference scores above the same words shuffled."""
    rng, wins = random.Random(0), []
    for picture, (text, *_) in zip(model.from_features(photos.features), photos.references, strict=True):
        words = split_words(text)
        ordered, shuffled = model.score(picture, [text, " ".join(rng.sample(words, len(words)))])
        wins.append(ordered > shuffled)
    return fmean(wins)


def twins(model: LstmModel, photos: Photos) -> dict[str, dict[str, float]]:
    """Captions of the most alike pairs by the encoder's own features, without and with `distinct`."""
    unit = photos.features / np.linalg.norm(photos.features, axis=1, keepdims=True)
    likeness = np.triu(unit @ unit.T, k=1)
    pairs: list[tuple[int, int]] = []
    for pair in zip(*np.unravel_index(np.argsort(-likeness, axis=None), likeness.shape), strict=True):
        if len(pairs) == _TWIN_PAIRS:
            break
        if not {*pair} & {index for taken in pairs for index in taken}:
            pairs.append(pair)

    cider, options = Cider(photos.references), CaptionOptions()
    rows: dict[str, list[tuple[float, bool, bool]]] = {"plain": [], "distinct": []}
    for pair in pairs:
        pictures = list(model.from_features(photos.features[list(pair)]))
        references = [[cider.profile(text) for text in photos.references[index]] for index in pair]
        plain = [
            choose(scored(model, picture, proposals), options)
            for picture, proposals in zip(pictures, model.propose(pictures, options), strict=True)
        ]
        for way, chosen in (("plain", plain), ("distinct", choose_distinct(model, pictures, options))):
            texts = [candidates[0].text for candidates in chosen]
            for text, own, other in zip(texts, references, references[::-1], strict=True):
                score, twins_score = (cider.score(cider.profile(text), side) for side in (own, other))
                rows[way].append((100 * score, score > twins_score, texts[0] == texts[1]))
    names = ("cider", "nearer_own_references", "same_caption")
    return {
        way: dict(zip(names, np.mean(values, axis=0).tolist(), strict=True)) for way, values in rows.items()
    }


def non_photos(captioner: Captioner) -> dict[str, int]:
    """How many of the ten of each kind get the warning."""
    warned: Counter[str] = Counter()
    for kind, image in unseen_non_photos():
        warned[kind] += any(notice.code == "not_a_photo" for notice in captioner.caption(image).warnings)
    return {"all": warned.total(), **warned}
