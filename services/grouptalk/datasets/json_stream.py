"""JSON in bounded memory: one record at a time, each with its line."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import ijson

from grouptalk.datasets.textfile import MAX_JSON_CHARS, BrokenFile
from grouptalk.limits import Limits

PIECE_CHARS = 64 * 1024
_MAX_VALUES_IN_A_RECORD = 200_000
_NOT_A_NUMBER = re.compile(r'(?<=[^\\]":) ?(?:NaN|-?Infinity)(?=\s*(?:[,}]|$))')  # Python's json writes these
_OPENING, _CLOSING = ("start_map", "start_array"), ("end_map", "end_array")


class Item(NamedTuple):
    line: int
    key: str | None  # the top-level key that it stands under; None in a top-level array
    value: Any


def stream_items(
    pieces: Iterable[tuple[int, str]], limits: Limits, *, records: bool = False
) -> Iterator[Item]:
    """The members of a top-level array or object, and those of an array under a top-level key.

    With `records`, a top-level object is itself an item, and several may follow each other.
    """
    depth = values = first_line = 0
    key: str | None = None
    builder: Any = None
    record_depth = 0
    for line, events in _events(pieces, records):
        for event, value in events:
            if event in _OPENING:
                if (
                    builder is None
                    and (depth or (records and event == "start_map"))
                    and not (depth == 1 and key is not None and event == "start_array")
                ):
                    builder, record_depth, first_line, values = ijson.ObjectBuilder(), depth, line, 0
                depth += 1
                if depth > limits.max_json_depth:
                    raise too_deep(line, limits)
            elif event in _CLOSING:
                depth -= 1
            if builder is not None:
                builder.event(event, value)
                values += 1
                if depth == record_depth:
                    yield Item(first_line, key, builder.value)
                    builder = None
                elif values > _MAX_VALUES_IN_A_RECORD:
                    raise BrokenFile("One record is too large to be an image's captions.", first_line)
            elif event == "map_key":
                key = value
            elif event not in _OPENING and event not in _CLOSING:
                yield Item(line, key, value)


def too_deep(line: int, limits: Limits) -> BrokenFile:
    error = limits.exceeded("max_json_depth", "The JSON is nested too deeply", "Flatten it")
    return BrokenFile(error.message, line, code=error.code)


def _events(pieces: Iterable[tuple[int, str]], several: bool) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, allow_comments=True, multiple_values=several)
    line = pending = 0
    try:
        for line, piece in pieces:
            if not piece:
                continue  # to the parser, nothing means the end
            if "NaN" in piece or "Infinity" in piece:
                piece = _NOT_A_NUMBER.sub("null", piece)
            parser.send(piece.encode(errors="replace"))
            pending = 0 if events else pending + len(piece)
            if pending > MAX_JSON_CHARS:
                raise BrokenFile(f"A value is longer than {MAX_JSON_CHARS:,} characters.", line)
            yield line, events
            events.clear()
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        yield line, events  # what came before the fault
        reason = str(error).partition("\n")[0].partition("\\n")[0].removeprefix("b'").rstrip(".")
        raise BrokenFile(
            f"The JSON is broken ({reason[:100]}); the rest of the file was not read.", line
        ) from error
    yield line, events
