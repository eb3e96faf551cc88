"""Multipart forms, read as they arrive. Starlette's reader would spool each large part to a file first."""

from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Protocol

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from grouptalk.errors import InvalidInput


def as_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")  # what a Windows shell hands to curl


def broken_form(cause: str) -> InvalidInput:
    return InvalidInput(
        f"The multipart form {cause}. Let your HTTP library write both the form and its Content-Type.",
        code="invalid_body",
    )


class PartReceiver(Protocol):
    def begin_part(self, name: str, filename: str | None) -> None: ...

    def write(self, data: memoryview) -> None: ...

    def end_part(self) -> None: ...


class FormParser:
    """Takes a form's bytes in any pieces, and hands its parts to `receiver`."""

    def __init__(self, boundary: bytes, receiver: PartReceiver) -> None:
        self._receiver = receiver
        self._header = self._disposition = b""
        self._ended = False
        with _translating_errors():
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header_field,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_headers_finished,
                    "on_part_data": self._on_part_data,
                    "on_part_end": receiver.end_part,
                    "on_end": self._on_end,
                },
            )

    def write(self, chunk: bytes) -> None:
        with _translating_errors():
            self._parser.write(chunk)

    def finish(self) -> None:
        if not self._ended:
            raise broken_form("is empty or cut short")

    def _on_header_field(self, chunk: bytes, start: int, end: int) -> None:
        self._header += chunk[start:end]

    def _on_header_value(self, chunk: bytes, start: int, end: int) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition += chunk[start:end]

    def _on_header_end(self) -> None:
        self._header = b""

    def _on_headers_finished(self) -> None:
        _, options = parse_options_header(self._disposition)
        self._disposition = b""
        if b"name" not in options:
            raise broken_form("has a part without a name")
        filename = as_text(options[b"filename"]) if b"filename" in options else None
        self._receiver.begin_part(as_text(options[b"name"]), filename)

    def _on_part_data(self, chunk: bytes, start: int, end: int) -> None:
        self._receiver.write(memoryview(chunk)[start:end])

    def _on_end(self) -> None:
        self._ended = True


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except FormParserError as error:
        raise broken_form("is malformed") from error


@dataclass(frozen=True)
class Part:
    name: str
    filename: str | None
    data: bytes


class _InMemory:
    def __init__(self) -> None:
        self.finished: list[Part] = []

    def begin_part(self, name: str, filename: str | None) -> None:
        self._name, self._filename, self._data = name, filename, BytesIO()

    def write(self, data: memoryview) -> None:
        self._data.write(data)

    def end_part(self) -> None:
        self.finished.append(Part(self._name, self._filename, self._data.getvalue()))


async def read_parts(chunks: AsyncIterable[bytes], boundary: bytes) -> AsyncIterator[Part]:
    """Each part as soon as it is whole, so that the caller can refuse the rest."""
    parts = _InMemory()
    parser = FormParser(boundary, parts)
    async for chunk in chunks:
        parser.write(chunk)
        for part in parts.finished:
            yield part
        parts.finished.clear()
    parser.finish()
