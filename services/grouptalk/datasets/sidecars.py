"""Files that each belong to one image: text, JSON (img2dataset, Google Takeout) and XMP."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from lxml import etree

from grouptalk.datasets.captions import tidy_caption
from grouptalk.datasets.columns import no_caption_key
from grouptalk.datasets.files import TEXT_SIDECARS, FileIndex, has_image_suffix, suffix_of
from grouptalk.datasets.json_files import caption_texts
from grouptalk.datasets.json_stream import PIECE_CHARS, stream_items
from grouptalk.datasets.nested import flatten
from grouptalk.datasets.not_captions import document_kind, other_content, without_settings
from grouptalk.datasets.placeholders import is_placeholder
from grouptalk.datasets.problems import LISTED_PER_CODE
from grouptalk.datasets.rows import CaptionFile, Row
from grouptalk.datasets.textfile import MAX_JSON_CHARS, BrokenFile
from grouptalk.datasets.xmp_names import DESCRIPTIONS, NAMESPACES
from grouptalk.errors import InvalidDataset

CAPTION_FOLDER = re.compile(r"(?:^|/)(?:caption|te?xt|label|annotation|description)s?/", re.IGNORECASE)
_CAPTION_KEYS = ("caption", "captions", "text")
_COPY_NUMBER = re.compile(r"\(\d+\)$")
_TAKEOUT_NAME_CHARS = 46


def owners_of(name: str, files: FileIndex) -> list[str]:
    """The images beside a sidecar, or for `captions/photo.txt` the one in a folder such as `images`."""
    stem, suffix = name.rpartition(".")[0], suffix_of(name)
    if suffix not in (*TEXT_SIDECARS, ".json", ".xmp"):
        return []
    owners = files.images_at(stem)
    if not owners and suffix == ".json":
        return _takeout_owners(stem, files)
    if not owners and suffix in TEXT_SIDECARS and (folder := CAPTION_FOLDER.search(stem)):
        with suppress(InvalidDataset):
            return [files.find(stem[folder.end() :], stem[: folder.start()], None)]
    return owners


def _takeout_owners(stem: str, files: FileIndex) -> list[str]:
    """Google cuts `a.jpg.supplemental-metadata` short, and writes `a.jpg(1)` for `a(1).jpg`."""
    name = _COPY_NUMBER.sub("", stem)
    copy = stem[len(name) :]
    photo, _, ending = name.rpartition(".")
    if photo and "supplemental-metadata".startswith(ending):
        name = photo
    if has_image_suffix(name):
        base, _, suffix = name.rpartition(".")
        return files.images_at(f"{base}{copy}.{suffix}")
    if len(posixpath.basename(stem)) < _TAKEOUT_NAME_CHARS or copy:
        return []
    owners = files.images_from(stem)
    return owners if len(owners) == 1 else []


def read_sidecar(file: CaptionFile, image: str) -> Iterator[Row]:
    """Yields nothing, and says why in `file.why_unused`, when it holds something else than captions."""
    file.layout = "sidecars"
    reader = {".xmp": _xmp_rows, ".json": _json_rows}.get(suffix_of(file.name), _text_rows)
    return reader(file, posixpath.basename(image))


def _text_rows(file: CaptionFile, image: str) -> Iterator[Row]:
    lines = ((number, line) for number, line in file.text.lines() if line.strip())
    first = next(lines, None)
    if first is None:
        yield from [] if file.text.fault else [Row(1, image, [""])]
        return
    if (kind := document_kind(tidy_caption(first[1]))) == "JSON":
        file.why_unused = "It holds JSON with no `caption`."
        with suppress(BrokenFile):  # such as Python's way of writing a dict
            yield from _json_rows(file, image)
        return
    if kind:
        file.why_unused = f"It holds {kind}, and no caption."
        return
    waiting: list[Row] = []  # lines that are no captions, until the file turns out to have one
    has_caption = False
    for number, line in chain([first], lines):
        text = tidy_caption(line)
        if has_caption or len(waiting) < LISTED_PER_CODE:
            waiting.append(Row(number, image, [line]))
        if not has_caption and (kind := other_content(text)):
            file.why_unused = f"It holds {kind}, and no caption."
        else:
            has_caption = True
            yield from waiting
            waiting.clear()
        if text and not without_settings(text):
            return  # a negative prompt may go on for lines


def _json_rows(file: CaptionFile, image: str) -> Iterator[Row]:
    pieces = (piece for piece in file.text.pieces(PIECE_CHARS) if not piece[1].startswith("```"))
    for line, _, value in stream_items(pieces, file.limits, records=True):
        if not isinstance(value, dict):
            yield from [Row(line, image, [value])] if isinstance(value, str) else []
            continue
        record, fault = flatten(value, file)
        texts = {key.lower(): text for key, text in record.items()}
        chosen = [key.strip() for key in (file.caption_column or "").lower().split(",")]
        keys = [key for key in chosen if key in texts] or [key for key in _CAPTION_KEYS if key in texts]
        if not keys and "description" in texts:
            keys, file.is_doubtful = ["description"], True
        if not keys:
            file.why_unused = f"It holds JSON. {no_caption_key(list(record)).message}"
        for key in keys:
            yield Row(line, image, caption_texts(texts[key]), fault=fault)


def _xmp_rows(file: CaptionFile, image: str) -> Iterator[Row]:
    """The description that a photo manager shows, in its default language."""
    file.is_doubtful, file.why_unused = True, "It has no description."
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
    text = ""
    for _, piece in file.text.pieces(PIECE_CHARS):
        if len(text := text + piece) > MAX_JSON_CHARS:
            raise BrokenFile(f"The XMP has over {MAX_JSON_CHARS:,} characters. Export it without previews.")
    try:
        root = etree.fromstring(text.strip(" \t\r\n\0").encode(), parser)
    except etree.XMLSyntaxError as error:
        raise BrokenFile(f"The file is not XMP ({error.msg}). Export it again.") from error
    for name in DESCRIPTIONS:
        for form in (f"{name}//rdf:li[@xml:lang='x-default']", f"{name}//rdf:li", name, f"@{name}"):
            caption = tidy_caption(str(root.xpath(f"string(//rdf:RDF/*/{form})", namespaces=NAMESPACES)))
            kind = "a camera's placeholder" if is_placeholder(caption) else other_content(caption)
            if caption and kind:
                file.why_unused = f"Its description is {kind}."
                break
            if caption:
                yield Row(None, image, [caption])
                return
