"""`/healthz`, `/readyz` and `/metrics`."""

from typing import Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Gauge, generate_latest
from pydantic import BaseModel

from grouptalk.errors import NotFound, Unavailable
from grouptalk_api.access import require_key
from grouptalk_api.errors import ErrorBody

router = APIRouter(tags=["Operation"])


_QUEUE_PHOTOS = Gauge("grouptalk_queue_photos", "Photos waiting or in work.")
_QUEUE_BYTES = Gauge("grouptalk_queue_bytes", "Bytes of uploads in memory.")
_LOADED_MODELS = Gauge("grouptalk_loaded_models", "Model versions in memory.")
_JOBS = Gauge("grouptalk_jobs", "Training jobs.", ["status"])
_DATABASE_UP = Gauge("grouptalk_database_up", "1 if the database answers.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", summary="Is the process alive?")
async def healthz() -> Health:
    return Health()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", summary="Does the default model answer?", responses={503: {"model": ErrorBody}})
async def readyz(request: Request) -> Health:
    """503 until it does, with the reason. A full queue or a lost database leaves a gateway ready."""
    try:
        await request.app.state.queue.models.get(None, wait=False)
    except NotFound as error:
        raise Unavailable(f"{error.message} Check GROUPTALK_DEFAULT_MODEL.", code=error.code) from error
    return Health()


@router.get(
    "/metrics",
    summary="Prometheus metrics",
    response_class=PlainTextResponse,
    dependencies=[Depends(require_key)],
)
async def metrics(request: Request) -> Response:
    state = request.app.state
    jobs = await state.job_counts.answer()
    _DATABASE_UP.set(jobs is not None)
    _JOBS.clear()
    for status, count in (jobs or {}).items():
        _JOBS.labels(status).set(count)
    _QUEUE_PHOTOS.set(state.queue.photos)
    _QUEUE_BYTES.set(state.queue.size)
    _LOADED_MODELS.set(len(state.queue.models))
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
