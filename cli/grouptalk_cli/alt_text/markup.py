"""Where a page's pictures lack alt text.

Neither parser says where in the source it found something. So all that looks like a picture gets a mark that
holds its position, and the marks that come out of the parsers as pictures are the true ones.
"""

import re
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from lxml import etree
from markdown_it import MarkdownIt

from grouptalk_cli.alt_text.templates import TEMPLATE, without_templates

LINE_END = re.compile(r"\r\n?|\n")  # as HTML and Markdown have it
_MARK = f"mark{uuid.uuid4().hex}at"  # fits in an attribute's name, and no page holds it
_MARKED = re.compile(rf"(?: |%20)?{_MARK}(\d+)to(\d+)")
_IMG_TAG = re.compile(r"<img(?=[\s/>])", re.IGNORECASE | re.ASCII)
# kramdown and Pandoc also take the text from a list of attributes: `![](a.png){alt="..."}`.
_BLANK_IMAGE = re.compile(r"(?<=!\[)[ \t]*(?=\](?!\([^)\n]*\)\{[^}\n]*\balt=))")
_MARKDOWN = MarkdownIt("commonmark").enable("table")

# `alt`, also as Vue, Angular or Thymeleaf bind it, and ARIA's names.
_GIVES_TEXT = re.compile(r"(?:.*[:.\[]|ng-attr-)?(?:alt|aria-label|aria-labelledby)\]?")
# Where a script loads the picture late, `src` holds only a placeholder.
_LAZY_ADDRESSES = ("data-src", "data-lazy-src", "data-original", "data-srcset", "data-lazy-srcset")
_ADDRESSES = ("src", "srcset")
_SRCSET_ENTRY = re.compile(r"([^\s,]\S*?)(?:,+(?=\s|$)|\s[^,]*|$)")

# What HTML, Markdown's emphasis, tables and formulas, or a template engine would act on.
_IN_HTML = {ord(character): f"&#{ord(character)};" for character in "{}`|"} | str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
)
_IN_MARKDOWN = (
    _IN_HTML
    | {ord(character): f"&#{ord(character)};" for character in "~$^"}
    | {ord(character): f"\\{character}" for character in "\\[]*_"}
    | {ord('"'): '"'}
)


@dataclass(frozen=True)
class Gap:
    """The part of a page's text that the alt text takes the place of. It is empty, or blank."""

    start: int
    end: int
    is_tag: bool  # HTML's `<img>`, as against Markdown's `![]`
    addresses: tuple[str, ...]  # of the picture, in its several sizes and formats
    base: str  # the page's `<base href>`
    has_template_attributes: bool

    def filling(self, caption: str) -> str:
        text = " ".join("".join(c if c.isprintable() else " " for c in caption).split())
        return f' alt="{text.translate(_IN_HTML)}"' if self.is_tag else text.translate(_IN_MARKDOWN)


def find_gaps(text: str, *, is_markdown: bool) -> list[Gap]:
    """In the order of the text."""
    marks = [(tag.end(), tag.end(), " ") for tag in _IMG_TAG.finditer(text)]
    if is_markdown:
        marks += [(*blank.span(), "") for blank in _BLANK_IMAGE.finditer(text)]
    if not marks:
        return []
    pieces, done = [], 0
    for start, end, space in sorted(marks):
        pieces += [text[done:start], f"{space}{_MARK}{start}to{end}"]
        done = end
    marked = LINE_END.sub("\n", "".join([*pieces, text[done:]]).removeprefix("\ufeff"))
    marked = without_templates(marked)
    html = _MARKDOWN.render(marked) if is_markdown else marked
    pictures = _Pictures()
    parser = etree.HTMLParser(target=pictures, encoding="utf-8", huge_tree=True)
    etree.fromstring(f"<html>{html}".encode(errors="replace"), parser)  # an empty page would be an error
    return [gap for _, gap in sorted(pictures.gaps.items())]


class _Pictures:
    """A target for lxml's parser."""

    def __init__(self) -> None:
        self.gaps: dict[int, Gap] = {}
        self._open: Counter[str] = Counter()
        self._sources: list[str] = []  # of the `<picture>` that is open
        self._base = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._open[tag] += 1
        if tag == "base":
            self._base = self._base or attributes.get("href", "")
        elif tag == "source" and self._open["picture"]:
            self._sources += _addresses(attributes)
        elif tag == "img" and not (self._open["pre"] or self._open["code"]):
            self._picture(attributes)

    def end(self, tag: str) -> None:
        self._open[tag] -= 1
        if tag == "picture":
            self._sources = []

    def close(self) -> None:
        pass

    def _picture(self, attributes: Mapping[str, str]) -> None:
        is_tag = not attributes.get("alt", "").startswith(_MARK)
        mark = next(iter(attributes), "") if is_tag else attributes["alt"]
        span = _MARKED.fullmatch(mark)
        if not span or (is_tag and _needs_no_text(attributes)):
            return
        start, end = map(int, span.groups())
        addresses = (*_addresses(attributes), *self._sources)
        has_template = any(TEMPLATE in name or name.startswith("{") for name in attributes)
        self.gaps[start] = Gap(start, end, is_tag, addresses, self._base, has_template)


def _needs_no_text(attributes: Mapping[str, str]) -> bool:
    return (
        any(_GIVES_TEXT.fullmatch(name.replace(TEMPLATE, "")) for name in attributes)
        or attributes.get("role", "").strip().lower() in ("presentation", "none")
        or attributes.get("aria-hidden", "").strip().lower() == "true"
    )


def _addresses(attributes: Mapping[str, str]) -> list[str]:
    names = _LAZY_ADDRESSES if any(map(attributes.get, _LAZY_ADDRESSES)) else _ADDRESSES
    found: list[str] = []
    for name in names:
        if value := _MARKED.sub("", attributes.get(name, "")).strip():  # `![](<img/a.png>)` got a mark
            found += _SRCSET_ENTRY.findall(value) if name.endswith("srcset") else [value]
    return found
