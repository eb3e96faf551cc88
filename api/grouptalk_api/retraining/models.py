"""The routes under /models."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import check_model_name
from grouptalk.errors import InvalidInput
from grouptalk.limits import MIB
from grouptalk.options import validate
from grouptalk_api.access import require_admin, require_key
from grouptalk_api.bodies import json_request, read_json
from grouptalk_api.retraining.receiving import ARCHIVE_BODIES, receive
from grouptalk_api.retraining.service import Cursor, Limit, Service, ask
from grouptalk_store import Store
from grouptalk_store.records import Model, ModelVersion, Page
from grouptalk_store.threads import in_own_thread
from grouptalk_store.transfer import pack_bundle, unpack_bundle

router = APIRouter(prefix="/models", tags=["Models"])

_ANY_KEY, _ADMIN = [Depends(require_key)], [Depends(require_admin)]


class Promotion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1, examples=[2])


class ImportOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    promote: bool


@router.get("", dependencies=_ANY_KEY)
async def list_models(service: Service, cursor: Cursor = None, limit: Limit = 100) -> Page[Model]:
    """The shipped models, then the trained ones by name."""
    return await ask(service.store.models.page, cursor, limit)


@router.get("/{name}", dependencies=_ANY_KEY)
async def get_model(name: str, service: Service) -> Model:
    """Its versions with their scores and describers, and which one is live."""
    return await ask(service.store.models.get, name)


@router.post("/{name}/promote", dependencies=_ADMIN, openapi_extra=json_request(Promotion))
async def promote_version(name: str, request: Request, service: Service) -> Model:
    """Make a version live on every gateway. An older one rolls the model back."""
    return await ask(service.store.models.promote, name, (await read_json(request, Promotion)).version)


@router.get(
    "/{name}/versions/{version}/download",
    dependencies=_ADMIN,
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": ARCHIVE_BODIES["application/zip"]}}},
)
async def download_version(name: str, version: int, service: Service) -> StreamingResponse:
    """The bundle as a zip, which another server can import."""
    bundle = await ask(service.store.models.bundle, name, version)
    archive = await in_own_thread(_pack, service.store, bundle)
    headers = {
        "Content-Disposition": f'attachment; filename="{name}-{version}.zip"',
        "Content-Length": str(archive.tell()),
    }
    return StreamingResponse(_chunks(archive), media_type="application/zip", headers=headers)


@router.post(
    "/{name}/versions",
    status_code=201,
    dependencies=_ADMIN,
    openapi_extra={"requestBody": {"required": True, "content": ARCHIVE_BODIES}},
)
async def import_version(
    name: str,
    request: Request,
    service: Service,
    promote: Annotated[bool, Query(description="Make it live. A name's first version always is.")] = False,
) -> ModelVersion:
    """Import a downloaded bundle as the name's next version, once it is verified and loads."""
    check_model_name(name)
    async with service.scratch() as scratch:
        files, fields = await receive(request, scratch)
        promote = validate({"promote": promote} | fields, ImportOptions).promote
        if len(files) != 1:
            raise InvalidInput(
                "Send one bundle's archive, as the body or in the form field `file`.", code="invalid_body"
            )
        store, limits = service.store, request.app.state.limits
        folder = await in_own_thread(unpack_bundle, files[0].path, scratch / "bundle", store.settings, limits)
        return await in_own_thread(store.models.publish, name, folder, promote=promote)


@router.delete("/{name}/versions/{version}", status_code=204, dependencies=_ADMIN)
async def delete_version(name: str, version: int, service: Service) -> None:
    """Remove a version that is not live. Its number is never used again."""
    await ask(service.store.models.delete, name, version)


@router.delete("/{name}", status_code=204, dependencies=_ADMIN)
async def delete_model(name: str, service: Service) -> None:
    """Remove a trained model with all its versions, the live one too."""
    await ask(service.store.models.delete, name)


def _pack(store: Store, bundle: Bundle) -> IO[bytes]:
    """The file has no name left on return, so it is gone when closed, however the download ends."""
    with store.home.scratch() as scratch:
        file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        pack_bundle(bundle, file)
        return file


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, MIB), b"")
