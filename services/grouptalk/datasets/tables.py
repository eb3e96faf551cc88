"""Reads CSV, TSV and their kin, the Flickr files among them."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from grouptalk.datasets.columns import Columns, choose_columns, is_caption_name, is_image_name
from grouptalk.datasets.delimited import DELIMITERS, SPACE, Record, tidy_records, unquote_cell
from grouptalk.datasets.rows import CAPTION_NUMBER, CaptionFile, Row

SAMPLE_LINES = 100
_SAMPLE_LINE_CHARS = 20_000
_MAX_COLUMNS = 500
_QUOTED_ITEM = r"""(?:"(?:[^"\\]|\\["'\\nrtux])*"|'(?:[^'\\]|\\["'\\nrtux])*')"""
_LIST_OF_STRINGS = re.compile(rf"\[\s*{_QUOTED_ITEM}(?:\s*,\s*{_QUOTED_ITEM})*\s*\]")
_NUMBER_THEN_TEXT = re.compile(r"(\d+)\s+(\S.*)")


@dataclass(frozen=True)
class _Shape:
    delimiter: str
    header: Record | None
    body: list[Record]  # the first rows
    evidence: int


def read_table(file: CaptionFile) -> Iterator[Row]:
    """Yields nothing when the file is no table of images."""
    lines = file.text.lines()
    head = list(islice((item for item in lines if item[1].strip()), SAMPLE_LINES))
    sample = [(number, line[:_SAMPLE_LINE_CHARS]) for number, line in head]
    shapes = filter(None, (_find_shape(file, sample, delimiter) for delimiter in (*DELIMITERS, SPACE)))
    shape = max(shapes, key=lambda shape: shape.evidence, default=None)
    if shape is None:
        return
    if shape.header:
        names = _without_trailing_blanks(shape.header.cells)
    else:
        names = [""] * max(len(_headerless_cells(record, shape.delimiter)) for record in shape.body)
    cells = [
        record.cells if shape.header else _headerless_cells(record, shape.delimiter) for record in shape.body
    ]
    columns = choose_columns(file, names[:_MAX_COLUMNS], cells)
    if columns is None:
        return
    if shape.body and (columns.number is not None or any(map(CAPTION_NUMBER.search, cells[0][:1]))):
        file.layout = "flickr"
    file.is_doubtful = shape.delimiter == SPACE or bool(
        shape.header
        and not file.caption_column
        and columns.question is None
        and not any(is_caption_name(names[at]) for at in columns.captions)
    )
    start = shape.header.line + 1 if shape.header else shape.body[0].line
    for record in tidy_records(chain(head, lines), shape.delimiter):
        if record.line >= start and (row := _row(file, record, shape, columns, len(names))):
            yield row


def _find_shape(file: CaptionFile, sample: list[tuple[int, str]], delimiter: str) -> _Shape | None:
    records = [record for record in tidy_records(sample, delimiter) if len(record.cells) > 1]
    likeness = [max(map(file.image_likeness, record.cells[:_MAX_COLUMNS])) for record in records]
    evidence = sum(likeness)
    first_file = next((at for at, like in enumerate(likeness) if like >= 3), len(records))
    if headers := [at for at in range(first_file) if _is_usual_header(records[at])]:
        at = max(headers, key=lambda at: sum(map(bool, records[at].cells)))
        return _Shape(delimiter, records[at], records[at + 1 :], evidence + 8)
    if not evidence:
        return None
    first = next(at for at, like in enumerate(likeness) if like)
    if first and _could_head(records[first - 1], records[first], delimiter):
        return _Shape(delimiter, records[first - 1], records[first:], evidence)
    while first and not records[first - 1].cells[0]:  # a row that lacks its image, where a title would stand
        first -= 1
    return _Shape(delimiter, None, records[first:], evidence)


def _could_head(record: Record, first_row: Record, delimiter: str) -> bool:
    """A header in words of its own has a name for each column, which a title has not."""
    names = [cell for cell in record.cells if any(map(str.isalpha, cell))]
    width = len(_headerless_cells(first_row, delimiter))
    return len(names) >= max(2, width - (not record.cells[0]))


def _is_usual_header(record: Record) -> bool:
    cells = record.cells[:_MAX_COLUMNS]
    return any(map(is_image_name, cells)) and any(is_caption_name(c) and c.count(" ") < 3 for c in cells)


def _without_trailing_blanks(cells: list[str]) -> list[str]:
    length = len(cells)
    while length and not cells[length - 1]:
        length -= 1
    return cells[:length]


def _headerless_cells(record: Record, delimiter: str) -> list[str]:
    """With no header to count columns by, a comma before a space or in a number is the caption's."""
    if record.unquoted is None or delimiter not in ",;" or len(record.cells) < 3:
        return _without_trailing_blanks(record.cells)
    first, _, rest = record.unquoted.partition(delimiter)
    others = re.split(rf"{delimiter}(?! |(?<=\d{delimiter})\d{{3}}\b)", rest)
    return _without_trailing_blanks([unquote_cell(cell) for cell in (first, *others)])


def _row(file: CaptionFile, record: Record, shape: _Shape, columns: Columns, width: int) -> Row | None:
    if shape.header and record.cells == shape.header.cells:
        return None  # files that were joined repeat their header
    cells = (
        _without_trailing_blanks(record.cells) if shape.header else _headerless_cells(record, shape.delimiter)
    )
    wanted = columns.captions
    if not shape.header:
        wanted += () if file.caption_column or not wanted else tuple(range(width, len(cells)))
    elif len(cells) > len(shape.header.cells):
        if record.unquoted is None or wanted != (width - 1,):
            message = (
                f"The row has {len(cells)} cells, and the header {width}. Put quotes around the caption."
            )
            file.report("malformed_row", record.line, message)
            return None
        last = record.unquoted.split(shape.delimiter, width - 1)[-1]  # the delimiter is part of the caption
        cells = [*cells[: width - 1], unquote_cell(last.rstrip(f" {shape.delimiter}"))]
    elif columns.number == len(cells) - 1 == width - 2 and (match := _NUMBER_THEN_TEXT.fullmatch(cells[-1])):
        cells = [*cells[:-1], *match.groups()]  # one row of Flickr30k's results.csv lacks its second pipe
    captions = [
        caption for at in wanted if at < len(cells) and cells[at] for caption in _captions_in(cells[at])
    ]
    return columns.row(record.line, cells, captions or [""] * bool(wanted))


def _captions_in(cell: str) -> list[str]:
    """pandas and Hugging Face write a list of captions into one cell."""
    if cell.startswith("[") and _LIST_OF_STRINGS.fullmatch(cell):
        with suppress(SyntaxError, ValueError):
            return list(ast.literal_eval(cell))
    return [cell]
