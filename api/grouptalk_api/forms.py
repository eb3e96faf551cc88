"""Multipart forms, as a stream of parts."""

import asyncio
import threading
from collections.abc import AsyncIterable, AsyncIterator
from io import BytesIO
from typing import cast

from python_multipart import FormParser
from python_multipart.exceptions import FileError, FormParserError
from python_multipart.multipart import Field, File

from grouptalk.errors import InvalidInput, LimitExceeded

_FORM = "multipart/form-data"


def broken_form(cause: str) -> InvalidInput:
    return InvalidInput(
        f"The multipart form {cause}. Let your HTTP library write both the form and its Content-Type.",
        code="invalid_body",
    )


async def form_parts(
    chunks: AsyncIterable[bytes], boundary: bytes | None, max_parts: int, config: dict[str, object]
) -> AsyncIterator[tuple[str, Field | File]]:
    """Each whole part, with its field's name. `config` is python-multipart's.

    Starlette's layer over this parser would read broken UTF-8 as Latin-1, drop a last part that is cut
    short, and spool files to the system's temporary folder.
    """
    parts: list[Field | File] = []
    count, is_whole = 0, threading.Event()
    try:
        parser = FormParser(_FORM, parts.append, parts.append, is_whole.set, boundary, config=config)
        async for chunk in chunks:
            if "UPLOAD_DIR" in config:
                await asyncio.to_thread(parser.write, chunk)
            else:
                parser.write(chunk)
            if (count := count + len(parts)) > max_parts:
                raise LimitExceeded(
                    f"The form has more than {max_parts:,} parts. Send fewer, or a zip of a dataset."
                )
            while parts:
                yield form_text(parts[0].field_name), parts.pop(0)
    except FileError as error:  # the disk's fault, and not the form's
        raise error.__context__ or error from None
    except FormParserError as error:  # one error for a broken form and for a limit, so only its words tell
        if str(error).startswith(("Too many fields", "Field exceeded")):
            raise LimitExceeded(f"The form is too large. {error} Send each file with a file name.") from error
        raise broken_form("is malformed") from error
    if not is_whole.is_set():
        raise broken_form("is empty or cut short")


def form_text(value: bytes | None) -> str:
    try:
        return (value or b"").decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise broken_form("has a name or a field that is not UTF-8") from error


def content_of(part: Field | File) -> bytes:
    """Of a part that is in memory."""
    return cast(BytesIO, part.file_object).getvalue() if isinstance(part, File) else part.value or b""
