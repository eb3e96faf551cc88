"""Streams an upload to disk, whether it is the raw body or the files of a multipart form."""

import asyncio
import os
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Any

from fastapi import Request
from python_multipart.multipart import File, parse_options_header

from grouptalk.errors import InvalidOptions
from grouptalk_api.bodies import stream_body
from grouptalk_api.forms import content_of, form_parts, form_text
from grouptalk_store.unpacking import SavedFile

_FILE_FIELDS = ("file", "files")
_MAX_FILES, _MAX_FIELDS, _MAX_FIELD_BYTES = 10_000, 100, 4096

_BINARY = {"type": "string", "format": "binary"}
ARCHIVE_BODIES: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "required": ["file"], "properties": {"file": _BINARY}}
    },
    "application/zip": {"schema": _BINARY},
    "application/x-tar": {"schema": _BINARY},
}


async def receive(request: Request, folder: Path) -> tuple[list[SavedFile], dict[str, str]]:
    """The files, written into `folder`, and the form's other fields."""
    chunks = stream_body(request, "max_archive_bytes")
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() == b"multipart/form-data":
        return await _save_form(chunks, options.get(b"boundary"), folder)
    with (folder / "body").open("wb") as body:
        async for chunk in chunks:
            await asyncio.to_thread(body.write, chunk)
        return [SavedFile(folder / "body")] if body.tell() else [], {}


async def _save_form(
    chunks: AsyncIterable[bytes], boundary: bytes | None, folder: Path
) -> tuple[list[SavedFile], dict[str, str]]:
    files: list[SavedFile] = []
    fields: dict[str, str] = {}
    config = {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False}
    config |= {"MAX_FIELDS": _MAX_FIELDS, "MAX_FIELD_SIZE": _MAX_FIELD_BYTES}
    async for name, part in form_parts(chunks, boundary, _MAX_FILES + _MAX_FIELDS, config):
        if not isinstance(part, File):
            fields[name] = form_text(part.value)
            continue
        path = folder / os.fsdecode(part.actual_file_name or f"part-{len(files)}")
        if part.in_memory:  # too small for the parser to have moved it to the disk
            await asyncio.to_thread(path.write_bytes, content_of(part))
        part.close()
        if name not in _FILE_FIELDS:
            raise InvalidOptions("A file goes in the form field `file`.", param=name)
        files.append(SavedFile(path, form_text(part.file_name)))
    return files, fields
