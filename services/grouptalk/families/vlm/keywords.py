"""Search words: an adapter lists them with commas, and those that it or SigLIP2 doubts are left out."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from grouptalk.families.vlm.search import Stepper

_MAX_KEYWORDS, _MAX_TOKENS = 7, 32
_TRIED_TOKENS = 8  # the likeliest, among which one is sought that repeats no keyword
_WELL_FORMED = re.compile(r"\w[\w'&-]*(?: [\w'&-]+){0,3}")
_LEAST_COSINE = 0.0


class Keyword(NamedTuple):
    text: str
    log_prob: float


def list_keywords(beams: Stepper, decode: Callable[[Sequence[int]], str]) -> list[Keyword]:
    """Greedily, from one beam, up to the full stop."""
    listed: dict[str, float] = {}
    tokens: list[int] = []
    log_prob = 0.0
    for _ in range(_MAX_TOKENS):
        likeliest = np.argsort(-beams.log_probs[0], kind="stable")[:_TRIED_TOKENS].tolist()
        texts = {token: decode([*tokens, token]).strip().lower() for token in likeliest}
        token = next((token for token, text in texts.items() if text not in listed), likeliest[0])
        text = texts[token]
        if text.endswith((",", ".")):
            listed.setdefault(text[:-1], log_prob)
            tokens, log_prob = [], 0.0
            if text.endswith(".") or len(listed) == _MAX_KEYWORDS:
                break
        else:
            tokens, log_prob = [*tokens, token], log_prob + float(beams.log_probs[0, token])
        beams.advance([0], [token])
    return [Keyword(text, log_prob) for text, log_prob in listed.items() if _WELL_FORMED.fullmatch(text)]


def is_trusted(keyword: Keyword, cosine: float) -> bool:
    """`cosine` is between the picture and the keyword."""
    return cosine > _LEAST_COSINE
