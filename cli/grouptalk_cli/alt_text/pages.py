"""A page's text, which goes back into the bytes that it came from."""

import codecs
import difflib
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from charset_normalizer.utils import any_specified_encoding

from grouptalk.datasets.charsets import decode
from grouptalk.errors import InvalidInput
from grouptalk_cli.alt_text.markup import LINE_END, Gap, find_gaps
from grouptalk_cli.files import replacing

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd")
PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml", *_MARKDOWN_SUFFIXES)
_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


class Page:
    def __init__(self, path: Path) -> None:
        self._path = path
        data = path.read_bytes()
        is_markdown = path.suffix.lower() in _MARKDOWN_SUFFIXES
        self._text, self._encoding = _decode(data)
        # Only a page that is surely Unicode gets letters as they are. Others get `&#233;`.
        self._is_unicode = self._encoding.startswith("utf") and (
            is_markdown or not data.isascii() or any_specified_encoding(data) == "utf_8"
        )
        self.gaps = find_gaps(self._text, is_markdown=is_markdown)

    def line_of(self, gap: Gap) -> int:
        return len(LINE_END.findall(self._text, 0, gap.start)) + 1

    def diff(self, captions: Mapping[Gap, str], name: str) -> Iterator[str]:
        """The lines of a unified diff, each with its ending."""
        before, after = (list(io.StringIO(text, "\n")) for text in (self._text, self._with(captions)))
        name += "\t" * (" " in name)  # tells `patch` where the name ends
        for line in difflib.unified_diff(before, after, f"a/{name}", f"b/{name}"):
            yield from [line] if line.endswith("\n") else [f"{line}\n", "\\ No newline at end of file\n"]

    def write(self, captions: Mapping[Gap, str]) -> None:
        with replacing(self._path) as file:
            file.write(self._with(captions).encode(self._encoding, "surrogateescape"))

    def _with(self, captions: Mapping[Gap, str]) -> str:
        pieces, done = [], 0
        for gap in filter(captions.__contains__, self.gaps):
            filling = gap.filling(captions[gap])
            if not self._is_unicode:
                filling = filling.encode("ascii", "xmlcharrefreplace").decode()
            pieces += [self._text[done : gap.start], filling]
            done = gap.end
        return "".join([*pieces, self._text[done:]])


def _decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding. A byte order mark and stray bytes stay in the text, to be written back."""
    encoding = _BYTE_ORDER_MARKS.get(data[:2], "utf_8")
    try:
        return data.decode(encoding), encoding
    except UnicodeError:
        if not data.startswith((codecs.BOM_UTF8, *_BYTE_ORDER_MARKS)):
            encoding = any_specified_encoding(data) or _guessed_encoding(data)
    with suppress(UnicodeError, LookupError):
        text = data.decode(encoding, "surrogateescape")
        if text.encode(encoding, "surrogateescape") == data:
            return text, encoding
    raise InvalidInput(f"The page cannot be read as {encoding} and written back unchanged. Save it as UTF-8.")


def _guessed_encoding(data: bytes) -> str:
    decoded = decode(data)
    return decoded.encoding if decoded else "ascii"
