"""Streams an upload to disk, whether it is the raw body or the files of a multipart form."""

import asyncio
from pathlib import Path
from typing import Any

from fastapi import Request
from python_multipart.multipart import parse_options_header

from grouptalk.errors import InvalidOptions
from grouptalk_api.bodies import stream_body
from grouptalk_api.forms import SavedFile, save_form

_FILE_FIELDS = ("file", "files")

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
        files, fields = await save_form(chunks, options.get(b"boundary"), folder)
        if stray := next((file for file in files if file.field not in _FILE_FIELDS), None):
            raise InvalidOptions("A file goes in the form field `file`.", param=stray.field)
        return files, fields
    with (folder / "body").open("wb") as body:
        async for chunk in chunks:
            await asyncio.to_thread(body.write, chunk)
        return [SavedFile(folder / "body")] if body.tell() else [], {}
