"""The training process: the only one that imports torch. It touches no database."""

import base64
import logging
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.datasets import read_dataset
from grouptalk.datasets.problems import storable
from grouptalk.errors import GroupTalkError, MissingExtra
from grouptalk.images import decode_image
from grouptalk.images.thumbnail import thumbnail
from grouptalk.results import Notice
from grouptalk.settings import Settings
from grouptalk.training import JobMetrics, Progress, Sample
from grouptalk_store.attempts import Attempt
from grouptalk_store.children import Send
from grouptalk_store.home import is_out_of_space, out_of_space
from grouptalk_store.jobs import NEEDS_TORCH
from grouptalk_store.parts import assemble, holds_subjects
from grouptalk_store.records import IllustratedSample

BUNDLE = "bundle"

# Losses arrive at every step; a curve needs a few hundred of them.
_LEAST_ADVANCE, _LONGEST_SILENCE = 0.004, 15


class Outcome(NamedTuple):
    metrics: JobMetrics
    samples: list[IllustratedSample]
    warnings: list[Notice]


class ProgressFilter:
    """Passes on what is news, with only numbers that JSON can store."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._last: Progress | None = None
        self._last_time = 0.0

    def __call__(self, step: Progress) -> None:
        last = self._last
        if (
            last is None
            or step.stage != last.stage
            or step.metrics.keys() - {"loss"}
            or step.fraction - last.fraction >= _LEAST_ADVANCE
            or time.monotonic() - self._last_time >= _LONGEST_SILENCE
        ):
            self._last, self._last_time = step, time.monotonic()
            self._send(replace(step, fraction=round(step.fraction, 4), metrics=_finite(step.metrics)))


def train(
    send: Send,
    attempt: Attempt,
    parts: Path,
    base: ResolvedModel | None,
    live: ResolvedModel | None,
    folder: Path,
) -> Outcome:
    """`folder` holds the checkpoint of the attempt before, if there was one."""
    try:
        return _train(ProgressFilter(send), attempt, parts, base, live, folder)
    except GroupTalkError:
        raise
    except Exception as error:
        if is_out_of_space(error):
            raise out_of_space() from error
        logging.getLogger("grouptalk_workers").exception("Job %s hit an error.", attempt.job)
        raise GroupTalkError(
            f"Training stopped on {type(error).__name__}: {str(error)[:300]}. See the worker's log.",
            code="training_failed",
        ) from error


def _train(
    on_progress: ProgressFilter,
    attempt: Attempt,
    parts: Path,
    base: ResolvedModel | None,
    live: ResolvedModel | None,
    folder: Path,
) -> Outcome:
    on_progress(Progress("features", 0.0))
    if not parts.is_dir():
        raise GroupTalkError(
            "The worker cannot see the dataset. Gateways and workers must share the folder GROUPTALK_HOME.",
            code="home_not_shared",
        )
    base_bundle = Bundle.open(base.path, base.digest) if base else None
    files = assemble(parts, attempt.parts, folder.with_name("dataset"))
    dataset = read_dataset(
        files, caption_column=attempt.caption_column, subjects=holds_subjects(attempt.parts)
    )
    try:
        from grouptalk_models.pipeline import train_model
    except ImportError as error:
        raise MissingExtra(f"{NEEDS_TORCH} ({error})") from error

    report = train_model(
        dataset,
        attempt.options,
        base=base_bundle,
        base_name=f"{base.name}:{base.version}" if base else "",
        live=live,
        work_dir=folder / "work",
        output=folder / BUNDLE,
        settings=Settings(),
        on_progress=on_progress,
    )
    scores = {"before": report.before and _finite(report.before), "after": _finite(report.after)}
    return Outcome(
        metrics=JobMetrics(**{**dict(report), **scores}),
        samples=[_illustrate(sample, dataset.root) for sample in report.samples],
        warnings=report.warnings,
    )


def _finite(numbers: dict[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in numbers.items() if math.isfinite(value)}


def _illustrate(sample: Sample, root: Path) -> IllustratedSample:
    jpeg = thumbnail(decode_image(root / sample.image))
    fields = {**dict(sample), "image": storable(sample.image)}
    return IllustratedSample(**fields, thumbnail=base64.b64encode(jpeg).decode())
