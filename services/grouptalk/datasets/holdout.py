"""Sets a part of a dataset aside, to score a model on pictures that it has not seen."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping

from grouptalk.datasets.copies import Clusters
from grouptalk.datasets.dataset import Dataset, Example
from grouptalk.errors import InvalidDataset
from grouptalk.subjects import MIN_PHOTOS

MIN_IMAGES_TO_FINE_TUNE = 10
MIN_IMAGES_FROM_SCRATCH = 20
_HELD_OUT_SHARE = 0.15
_MAX_HELD_OUT = 500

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


def hold_out(dataset: Dataset, seed: int = 0) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those to score on. A given test split is in neither.

    A given dev split is the held-out part; otherwise it is about 15% of the images, and at most 500.
    The images of a group, and the copies of a photo, are never on both sides.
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
    held_out = _draw(_clusters(pool, dataset.copy_of), seed)
    if not held_out and dataset.copy_of:
        logger.warning("The images all look the same, so the held-out scores say little.")
        held_out = _draw(_clusters(pool, {}), seed)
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


def _draw(clusters: list[list[Example]], seed: int) -> set[str]:
    if len(clusters) < 2:
        return set()
    target = min(_MAX_HELD_OUT, max(2, round(_HELD_OUT_SHARE * sum(map(len, clusters)))))

    def lot(cluster: list[Example]) -> bytes:
        # By name and not by position, so that adding images leaves most of the held-out part as it was.
        return hashlib.sha256(f"{seed}/{cluster[0].image}".encode(errors="replace")).digest()

    drawn: list[Example] = []
    for cluster in sorted(clusters, key=lot)[:-1]:
        if len(drawn) + len(cluster) <= target:
            drawn += cluster
    return {example.image for example in drawn or min(clusters, key=len)}
