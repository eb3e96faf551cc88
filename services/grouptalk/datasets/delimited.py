"""The CSV reader. The csv module does the quoting; this keeps a stray quote from swallowing other rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from grouptalk.images import IMAGE_SUFFIXES

DELIMITERS = ("\t", ",", ";", "|")
SPACE = " "  # `photo.jpg A caption`: only the space after the file name separates
_SUFFIX = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
_NAME_THEN_TEXT = re.compile(rf"(.{{1,255}}?(?:{_SUFFIX})(?:#\d+)?):? +(\S.*)", re.IGNORECASE)
_NAMES_AN_IMAGE = re.compile(rf'(?:{_SUFFIX})(?:#\d+)?"?\s*(?:[,;|\t]|$)', re.IGNORECASE)
_SPACES_AFTER_LAST_QUOTE = re.compile(r'(?<=") +$')
_MAX_LINES_IN_A_CELL = 200


class Record(NamedTuple):
    line: int
    cells: list[str]
    unquoted: str | None  # the line itself, when its cells are simply what lies between the delimiters
    has_stray_quote: bool = False


def tidy_records(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    """Without blank rows, and without spaces around the cells."""
    for line, cells, unquoted, _ in read_records(lines, delimiter):
        if unquoted is None and len(cells) == 1 and delimiter != SPACE and "\n" not in cells[0]:
            # Excel quotes each whole row of a file whose delimiter it did not expect.
            cells = next(csv.reader(cells, delimiter=delimiter, skipinitialspace=True))
        if any(cells := [cell.strip() for cell in cells]):
            yield Record(line, cells, unquoted)


def read_records(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    """Every row of the numbered lines, as it is written."""
    source = iter(lines)
    ahead: deque[tuple[int, str]] = deque()
    opens_quote = re.compile(rf'(?:^|{re.escape(delimiter)}) *"')
    while item := ahead.popleft() if ahead else next(source, None):
        number, line = item
        if delimiter == SPACE:
            match = _NAME_THEN_TEXT.fullmatch(line.strip())
            yield Record(number, list(match.groups()) if match else [line], None)
        elif '"' not in line or not opens_quote.search(line):
            yield Record(number, line.split(delimiter) if line else [], line)
        else:
            ahead.extend(islice(source, _MAX_LINES_IN_A_CELL - len(ahead)))
            yield _quoted_record(number, line, ahead, delimiter)


def _quoted_record(number: int, line: str, ahead: deque[tuple[int, str]], delimiter: str) -> Record:
    for escape in (None, "\\") if '\\"' in line else (None,):  # R and MySQL write \" for a quote
        lines = _continued(line, ahead)
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            escapechar=escape,
            doublequote=not escape,
            skipinitialspace=True,
            strict=True,
        )
        try:
            cells = next(reader)
        except csv.Error:
            continue
        for _ in range(reader.line_num - 1):
            ahead.popleft()
        return Record(number, cells, None)
    # The quotes are the writer's own, as in: "Stop" painted on a road.
    return Record(number, [unquote_cell(cell) for cell in line.split(delimiter)], line, has_stray_quote=True)


def _continued(line: str, ahead: Iterable[tuple[int, str]]) -> Iterator[str]:
    names_an_image = False
    for text in chain([line], (following for _, following in ahead)):
        if names_an_image and _NAMES_AN_IMAGE.search(text.partition('"')[0]):
            return  # the next row, so the quote was never closed
        names_an_image |= bool(_NAMES_AN_IMAGE.search(text))
        yield _SPACES_AFTER_LAST_QUOTE.sub("", text) + "\n"


def unquote_cell(cell: str) -> str:
    cell = cell.strip()
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and cell.replace('""', "").count('"') < 4
    return cell[1:-1].replace('""', '"') if is_quoted else cell
