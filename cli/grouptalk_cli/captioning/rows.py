"""The formats of `--output`: CSV, JSON Lines, and Hugging Face's metadata.jsonl.

Each is made from the file's numbered lines, or raises BrokenFile. `photos` gives each row's photo as it is
written, and whether it has a caption. `put` fills one of those rows, or with None adds one.

The dataset reader says where a file's captions are, so that no new column outranks a person's.
"""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from grouptalk.datasets.columns import UnclearColumns, choose_columns, is_caption_name, is_image_name
from grouptalk.datasets.delimited import DELIMITERS, read_records
from grouptalk.datasets.json_files import read_json
from grouptalk.datasets.rows import CaptionFile
from grouptalk.datasets.tables import SAMPLE_LINES
from grouptalk.datasets.textfile import BrokenFile
from grouptalk.results import CaptionResult
from grouptalk_cli.captioning.keywords import tag_line, without
from grouptalk_cli.terminal import json_line

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
_ROWS_ABOVE_HEADER = 30

Lines = list[tuple[int, str]]


class JsonRows:
    """The lines of `--json`, or for `datasets` a `file_name` and a `text`. Rows that are there decide the
    captions' key and type. A line that does not change is written back as it was."""

    def __init__(self, lines: Lines, file: CaptionFile, *, several: bool, for_datasets: bool) -> None:
        numbered = [(number, line) for number, line in lines if line.strip()]
        self._lines = [line for _, line in numbered]
        self._records = [_record(number, line) for number, line in numbered]
        self._photo_key = "file_name" if for_datasets else "path"
        captioned = set()
        with suppress(UnclearColumns):  # no key holds captions, or `_caption_keys` refuses the file
            captioned = {row.line for row in (read_json(file) if lines else ()) if any(row.captions)}
        self._keys = _caption_keys(file, self._records)
        if captioned and not self._keys:
            raise BrokenFile("Its captions are nested in a form that `caption` does not write.")
        self._captioned = [
            number in captioned or any(_holds_text(record.get(key)) for key in self._keys)
            for (number, _), record in zip(numbered, self._records, strict=True)
        ]
        self._is_whole_result = not for_datasets and self._keys in ([], ["captions"])
        self._keys = self._keys or ["text"]
        values = (record.get(self._keys[0]) for record in self._records)
        self._as_list = next((isinstance(value, list) for value in values if value is not None), several)
        self._keywords_as_line = any(isinstance(record.get("keywords"), str) for record in self._records)

    def photos(self) -> Iterator[tuple[str, bool]]:
        return zip(map(str, map(_photo_of, self._records)), self._captioned, strict=True)

    def put(self, row: int | None, name: str, result: CaptionResult) -> None:
        kept = {self._photo_key: name} if row is None else self._records[row]
        record = {key: value for key, value in kept.items() if key != "error"} | self._fields(result)
        if result.keywords is not None:
            record["keywords"] = self._keywords(result.keywords, kept.get("keywords"))
        if row is None:
            self._lines.append(json_line(record))
        else:
            self._lines[row] = json_line(record)

    def encode(self) -> bytes:
        return "".join(f"{line}\n" for line in self._lines).encode()

    def _keywords(self, keywords: list[str], present: Any) -> Any:
        if present is None:
            present = "" if self._keywords_as_line else []
        if isinstance(present, list):
            return [*present, *without(keywords, map(str, present))]
        return tag_line(keywords, present) if isinstance(present, str) else present

    def _fields(self, result: CaptionResult) -> dict[str, Any]:
        if self._is_whole_result:
            return result.model_dump()
        texts = [caption.text for caption in result.captions]
        values = [texts] if self._as_list else texts
        return {key: values[at] if at < len(values) else None for at, key in enumerate(self._keys)}


def _caption_keys(file: CaptionFile, records: list[dict[str, Any]]) -> list[str]:
    for record in records:
        if any(map(is_caption_name, keys := list(record))):
            cells = [value if isinstance(value, str) else "" for value in record.values()]
            if found := _caption_columns(file, keys, [cells]):
                return [keys[at] for at in found]
    return []


def _caption_columns(file: CaptionFile, names: Sequence[str], sample: Sequence[Sequence[str]]) -> list[int]:
    try:
        columns = choose_columns(file, names, sample)
    except UnclearColumns as error:
        raise BrokenFile("Several columns could be the caption, and none is called `caption`.") from error
    return list(columns.captions) if columns else []


def _record(number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or _photo_of(record) is None:
        raise BrokenFile("This is not a JSON object with a `file_name` or a `path`.", number)
    return record


def _photo_of(record: dict[str, Any]) -> str | None:
    keys = ["file_name", "path", *filter(is_image_name, record)]
    return next((record[key] for key in keys if isinstance(record.get(key), str)), None)


def _holds_text(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_text, value))
    return value is not None and bool(str(value).strip())


class CsvRows:
    """Written as UTF-8 with a byte order mark, which Excel needs, and with the delimiter that it had."""

    def __init__(self, lines: Lines, file: CaptionFile, *, captions_only: bool) -> None:
        self._captions_only = captions_only
        lines = lines if any(line.strip() for _, line in lines) else [(1, "file_name")]
        self._delimiter, self._top, self._photo_column = _find_header(lines)
        records = list(read_records(lines, self._delimiter))
        if stray := next((record for record in records if record.has_stray_quote), None):
            raise BrokenFile("This is not CSV: a quote is not closed where its cell ends.", stray.line)
        self._rows = [record.cells for record in records]
        self._header = self._rows[self._top]
        self._header += [""] * (max(map(len, self._rows)) - len(self._header))  # cells without a heading
        body = ([cell.strip() for cell in self._widened(row)] for row in self._rows[self._top + 1 :])
        sample = list(islice(filter(any, body), SAMPLE_LINES - 1))  # the header is one of them
        self._caption_columns = _caption_columns(file, [name.strip() for name in self._header], sample)
        for at in self._caption_columns:
            # A caption would be out of place among labels or names, and a new column would outrank them.
            if not is_caption_name(self._header[at]) and not any(row[at].count(" ") > 1 for row in sample):
                raise BrokenFile(
                    f"The column {self._header[at]!r} is read as the captions. "
                    "If it is, call it `caption`; if not, add an empty column of that name."
                )

    def photos(self) -> Iterator[tuple[str, bool]]:
        for row in self._rows[self._top + 1 :]:
            cells = self._widened(row)
            yield cells[self._photo_column], any(cells[at].strip() for at in self._caption_columns)

    def put(self, row: int | None, name: str, result: CaptionResult) -> None:
        cells = dict.fromkeys(self._caption_columns, "")
        for at, heading in enumerate(self._header):
            if re.fullmatch(r"confidence_\d+", heading):
                cells[at] = ""
        for index, caption in enumerate(result.captions):
            number = f"_{index + 1}" if index else ""
            if index == len(self._caption_columns):
                family = (
                    re.sub(r"[ _]?\d+$", "", self._header[self._caption_columns[0]]) if index else "caption"
                )
                self._caption_columns.append(self._column(family + number))
            cells[self._caption_columns[index]] = _as_text(caption.text)
            if not self._captions_only:
                cells[self._column(f"confidence{number}")] = str(round(caption.confidence, 3))
        if result.keywords is not None:
            at = self._column("keywords")
            present = "" if row is None else self._widened(self._rows[self._top + 1 + row])[at]
            line = tag_line(result.keywords, present)
            cells[at] = line if present else _as_text(line)
        if not self._captions_only:
            cells[self._column("grouptalk_model")] = f"{result.model.name}:{result.model.version}"
            cells[self._column("grouptalk_warnings")] = " ".join(warning.code for warning in result.warnings)
        if row is None:
            # With ./ before it, the path is the same, and a spreadsheet neither runs nor trims it.
            cells[self._photo_column] = "./" * name.startswith((*_STARTS_A_FORMULA, " ")) + name
            self._rows.append([])
        at_row = -1 if row is None else self._top + 1 + row
        self._rows[at_row] = [
            cells.get(at, cell) for at, cell in enumerate(self._widened(self._rows[at_row]))
        ]

    def encode(self) -> bytes:
        text = io.StringIO()
        rows = [self._widened(row) if row else row for row in self._rows[self._top :]]
        csv.writer(text, delimiter=self._delimiter).writerows([*self._rows[: self._top], *rows])
        return text.getvalue().encode("utf-8-sig")

    def _column(self, name: str) -> int:
        """Its position; a column that is missing is added."""
        headings = [heading.strip().lower() for heading in self._header]
        if name.lower() not in headings:
            self._header.append(name)
        return [*headings, name.lower()].index(name.lower())

    def _widened(self, row: list[str]) -> list[str]:
        return row + [""] * (len(self._header) - len(row))


def _as_text(cell: str) -> str:
    """With an apostrophe before it, a spreadsheet shows the text and does not run it."""
    return "'" * cell.startswith(_STARTS_A_FORMULA) + cell


def _find_header(lines: Lines) -> tuple[str, int, int]:
    """The delimiter, the header's row, and the photos' column. A title or blank rows may come first."""
    headers = []
    for delimiter in sorted(DELIMITERS, key=lambda delimiter: delimiter != ","):  # one column gets commas
        for top, record in enumerate(islice(read_records(lines, delimiter), _ROWS_ABOVE_HEADER)):
            row = record.cells
            if columns := [at for at, name in enumerate(row) if is_image_name(name)]:
                column = next((at for at in columns if "name" in row[at].lower()), columns[0])
                headers.append((sum(map(bool, row)), (delimiter, top, column)))
    if not headers:
        raise BrokenFile("No header names a column of photos, such as `file_name`.")
    return max(headers, key=lambda header: header[0])[1]
