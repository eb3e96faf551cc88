"""Multipart forms, parsed in memory. Starlette's reader would spool a large photo to disk."""

from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field
from io import BytesIO

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from grouptalk.errors import InvalidInput


@dataclass(frozen=True)
class Part:
    name: str
    filename: str | None
    data: bytes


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


@dataclass
class _Collector:
    """Turns the parser's callbacks into whole parts."""

    finished: list[Part] = field(default_factory=list)
    ended: bool = False
    header: bytes = b""
    value: bytes = b""
    disposition: bytes = b""
    data: BytesIO = field(default_factory=BytesIO)

    def on_header_field(self, chunk: bytes, start: int, end: int) -> None:
        self.header += chunk[start:end]

    def on_header_value(self, chunk: bytes, start: int, end: int) -> None:
        self.value += chunk[start:end]

    def on_header_end(self) -> None:
        if self.header.lower() == b"content-disposition":
            self.disposition = self.value
        self.header = self.value = b""

    def on_part_data(self, chunk: bytes, start: int, end: int) -> None:
        self.data.write(memoryview(chunk)[start:end])

    def on_part_end(self) -> None:
        _, options = parse_options_header(self.disposition)
        if b"name" not in options:
            raise broken_form("has a part without a name")
        filename = as_text(options[b"filename"]) if b"filename" in options else None
        self.finished.append(Part(as_text(options[b"name"]), filename, self.data.getvalue()))
        self.disposition, self.data = b"", BytesIO()

    def on_end(self) -> None:
        self.ended = True


async def read_parts(chunks: AsyncIterable[bytes], boundary: bytes) -> AsyncIterator[Part]:
    """Each part as soon as it is whole, so that the caller can refuse the rest."""
    collector = _Collector()
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": collector.on_header_field,
                "on_header_value": collector.on_header_value,
                "on_header_end": collector.on_header_end,
                "on_part_data": collector.on_part_data,
                "on_part_end": collector.on_part_end,
                "on_end": collector.on_end,
            },
        )
        async for chunk in chunks:
            parser.write(chunk)
            for part in collector.finished:
                yield part
            collector.finished.clear()
    except FormParserError as error:
        raise broken_form("is malformed") from error
    if not collector.ended:
        raise broken_form("is empty or cut short")
