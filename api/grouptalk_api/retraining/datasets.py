"""The routes under /datasets."""

import asyncio
import time
from pathlib import Path, PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from grouptalk.datasets.problems import storable
from grouptalk.datasets.shards import ARCHIVE_SUFFIX
from grouptalk.errors import InvalidInput
from grouptalk.limits import Limits
from grouptalk.options import validate
from grouptalk_api.access import require_admin
from grouptalk_api.bodies import JSON_START, inline_schema, parse_json_object
from grouptalk_api.retraining.receiving import ARCHIVE_BODIES, receive
from grouptalk_api.retraining.service import Cursor, Limit, Retraining, Service, ask
from grouptalk_store.parts import Part
from grouptalk_store.records import MAX_DATASET_NAME_CHARS, DatasetInfo, Page
from grouptalk_store.rows import new_id
from grouptalk_store.threads import in_own_thread
from grouptalk_store.thumbnails import dataset_thumbnail
from grouptalk_store.unpacking import SavedFile, copy_folder, unpack_files

router = APIRouter(prefix="/datasets", tags=["Datasets"], dependencies=[Depends(require_admin)])

_NAME = "What lists call the dataset. By default, the name of its archive or folder."
_WHICH_COLUMN = "The column that holds the captions, where several could."
_SUBJECTS = "Each folder is a name and holds pictures of it. Captions are not needed."


class UploadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    folder: str | None = Field(None, min_length=1, description="A folder below `GROUPTALK_IMPORT_DIR`.")
    name: str | None = Field(
        None, max_length=MAX_DATASET_NAME_CHARS, pattern=r"^[^\x00]*$", description=_NAME
    )
    caption_column: str | None = Field(None, max_length=200, pattern=r"^[^\x00]*$", description=_WHICH_COLUMN)
    subjects: bool | None = Field(None, description=_SUBJECTS)


_BODIES = {
    "requestBody": {
        "content": ARCHIVE_BODIES | {"application/json": {"schema": inline_schema(UploadOptions)}}
    }
}

Name = Annotated[str | None, Query(description=_NAME)]
CaptionColumn = Annotated[str | None, Query(description=_WHICH_COLUMN)]
Subjects = Annotated[bool | None, Query(description=_SUBJECTS)]
Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the check before answering.")]


@router.post("", status_code=201, openapi_extra=_BODIES)
async def create_dataset(
    request: Request,
    service: Service,
    name: Name = None,
    caption_column: CaptionColumn = None,
    subjects: Subjects = None,
    wait: Wait = 20,
) -> DatasetInfo:
    """Upload a zip or tar of pictures and captions, or name a folder on the server.

    A large one answers as `checking`, and becomes `ready` or `invalid`. An invalid one can be mended with
    more files.
    """
    query = {"name": name, "caption_column": caption_column, "subjects": subjects}
    return await _checked(service, await _add_part(request, service, None, query), wait)


@router.post("/{id}/files", openapi_extra=_BODIES)
async def add_files(
    id: str,
    request: Request,
    service: Service,
    name: Name = None,
    caption_column: CaptionColumn = None,
    subjects: Subjects = None,
    wait: Wait = 20,
) -> DatasetInfo:
    """Add files, or replace those of the same path: an archive, or single files in a form.

    With no file, only the options that are given change. Jobs submitted before see no change.
    """
    await ask(service.store.datasets.get, id)  # so that a wrong id costs no upload
    query = {"name": name, "caption_column": caption_column, "subjects": subjects}
    return await _checked(service, await _add_part(request, service, id, query), wait)


@router.get("")
async def list_datasets(service: Service, cursor: Cursor = None, limit: Limit = 100) -> Page[DatasetInfo]:
    """Newest first."""
    return await ask(service.store.datasets.page, cursor, limit)


@router.get("/{id}")
async def get_dataset(id: str, service: Service) -> DatasetInfo:
    """What was read, and what was skipped and why."""
    return await ask(service.store.datasets.get, id)


@router.get(
    "/{id}/thumbnail",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {"schema": {"type": "string", "format": "binary"}}}}},
)
async def get_thumbnail(id: str, request: Request, service: Service) -> Response:
    """One of its pictures, as a small JPEG."""
    parts = await ask(service.store.datasets.folders, id)
    jpeg = await in_own_thread(dataset_thumbnail, parts, request.app.state.limits)
    return Response(jpeg, media_type="image/jpeg")


@router.delete("/{id}", status_code=204)
async def delete_dataset(id: str, service: Service) -> None:
    """Remove it with its files, unless a queued or running job uses it. Models trained on it stay."""
    await ask(service.store.datasets.get, id)
    await in_own_thread(service.store.datasets.delete, id)


async def _add_part(
    request: Request, service: Retraining, dataset_id: str | None, query: dict[str, str | bool | None]
) -> DatasetInfo:
    store, limits = service.store, request.app.state.limits
    async with service.scratch() as scratch:
        sent, fields = await receive(request, scratch)
        if body := _json_body(sent, limits):
            sent, fields = [], fields | parse_json_object(body, limits)
        options = validate(query | fields, UploadOptions)
        sources = bool(sent) + bool(options.folder)
        changes = options.name or options.caption_column or options.subjects is not None
        if sources > 1 or not (sources or (dataset_id and changes)):
            raise InvalidInput(
                'Send a zip or tar, as the body or in the form field `file`, or else {"folder": "..."}.',
                code="invalid_body",
            )
        files: Path = scratch / "unpacked"
        files.mkdir()
        if options.folder:
            root, home = store.retraining.import_dir, store.home.root
            skipped = await in_own_thread(copy_folder, options.folder, root, home, files, limits)
        else:
            loose = dataset_id is not None or len(sent) > 1
            skipped = await in_own_thread(unpack_files, sent, files, limits, loose=loose)
        name = options.name or (None if dataset_id else _name_of(sent, options.folder))
        part = Part(
            folder=new_id(),
            name=name,
            skipped=skipped.listed,
            skipped_count=skipped.count,
            subjects=options.subjects,
        )
        dataset = await ask(store.datasets.add_part, dataset_id, files, part, options.caption_column)
    service.check_due.set()
    return dataset


def _name_of(sent: list[SavedFile], folder: str | None) -> str | None:
    source = folder or (sent[0].name if len(sent) == 1 else "")
    name = ARCHIVE_SUFFIX.sub("", PureWindowsPath(source).name)  # which splits at either kind of slash
    return storable(name)[:MAX_DATASET_NAME_CHARS] or None


def _json_body(sent: list[SavedFile], limits: Limits) -> bytes | None:
    """The bytes decide whether a raw body is JSON: `curl -d` calls it a form, and some call a zip JSON."""
    if len(sent) != 1 or sent[0].name or sent[0].path.stat().st_size > limits.max_fields_bytes:
        return None
    body = sent[0].path.read_bytes()
    is_tar = body[257:262] == b"ustar"  # which starts with a file's name, whatever that is
    return body if JSON_START.match(body) and not is_tar else None


async def _checked(service: Retraining, dataset: DatasetInfo, wait: float) -> DatasetInfo:
    deadline = time.monotonic() + wait
    while dataset.status == "checking" and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        dataset = await ask(service.store.datasets.get, dataset.id)
    return dataset
