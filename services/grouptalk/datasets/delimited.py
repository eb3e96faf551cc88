"""Lines to cells. The csv module does the quoting; this keeps one stray quote from swallowing other rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from grouptalk.images import IMAGE_SUFFIXES

SPACE = " "  # `photo.jpg A caption`: only the space after the file name separates
_SUFFIX = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
_NAME_THEN_TEXT = re.compile(rf"(.{{1,255}}?(?:{_SUFFIX})(?:#\d+)?):? +(\S.*)", re.IGNORECASE)
_NAMES_AN_IMAGE = re.compile(rf'(?:{_SUFFIX})(?:#\d+)?"?\s*(?:[,;|\t]|$)', re.IGNORECASE)
_MAX_LINES_IN_A_CELL = 200


class Record(NamedTuple):
    line: int
    cells: list[str]
    unquoted: str | None  # the line itself, when its cells are simply what lies between the delimiters


def split_records(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    """Blank rows are left out."""
    source = iter(lines)
    ahead: deque[tuple[int, str]] = deque()
    opens_quote = re.compile(rf'(?:^|{re.escape(delimiter)}) *"')
    while item := ahead.popleft() if ahead else next(source, None):
        number, line = item
        if delimiter == SPACE:
            match = _NAME_THEN_TEXT.fullmatch(line.strip())
            record = Record(number, list(match.groups()) if match else [line.strip()], None)
        elif '"' not in line or not opens_quote.search(line):
            record = Record(number, [cell.strip() for cell in line.split(delimiter)], line)
        else:
            ahead.extend(islice(source, _MAX_LINES_IN_A_CELL - len(ahead)))
            record = _quoted_record(number, line, ahead, delimiter)
        if any(record.cells):
            yield record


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
        if len(cells) == 1 and delimiter in cells[0] and "\n" not in cells[0]:
            # Excel quotes each whole row of a file whose delimiter it did not expect.
            cells = next(csv.reader(cells, delimiter=delimiter, skipinitialspace=True))
        return Record(number, [cell.strip() for cell in cells], None)
    # The quotes are the writer's own, as in: "Stop" painted on a road.
    return Record(number, [unquote_cell(cell) for cell in line.split(delimiter)], line)


def _continued(line: str, ahead: Iterable[tuple[int, str]]) -> Iterator[str]:
    yield line.rstrip(" ") + "\n"
    names_an_image = _NAMES_AN_IMAGE.search(line)
    for _, following in ahead:
        if names_an_image and _NAMES_AN_IMAGE.search(following):
            return  # the next row, so the quote was never closed
        names_an_image = names_an_image or _NAMES_AN_IMAGE.search(following)
        yield following.rstrip(" ") + "\n"


def unquote_cell(cell: str) -> str:
    cell = cell.strip()
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and cell.replace('""', "").count('"') < 4
    return cell[1:-1].replace('""', '"') if is_quoted else cell
