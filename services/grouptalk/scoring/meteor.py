"""METEOR, by the standard Java scorer."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec

from grouptalk.errors import MissingExtra
from grouptalk.scoring.ngrams import tokens


def check_meteor() -> None:
    if not find_spec("pycocoevalcap"):
        raise MissingExtra(
            "METEOR needs the `meteor` extra. Run `uv pip install pycocoevalcap` in the checkout "
            "(or use pip, if that installed GroupTalk)."
        )
    if not shutil.which("java"):
        raise MissingExtra("METEOR's scorer needs Java, and there is no `java` on the PATH.")


def meteor_scores(runs: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> list[float]:
    """METEOR times 100 for each run of captions. They are scored together, as the scorer is slow to start."""
    check_meteor()
    from pycocoevalcap.meteor.meteor import Meteor

    scorer = Meteor()
    wanted = {image: [" ".join(tokens(text)) for text in texts] for image, texts in enumerate(references)}
    return [
        100 * scorer.compute_score(wanted, {i: [" ".join(tokens(text))] for i, text in enumerate(run)})[0]
        for run in runs
    ]
