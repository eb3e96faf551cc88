"""Writing to a terminal: results to standard output, everything else to standard error.

File names, captions and servers' messages are other people's text, so none of it may steer the terminal.
"""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

# C0 and C1 controls, line and paragraph separators, overrides of the text's direction, and the lone
# surrogates that stand for undecodable bytes in a file name.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` on one line, with each control character spelled as its escape."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def json_line(value: Any) -> str:
    """One line of JSON that keeps accents readable and holds no control character."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def show(*fields: object) -> None:
    """Print a line of results, its fields separated by tabs."""
    print(*map(printable, fields), sep="\t", flush=True)


def show_json(*values: Any) -> None:
    for value in values:
        print(json_line(value), flush=True)


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [list(map(printable, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        show("  ".join(map(str.ljust, line, widths)).rstrip())


def tell(message: object) -> None:
    """Print progress, a warning or an error."""
    print(printable(message), file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
