"""The shared choice, on a model whose scores are given."""

from types import SimpleNamespace

import numpy as np

from grouptalk.engine.choice import choose, choose_distinct, scored
from grouptalk.families.base import Proposal
from grouptalk.options import CaptionOptions


def test_a_preference_decides_the_best_caption_and_leaves_its_score_alone():
    scores = {"plain": 0.5, "bold": 0.6, "better": 0.58, "poor": 0.1}
    model = SimpleNamespace(score=lambda _, texts: [scores[text] for text in texts])
    proposals = [Proposal("plain", 0, 0.2), Proposal("plain", 1), Proposal("poor", 1), Proposal("better", 1)]
    chosen = choose(scored(model, None, [*proposals, Proposal("bold", 2)]), CaptionOptions(diverse=True))
    assert [(c.text, c.score) for c in chosen] == [("plain", 0.5), ("bold", 0.6), ("poor", 0.1)]


def test_distinct_trades_score_for_a_lead_at_the_models_own_rate():
    def firsts(rate):
        model = SimpleNamespace(
            propose=lambda pictures, _: [[Proposal(f"a cup, {len(colour)}", 0)] for colour in pictures],
            propose_against=lambda colour, other, _: [Proposal(f"a cup, {colour} not {other}", 0)],
            score=lambda _, texts: [0.5 if "not" in text else 0.9 for text in texts],
            embedding=lambda _: np.ones(1),
            match=lambda pictures, texts: np.array(
                [[f"{c} not" in t for t in texts] for c in pictures], float
            ),
            lead_gain=lambda leads: rate * leads,
        )
        return [chosen[0].text for chosen in choose_distinct(model, ["red", "blue"], CaptionOptions())]

    assert firsts(0.3) == ["a cup, 3", "a cup, 4"]
    assert firsts(0.5) == ["a cup, red not blue", "a cup, blue not red"]
