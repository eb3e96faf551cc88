"""Trains the Flickr8k models and writes docs/results.md with its plots."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.papers import describers, ranking
from benchmarks.papers.lab import Lab
from benchmarks.papers.page import write_page
from benchmarks.papers.plots import plot_classifier, plot_trade_off
from grouptalk.settings import Settings
from grouptalk_models.training.plan import Objectives

_PLAIN = Objectives(ranking_weight=0.05, similar_batches=False)
_TRIALS = {
    "Off": ranking.OFF,
    "Weight 0.025": replace(_PLAIN, ranking_weight=0.025),
    "Weight 0.05": _PLAIN,
    "Weight 0.05, bidirectional": replace(_PLAIN, bidirectional=True),
    "Weight 0.05, adversarial term 0.05": replace(_PLAIN, adversarial_weight=0.05),
    "Weight 0.05, similar batches": replace(_PLAIN, similar_batches=True),
    "Weight 0.025, similar batches": replace(_PLAIN, ranking_weight=0.025, similar_batches=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flickr8k", type=Path)
    parser.add_argument(
        "--work", type=Path, default=Settings().cache / "papers", help="models and results so far"
    )
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs")
    options = parser.parse_args()

    lab, default = Lab(options.flickr8k, options.work), Objectives()
    trials = {
        f"**{n}** (default)" if o == default else n: ranking.dev_row(lab, o) for n, o in _TRIALS.items()
    }
    off, on = (ranking.test_rows(lab, objectives) for objectives in (ranking.OFF, default))
    methods = {
        "GroupTalk": {str(size): describers.group_talk_result(lab, size) for size in describers.SIZES},
        "GroupTalk's loop alone": {"2": describers.group_talk_result(lab, 2, loop_alone=True)},
        **describers.baseline_results(lab),
    }
    (options.docs / "images").mkdir(parents=True, exist_ok=True)
    plot_trade_off(methods, options.docs / "images" / "trade-off.png")
    plot_classifier(methods["GroupTalk"], options.docs / "images" / "classifier.png")
    (options.docs / "results.md").write_text(write_page(methods, off, on, trials), encoding="utf-8")


if __name__ == "__main__":
    main()
