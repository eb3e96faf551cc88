"""The rule for what counts as a caption."""

import re
import unicodedata

from ftfy import fix_encoding

from grouptalk.datasets.not_captions import document_kind, other_content
from grouptalk.datasets.problems import quoted
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits

# Terminal colours, control characters, and Excel's way of writing a line break.
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\u200b]|_x000[AD]_")
_INVISIBLE = re.compile("[\xad\ufeff\u2060\ud800-\udfff]")
_ALPHANUMERIC = re.compile(r"[^\W_]")
# A character that an earlier program lost, and the quotes of GBK as Windows-1252 or 1250 shows them.
_GARBLED = re.compile("\ufffd|[¡ˇ][®¯Ż°±]")


def tidy_caption(text: str) -> str:
    if not (text.isascii() and text.isprintable()) or "_x000" in text:
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", _CONTROL.sub(" ", text)))
    return " ".join(text.split())


def garbling(text: str) -> str | None:
    """Says so if the text was once read in the wrong encoding, and then saved."""
    if text.isascii() or not (_GARBLED.search(text) or fix_encoding(text) != text):
        return None
    return f"has letters that a wrong encoding garbled: {quoted(text)}. Export it again as UTF-8."


def checked_caption(text: str, limits: Limits) -> str:
    """The caption, tidied. Raises InvalidDataset, with a message that goes on from "The caption of X"."""
    caption = tidy_caption(text)
    if kind := document_kind(caption):
        raise _not_a_caption(caption, kind)
    if len(caption) > limits.max_caption_chars:
        error = limits.exceeded("max_caption_chars", f"has {len(caption):,} characters", "Shorten it")
        raise InvalidDataset(error.message, code="caption_too_long")
    if not _ALPHANUMERIC.search(caption):
        raise InvalidDataset("is empty. Write one, or remove the image.", code="empty_caption")
    if kind := other_content(caption):
        raise _not_a_caption(caption, kind)
    if fault := garbling(text):
        raise InvalidDataset(fault, code="garbled_caption")
    return caption


def _not_a_caption(text: str, kind: str) -> InvalidDataset:
    return InvalidDataset(f"is {kind}: {quoted(text)}. Write what the picture shows.", code="not_a_caption")
