"""The model's keywords among a person's own."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def without(keywords: Iterable[str], others: Iterable[str]) -> list[str]:
    """Those of `keywords` that are not among `others`, in any case, spacing or form of their accents."""
    known = set(map(_plain, others))
    return [keyword for keyword in keywords if _plain(keyword) not in known]


def tag_line(keywords: Sequence[str], present: str = "") -> str:
    """`pug, scarf`, after the line that is there."""
    separator = "; " if ";" in present else ", "
    new = without(keywords, re.split("[,;]", present))
    return separator.join(filter(None, [present.rstrip(" ,;"), *new])) if new else present


def _plain(keyword: str) -> str:
    return unicodedata.normalize("NFC", " ".join(keyword.split())).casefold()
