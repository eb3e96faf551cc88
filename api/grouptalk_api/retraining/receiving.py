"""Streams an upload to disk, whether it is the raw body or the files of a multipart form."""

import asyncio
from collections.abc import AsyncIterable, Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from grouptalk.errors import InvalidOptions, LimitExceeded
from grouptalk_api.bodies import stream_body
from grouptalk_api.captioning.multipart import as_text, broken_form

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
        callbacks: Any = {name: getattr(writer, name) for name in dir(writer) if name.startswith("on_")}
        try:
            await _pour(chunks, MultipartParser(boundary, callbacks).write)
        except FormParserError as error:
            raise broken_form("is malformed") from error
    if not writer.ended:
        raise broken_form("is empty or cut short")
    return writer.upload


class _FormWriter:
    """Takes the parser's callbacks."""

    def __init__(self, folder: Path) -> None:
        self.upload = Upload()
        self.ended = False
        self._folder = folder
        self._parts = 0
        self._file: IO[bytes] | None = None
        self._name = ""
        self._header = self._text = self._disposition = b""

    def close(self) -> None:
        if self._file:
            self._file.close()

    def on_header_field(self, chunk: bytes, start: int, end: int) -> None:
        self._header += chunk[start:end]

    def on_header_value(self, chunk: bytes, start: int, end: int) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition += chunk[start:end]

    def on_header_end(self) -> None:
        self._header = b""

    def on_headers_finished(self) -> None:
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise LimitExceeded(f"The form has more than {_MOST_PARTS:,} parts. Pack the files as a zip.")
        _, options = parse_options_header(self._disposition)
        self._name = as_text(options.get(b"name", b""))
        if self._name in _FILE_FIELDS:
            path = self._folder / f"part-{self._parts}"
            self._file = path.open("wb")
            self.upload.files.append(ReceivedFile(path, as_text(options.get(b"filename", b""))))
        elif b"filename" in options:
            raise InvalidOptions("A file goes in the form field `file`.", param=self._name)

    def on_part_data(self, chunk: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(memoryview(chunk)[start:end])
            return
        self._text += chunk[start:end]
        if len(self._text) > _LONGEST_FIELD:
            raise LimitExceeded(
                "A form field is too long. A file goes in the field `file`.", param=self._name
            )

    def on_part_end(self) -> None:
        if self._file:
            self._file.close()
        else:
            self.upload.fields[self._name] = as_text(self._text)
        self._file, self._text, self._disposition = None, b"", b""

    def on_end(self) -> None:
        self.ended = True
