"""Search words: an adapter lists them with commas, and those that it doubts are left out."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from grouptalk.families.vlm.search import Stepper

_MAX_KEYWORDS, _MAX_TOKENS = 7, 32
_TRIED_TOKENS = 8  # the likeliest, among which one is sought that repeats no keyword
_WELL_FORMED = re.compile(r"\w[\w'&-]*(?: [\w'&-]+){0,3}")
# Of every keyword but the first. On dev it tells true from false, and SigLIP2's cosine adds nothing.
_LEAST_LOG_PROB = -2.75


def list_keywords(beams: Stepper, decode: Callable[[Sequence[int]], str]) -> list[str]:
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
    trusted: dict[str, str] = {}
    for text, log_prob in listed.items():
        if _WELL_FORMED.fullmatch(text) and (log_prob >= _LEAST_LOG_PROB or not trusted):
            trusted.setdefault(text.removesuffix("s"), text)  # "biscuit" or "biscuits", but not both
    return list(trusted.values())
