"""Sets a part of a dataset aside, to score a model on pictures that it has not seen."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Container, Mapping

from grouptalk.datasets.copies import Clusters
from grouptalk.datasets.dataset import Dataset, Example
from grouptalk.errors import InvalidDataset
from grouptalk.subjects import MIN_PHOTOS
from grouptalk.training import FEWEST_TO_JUDGE

MIN_IMAGES_TO_FINE_TUNE = 10
MIN_IMAGES_FROM_SCRATCH = 20
_HELD_OUT_SHARE = 0.15
_MAX_HELD_OUT = 500
_MOST_FOR_A_VERDICT = 0.25  # the share that is given up to reach FEWEST_TO_JUDGE

logger = logging.getLogger(__name__)


def check_trainable(images: int, *, from_scratch: bool) -> None:
    """Refuse a dataset that is too small to learn from."""
    needed = MIN_IMAGES_FROM_SCRATCH if from_scratch else MIN_IMAGES_TO_FINE_TUNE
    if images < needed:
        work = "Training from scratch" if from_scratch else "Fine-tuning"
        raise InvalidDataset(
            f"{work} needs at least {needed} captioned images, as some are held out for scoring, and the "
            f"dataset has {images} that can be used. Add images, or mend the problems that its check lists.",
            code="dataset_too_small",
        )


def check_has_names(dataset: Dataset) -> None:
    if not dataset.names:
        raise InvalidDataset(
            f"No name can be learned. Give each subject a folder with its name and {MIN_PHOTOS} or more "
            "different pictures of it.",
            code="dataset_too_small",
        )


def hold_out(
    dataset: Dataset, seed: int = 0, *, seen: Container[str] = ()
) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those to score on. A given test split is in neither.

    A given dev split is the held-out part; otherwise it is about 15% of the images, and at most 500.
    The images of a group, and the copies of a photo, are never on both sides. An earlier model has `seen`
    some images, which are drawn only if there are too few others.
    """
    pool = [example for example in dataset.examples if example.split not in ("dev", "test")]
    if not pool:
        message = "No image is left to train on: all are in the dev or the test split. Put some in `train`."
        raise InvalidDataset(message, code="dataset_too_small")
    tested = {dataset.copy_of.get(example.image, example.image) for example in dataset.split("test")}
    untested = [
        example for example in pool if dataset.copy_of.get(example.image, example.image) not in tested
    ]
    if 0 < len(untested) < len(pool):
        logger.warning("Copies of test images are not trained on: %d.", len(pool) - len(untested))
        pool = untested
    if dev := dataset.split("dev"):
        trained = {
            example.image
            for cluster in _clusters(pool + dev, dataset.copy_of)
            if any(example.split != "dev" for example in cluster)
            for example in cluster
        }
        if unseen := [example for example in dev if example.image not in trained]:
            return pool, unseen
        logger.warning("Every dev image has a copy or a group mate in training, so others are held out.")
    held_out = _draw(_clusters(pool, dataset.copy_of), seed, seen)
    if not held_out and dataset.copy_of:
        logger.warning("The images all look the same, so the held-out scores say little.")
        held_out = _draw(_clusters(pool, {}), seed, seen)
    if not held_out:
        message = (
            "The images are all in one group, so none can be held out. Give each subject its own `group`."
        )
        raise InvalidDataset(message, code="dataset_too_small")
    return [e for e in pool if e.image not in held_out], [e for e in pool if e.image in held_out]


def _clusters(examples: list[Example], copy_of: Mapping[str, str]) -> list[list[Example]]:
    links = Clusters[str]()
    first_of_group: dict[str, str] = {}
    for example in examples:
        links.join(copy_of.get(example.image, example.image), example.image)
        if example.group:
            links.join(first_of_group.setdefault(example.group, example.image), example.image)
    clusters = defaultdict(list)
    for example in examples:
        clusters[links.root(example.image)].append(example)
    return list(clusters.values())


def _draw(clusters: list[list[Example]], seed: int, seen: Container[str]) -> set[str]:
    if len(clusters) < 2:
        return set()
    total = sum(map(len, clusters))
    fewest = FEWEST_TO_JUDGE if _MOST_FOR_A_VERDICT * total >= FEWEST_TO_JUDGE else 2
    target = min(_MAX_HELD_OUT, max(fewest, round(_HELD_OUT_SHARE * total)))

    def lot(cluster: list[Example]) -> bytes:
        # By name and not by position, so that adding images leaves most of the held-out part as it was.
        return hashlib.sha256(f"{seed}/{cluster[0].image}".encode(errors="replace")).digest()

    drawn = _fill(sorted(clusters, key=lot)[:-1], target)
    # Unseen images take the place of seen ones. Half of them stay in training: they are what is new.
    unseen = sorted((c for c in clusters if not any(example.image in seen for example in c)), key=lot)
    kept = sum(example.image not in seen for example in drawn)
    fair = _fill(unseen, min(target, (kept + sum(map(len, unseen))) // 2))
    if kept < len(drawn) and len(fair) >= FEWEST_TO_JUDGE:
        drawn = fair
    return {example.image for example in drawn or min(clusters, key=len)}


def _fill(clusters: list[list[Example]], most: int) -> list[Example]:
    drawn: list[Example] = []
    for cluster in clusters:
        if len(drawn) + len(cluster) <= most:
            drawn += cluster
    return drawn
