"""Streams an upload to disk, whether it is the raw body or the files of a multipart form."""

import asyncio
from collections.abc import AsyncIterable, Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from fastapi import Request
from python_multipart.multipart import parse_options_header

from grouptalk.errors import InvalidOptions, LimitExceeded
from grouptalk_api.bodies import stream_body
from grouptalk_api.forms import FormParser, as_text

_FILE_FIELDS = ("file", "files")
_MOST_PARTS = 10_000
_LONGEST_FIELD = 4096

_BINARY = {"type": "string", "format": "binary"}
ARCHIVE_BODIES: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "required": ["file"], "properties": {"file": _BINARY}}
    },
    "application/zip": {"schema": _BINARY},
    "application/x-tar": {"schema": _BINARY},
}


@dataclass(frozen=True)
class ReceivedFile:
    path: Path
    name: str  # as the client gave it, and not to be trusted; empty for a raw body


@dataclass
class Upload:
    files: list[ReceivedFile] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)


async def receive(request: Request, folder: Path) -> Upload:
    chunks = stream_body(request, "max_archive_bytes")
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() == b"multipart/form-data":
        return await _receive_form(chunks, options.get(b"boundary", b""), folder)
    with (folder / "body").open("wb") as file:
        await _pour(chunks, file.write)
        return Upload([ReceivedFile(folder / "body", "")] if file.tell() else [])


async def _pour(chunks: AsyncIterable[bytes], write: Callable[[bytes], object]) -> None:
    async for chunk in chunks:
        await asyncio.to_thread(write, chunk)


async def _receive_form(chunks: AsyncIterable[bytes], boundary: bytes, folder: Path) -> Upload:
    with closing(_FormWriter(folder)) as writer:
        parser = FormParser(boundary, writer)
        await _pour(chunks, parser.write)
    parser.finish()
    return writer.upload


class _FormWriter:
    """Writes a form's files into `folder`, and keeps its other fields."""

    def __init__(self, folder: Path) -> None:
        self.upload = Upload()
        self._folder = folder
        self._parts = 0
        self._file: IO[bytes] | None = None
        self._name, self._text = "", b""

    def close(self) -> None:
        if self._file:
            self._file.close()

    def begin_part(self, name: str, filename: str | None) -> None:
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise LimitExceeded(f"The form has more than {_MOST_PARTS:,} parts. Pack the files as a zip.")
        self._name, self._text, self._file = name, b"", None
        if name in _FILE_FIELDS:
            path = self._folder / f"part-{self._parts}"
            self._file = path.open("wb")
            self.upload.files.append(ReceivedFile(path, filename or ""))
        elif filename is not None:
            raise InvalidOptions("A file goes in the form field `file`.", param=name)

    def write(self, data: memoryview) -> None:
        if self._file:
            self._file.write(data)
            return
        self._text += data
        if len(self._text) > _LONGEST_FIELD:
            raise LimitExceeded(
                "A form field is too long. A file goes in the field `file`.", param=self._name
            )

    def end_part(self) -> None:
        if self._file:
            self._file.close()
        else:
            self.upload.fields[self._name] = as_text(self._text)
