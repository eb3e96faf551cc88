"""Multipart forms: photos are kept in memory, and datasets go straight to the data folder."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import dataclass
from pathlib import Path

from python_multipart import FormParser
from python_multipart.exceptions import FileError, FormParserError
from python_multipart.multipart import Field, File
from starlette.datastructures import FormData, Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from grouptalk.errors import InvalidInput, LimitExceeded

_MAX_FILES = 10_000
_MAX_FIELDS, _MAX_FIELD_BYTES = 100, 4096  # beside a dataset


def broken_form(cause: str) -> InvalidInput:
    return InvalidInput(
        f"The multipart form {cause}. Let your HTTP library write both the form and its Content-Type.",
        code="invalid_body",
    )


def _refusal(reason: str) -> InvalidInput | LimitExceeded:
    """Both parsers have one error for a broken form and for a limit, so only its words tell."""
    if reason.startswith("Too many") or "exceeded maximum size" in reason:
        return LimitExceeded(f"The form is too large. {reason} Send each file with a file name.")
    return broken_form("is malformed")


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # never moves a file to disk
    is_whole = False

    def on_end(self) -> None:
        self.is_whole = True


async def read_form(
    headers: Headers, chunks: AsyncGenerator[bytes], *, max_parts: int, max_bytes: int
) -> FormData:
    parser = _InMemoryParser(
        headers, chunks, max_files=max_parts, max_fields=max_parts, max_part_size=max_bytes
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise _refusal(error.message) from error
    if not parser.is_whole:  # Starlette would drop the last part without a word
        raise broken_form("is empty or cut short")
    return form


@dataclass(frozen=True)
class SavedFile:
    path: Path
    name: str = ""  # as the client gave it, and not to be trusted; empty for a raw body
    field: str = "file"


async def save_form(
    chunks: AsyncIterable[bytes], boundary: bytes | None, folder: Path
) -> tuple[list[SavedFile], dict[str, str]]:
    """Its files, written into `folder`, and its other fields.

    This is the parser beneath Starlette's, which could only spool to the system's temporary folder.
    """
    files: list[SavedFile] = []
    fields: dict[str, str] = {}
    is_whole = threading.Event()

    def on_field(field: Field) -> None:
        fields[(field.field_name or b"").decode()] = (field.value or b"").decode()

    def on_file(file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        path = Path(os.fsdecode(file.actual_file_name or b""))
        files.append(SavedFile(path, (file.file_name or b"").decode(), (file.field_name or b"").decode()))
        if len(files) > _MAX_FILES:
            raise LimitExceeded(f"The form has more than {_MAX_FILES:,} files. Pack them as a zip.")

    config = {
        "UPLOAD_DIR": str(folder),
        "UPLOAD_DELETE_TMP": False,
        "MAX_FIELDS": _MAX_FIELDS,
        "MAX_FIELD_SIZE": _MAX_FIELD_BYTES,
    }
    try:
        parser = FormParser("multipart/form-data", on_field, on_file, is_whole.set, boundary, config=config)
        async for chunk in chunks:
            await asyncio.to_thread(parser.write, chunk)
    except FileError as error:  # the disk's fault, and not the form's
        raise error.__context__ or error from None
    except FormParserError as error:
        raise _refusal(str(error)) from error
    except UnicodeDecodeError as error:
        raise broken_form("has a name or a field that is not UTF-8") from error
    if not is_whole.is_set():
        raise broken_form("is empty or cut short")
    return files, fields
