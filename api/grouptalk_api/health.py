"""`/healthz`, `/readyz` and `/metrics`."""

from typing import Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from grouptalk.errors import NotFound, Unavailable
from grouptalk_api.access import require_key
from grouptalk_api.errors import ErrorBody
from grouptalk_api.metrics import Metrics

router = APIRouter(tags=["Operation"])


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
    metrics: Metrics = state.metrics
    jobs = await state.store_summary.job_counts()
    metrics.database_up.set(jobs is not None)
    metrics.jobs.clear()
    for status, count in (jobs or {}).items():
        metrics.jobs.labels(status).set(count)
    metrics.queue_photos.set(state.queue.photos)
    metrics.queue_bytes.set(state.queue.size)
    metrics.loaded_models.set(len(state.queue.models))
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
