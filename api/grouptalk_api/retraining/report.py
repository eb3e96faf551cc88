"""A job's report: one HTML page with no script and no other file."""

from collections.abc import Iterable
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from grouptalk.training import FEWEST_TO_JUDGE
from grouptalk_store import Store
from grouptalk_store.records import JobEvent

# Also inside the page, so that a saved copy keeps it.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
HEADERS = {"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff"}

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_CURVES = {
    "loss": "Loss",
    "mbleu_4": "Likeness of the describers (mBLEU-4)",
    "classifier_accuracy": "How often the classifier tells the describers apart",
}
_MAIN_SCORES = {
    "cider": "CIDEr: agreement with your captions, rare words counting most",
    "bleu_4": "BLEU-4: shared runs of up to four words",
    "bleu_1": "BLEU-1: shared words",
    "rouge_l": "ROUGE-L: the longest shared word order",
    "mbleu_4": "mBLEU-4: likeness of the describers, from 0 to 1",
    "right_name": "Your pictures that got the right name, in percent",
    "wrong_name": "Those that got a wrong one",
    "stray_name": "Everyday test pictures that got a name",
}


@dataclass(frozen=True)
class Curve:
    title: str
    low: float
    high: float
    # Each stage's points, as shares of the plot's width and height. Stages have different losses, so no
    # line joins them.
    stages: dict[str, list[tuple[float, float]]]


def render(store: Store, job_id: str) -> str:
    job = store.jobs.get(job_id)
    events, _ = store.jobs.events(job_id)
    measured = dict.fromkeys(name for event in events.values() for name in event.points)
    return _TEMPLATES.get_template("report.html").render(
        job=job,
        curves=[_curve(name, events.values()) for name in measured],
        samples=store.jobs.samples(job_id),
        policy=POLICY,
        fewest_to_judge=FEWEST_TO_JUDGE,
        main_scores=_MAIN_SCORES,
    )


def _curve(name: str, history: Iterable[JobEvent]) -> Curve:
    events = [event for event in history if name in event.points]
    values = [event.points[name] for event in events]
    low, high = min(0.0, *values), max(values)
    stages: dict[str, list[tuple[float, float]]] = {}
    for event, value in zip(events, values, strict=True):
        stages.setdefault(event.stage or "", []).append((event.progress, (value - low) / (high - low or 1)))
    return Curve(_CURVES.get(name, name), low, high, stages)
