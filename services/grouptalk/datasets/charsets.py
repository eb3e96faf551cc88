"""The one place where the bytes of a user's file, or of a name in an archive, become text."""

from collections.abc import Sequence
from typing import NamedTuple

import charset_normalizer

# What Windows programs write. Among all that it knows, the detector picks rare encodings for short texts.
_WINDOWS = (
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949"),
)
# The default, 0.2, suits prose and refuses a short caption with a symbol in it. UTF-16 read as UTF-8 has 4.
_MAX_NOISE = 3.5


class Decoded(NamedTuple):
    text: str
    encoding: str
    is_guess: bool  # neither UTF-8 nor named by a byte order mark


def decode(data: bytes, encodings: Sequence[str] = _WINDOWS) -> Decoded | None:
    """As UTF-8, or as the likeliest of `encodings`. None if the bytes are not text."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", *encodings], threshold=_MAX_NOISE, enable_fallback=False
    )
    # Text is not valid UTF-8 by chance, even where another reading has less noise.
    match = next((match for match in matches if match.encoding == "utf_8"), matches.best())
    if match is None:
        return None
    return Decoded(str(match), match.encoding, is_guess=match.encoding != "utf_8" and not match.bom)


def explain_guess(what: str, encoding: str) -> str:
    return f"{what} is not UTF-8, and was read as {encoding}, which may garble letters. Save it as UTF-8."
