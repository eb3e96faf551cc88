"""Reads JSON Lines, arrays of records, objects keyed by image, and the COCO and Karpathy formats."""

import json
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

from grouptalk.datasets.columns import (
    Columns,
    choose_columns,
    has_question_and_answer,
    is_caption_name,
    no_caption_key,
)
from grouptalk.datasets.files import suffix_of
from grouptalk.datasets.json_stream import PIECE_CHARS, Item, stream_items, too_deep
from grouptalk.datasets.nested import TEXT_KEYS, flatten, is_chat
from grouptalk.datasets.problems import quoted
from grouptalk.datasets.rows import CaptionFile, Row, check_caption_count
from grouptalk.datasets.textfile import MAX_JSON_CHARS, BrokenFile

_NOT_CAPTIONS = ("info", "licenses", "categories", "dataset", "type")
_COCO_RESULT_KEYS = {"image_id", "caption"}
_MAX_KEYS = 500
_MAX_KEY_SETS = 256
_MAX_WAITING = 1000


def read_json(file: CaptionFile) -> Iterator[Row]:
    """Yields nothing when the file holds no captions."""
    file.layout = "json"
    records = _Records(file)
    coco = _Coco(file, records)
    pieces = file.text.pieces(PIECE_CHARS)
    for line, key, value in _json_lines(file) if _is_json_lines(file) else stream_items(pieces, file.limits):
        if key == "images" and isinstance(value, dict):
            yield from coco.image(line, value)
        elif (
            key == "annotations"
            and isinstance(value, dict)
            and ("image_id" in value or file.layout == "coco")
        ):
            if "caption" not in value and ("bbox" in value or "category_id" in value):
                file.why_unused = "It holds boxes or masks, and no captions."
                return
            yield from coco.annotation(line, value)
        elif key is not None and key not in _NOT_CAPTIONS and file.image_likeness(key):
            fields = value if isinstance(value, dict) else {"caption": value}
            yield from records.rows(line, {**fields, "image": key})
        elif isinstance(value, dict) and key not in _NOT_CAPTIONS:
            file.is_doubtful = key is None and value.keys() == _COCO_RESULT_KEYS
            yield from records.rows(line, value)
        elif key is None and is_chat(value):
            yield from records.rows(line, {"messages": value})
        elif key is None and isinstance(value, list) and len(value) > 1:
            yield from records.rows(line, {"image": value[0], "caption": value[1:]})
        elif key is None:
            records.skip(line)
    yield from coco.finish()
    records.finish()


def _is_json_lines(file: CaptionFile) -> bool:
    """By its contents, as tools save either form under either name."""
    head = list(islice(filter(None, (text.strip() for _, text in file.text.pieces(PIECE_CHARS))), 2))
    if not head or head[0].startswith("["):
        return False
    if suffix_of(file.name.lower().removesuffix(".gz")) in (".jsonl", ".ndjson"):
        return True
    return len(head) == 2 and head[0].endswith("}") and head[1].startswith("{") and len(head[0]) < PIECE_CHARS


def _json_lines(file: CaptionFile) -> Iterator[Item]:
    # Numbers stay as they are written, and the NaN that pandas writes for a gap is a gap.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    for number, line in file.text.lines(MAX_JSON_CHARS):
        if not (line := line.strip().removesuffix(",")):
            continue
        try:
            if line.count("[") + line.count("{") > file.limits.max_json_depth:
                _check_depth(number, line, file)
            yield Item(number, None, decoder.decode(line))
        except BrokenFile as error:
            file.report(error.code, number, error.message)
        except json.JSONDecodeError as error:
            message = (
                f"The line is not JSON ({error.msg} at character {error.colno}). Write one record a line."
            )
            file.report("malformed_row", number, message)
        except RecursionError:
            file.report("too_large", number, too_deep(number, file.limits).message)


def _check_depth(number: int, line: str, file: CaptionFile) -> None:
    try:
        for _ in stream_items([(number, line)], file.limits):
            pass
    except BrokenFile as error:
        if error.code == "too_large":
            raise


def _text(value: Any) -> str:
    """A caption or an id that was saved as a number is text all the same."""
    if isinstance(value, dict):
        value = next((value[key] for key in (*TEXT_KEYS, "path") if key in value), value.get("tokens"))
        value = " ".join(map(str, value)) if isinstance(value, list) else value
    return str(value).strip() if isinstance(value, str | int | Decimal) else ""


def caption_texts(value: Any) -> list[str]:
    """An object with no text stays JSON, so that it is reported as that and not as an empty caption."""
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        value = value["text"]
    items = value if isinstance(value, list) and value else [value]
    return [_text(item) or (json.dumps(item, default=str) if _is_nested(item) else "") for item in items]


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value) and not any(key in value for key in TEXT_KEYS)


class _Records:
    """Reads records as the rows of a table whose header is their keys."""

    def __init__(self, file: CaptionFile) -> None:
        self._file = file
        self._columns: dict[tuple[str, ...], Columns] = {}
        self._caption_keys: list[str] = []  # those of the first record that had any
        # Faults wait until the file turns out to hold captions.
        self._without_image: list[int] = []
        self._without_caption: list[tuple[tuple[str, ...], Row]] = []

    def rows(self, line: int, record: dict[str, Any]) -> Iterator[Row]:
        record, fault = flatten(record, self._file)
        keys = tuple(islice(record, _MAX_KEYS))
        values = [record[key] for key in keys]
        cells = [_text(value[0] if isinstance(value, list) and value else value) for value in values]
        columns = self._columns.get(keys) or self._choose(keys, cells)
        if columns is None:
            self.skip(line)
            return
        lists = [caption_texts(values[at]) for at in columns.captions]
        captions = [text for texts in lists if any(texts) for text in texts]
        row = columns.row(line, cells, captions or [""])
        row.fault = row.fault or fault
        row.numbered |= len(captions) > len(columns.captions)  # equal captions in a list are several people's
        if self._caption_keys:
            while self._without_image:
                self.skip(self._without_image.pop(0))
            while self._without_caption:
                yield self._without_caption.pop(0)[1]
            yield row
        elif row.split or row.group:
            yield replace(row, captions=())
        else:
            self._without_caption.append((keys, row))
            if len(self._without_caption) > _MAX_WAITING:
                self.finish()

    def skip(self, line: int) -> None:
        if self._caption_keys:
            self._file.report("malformed_row", line, "The record names no image. Give it a `file_name`.")
        elif len(self._without_image) < _MAX_WAITING:
            self._without_image.append(line)

    def finish(self) -> None:
        if self._without_caption:
            raise no_caption_key(self._without_caption[0][0])

    def _choose(self, keys: tuple[str, ...], cells: list[str]) -> Columns | None:
        # One record is too little to guess from, and one that lacks its caption must not have its title
        # or licence taken for one.
        if self._caption_keys:
            usual = self._caption_keys + (
                [] if self._file.caption_column else ["caption", "captions", "text"]
            )
            captions = [at for at, key in enumerate(keys) if key in usual]
            # Beside an `answer` that was taken for the caption, `text` is the question.
            captions = [at for at in captions if keys[at] in self._caption_keys] or captions
            columns = choose_columns(self._file, keys, [cells], captions)
        else:
            is_named = (
                self._file.caption_column or any(map(is_caption_name, keys)) or has_question_and_answer(keys)
            )
            columns = choose_columns(self._file, keys, [cells], None if is_named else [])
            self._caption_keys = [keys[at] for at in columns.captions] if columns else []
        if columns and self._caption_keys and len(self._columns) < _MAX_KEY_SETS:
            self._columns[keys] = columns
        return columns


class _Coco:
    """Joins `annotations` to `images`, in whichever order they come."""

    def __init__(self, file: CaptionFile, records: _Records) -> None:
        self._file = file
        self._records = records
        self._images: dict[str, tuple[str, str, str]] = {}  # an id to the file's name, split and group
        self._early: list[tuple[int, str, list[str]]] = []

    def image(self, line: int, record: dict[str, Any]) -> Iterator[Row]:
        name = _text(record.get("file_name") or record.get("filename") or record.get("coco_url"))
        split, group = _text(record.get("split")), _text(record.get("group"))
        if "sentences" in record:
            self._file.layout = "karpathy"
            path = f"{_text(record.get('filepath'))}/{name}".removeprefix("/")
            name = path if self._file.image_likeness(path) == 4 else name
            image_id = _text(record.get("cocoid", record.get("imgid")))
            yield Row(line, name, caption_texts(record["sentences"]), split, group, image_id, numbered=True)
        elif "id" not in record or record.keys() & {"caption", "captions", "text"}:
            yield from self._records.rows(line, record)
        else:
            check_caption_count(len(self._images) + 1, self._file.limits)
            image_id = _text(record["id"])
            if self._images.setdefault(image_id, (name, split, group))[0] != name:
                message = f"Another image has the id {quoted(image_id)} already. Give {quoted(name)} its own."
                self._file.report("malformed_row", line, message)

    def annotation(self, line: int, record: dict[str, Any]) -> Iterator[Row]:
        self._file.layout = "coco"
        text = record.get(self._file.caption_column or "caption", record.get("caption", record.get("text")))
        annotation = (line, _text(record.get("image_id")), caption_texts(text))
        if self._images:
            yield from self._joined(*annotation)
        else:
            check_caption_count(len(self._early) + 1, self._file.limits)
            self._early.append(annotation)

    def finish(self) -> Iterator[Row]:
        for annotation in self._early:
            yield from self._joined(*annotation)

    def _joined(self, line: int, image_id: str, captions: list[str]) -> Iterator[Row]:
        if image_id in self._images or not self._images:
            name, split, group = self._images.get(image_id, (image_id, "", ""))
            yield Row(line, name, captions, split, group, image_id, numbered=True)
        else:
            message = (
                f"No entry of `images` has the id {quoted(image_id)}. Add one, or remove the annotation."
            )
            self._file.report("missing_image", line, message)
