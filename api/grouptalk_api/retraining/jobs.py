"""The routes under /jobs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import HTMLResponse
from sse_starlette import EventSourceResponse

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import ResolvedModel, check_model_name
from grouptalk.datasets import check_trainable
from grouptalk.errors import InvalidBundle, InvalidDataset, NotFound, Unavailable
from grouptalk.subjects import check_can_recognise
from grouptalk_api.access import require_admin
from grouptalk_api.bodies import inline_schema, json_request, read_json
from grouptalk_api.retraining import report
from grouptalk_api.retraining.service import Cursor, Limit, Retraining, Service, ask
from grouptalk_store.records import IllustratedSample, Job, JobEvent, JobRequest, Page

router = APIRouter(prefix="/jobs", tags=["Jobs"], dependencies=[Depends(require_admin)])

_POLL_SECONDS = 0.4
_EVENT_DATA = {
    "type": "string",
    "contentMediaType": "application/json",
    "contentSchema": inline_schema(JobEvent),
}
_EVENT = {"type": "object", "properties": {"id": {"type": "string"}, "data": _EVENT_DATA}}

IdempotencyKey = Annotated[
    str | None, Header(max_length=500, description="The same request with the same key gives the same job.")
]
LastEventId = Annotated[int, Header(ge=0, lt=2**31 - 1, description="Go on after this event.")]


@router.post("", status_code=202, openapi_extra=json_request(JobRequest))
async def submit_job(request: Request, service: Service, idempotency_key: IdempotencyKey = None) -> Job:
    """Train a model on a dataset, as the dataset is now."""
    return await ask(_submit, service, await read_json(request, JobRequest), idempotency_key)


@router.get("")
async def list_jobs(service: Service, cursor: Cursor = None, limit: Limit = 100) -> Page[Job]:
    """Newest first."""
    return await ask(service.store.jobs.page, cursor, limit)


@router.get("/{id}")
async def get_job(id: str, service: Service) -> Job:
    """Its state. A queued job says in `waiting` why it has not started."""
    return await ask(service.store.jobs.get, id)


@router.get(
    "/{id}/events",
    response_class=Response,
    responses={
        200: {
            "description": "Each event has a number as its `id`, and this JSON as its `data`.",
            "content": {"text/event-stream": {"schema": _EVENT}},
        },
        204: {"description": "The job is over, and `Last-Event-ID` names its last event."},
    },
)
async def job_events(id: str, request: Request, service: Service, last_event_id: LastEventId = 0) -> Response:
    """Server-sent events, from the job's first to the one with its final status."""
    events, over = await ask(service.store.jobs.events, id, last_event_id)
    if over and not events:
        return Response(status_code=204)  # the one answer after which a browser stops reconnecting
    return EventSourceResponse(
        _stream(service, id, last_event_id),
        sep="\n",
        send_timeout=request.app.state.limits.client_timeout_seconds,
    )


@router.post("/{id}/cancel")
async def cancel_job(id: str, service: Service) -> Job:
    """Stop a queued or running job. It makes no version."""
    return await ask(service.store.jobs.cancel, id)


@router.get("/{id}/samples")
async def job_samples(id: str, service: Service) -> list[IllustratedSample]:
    """The report's pictures, with their captions before and after. Empty until the job has succeeded."""
    return await ask(service.store.jobs.samples, id)


@router.get("/{id}/report", response_class=HTMLResponse)
async def job_report(id: str, service: Service) -> HTMLResponse:
    """One page that needs no other file: the verdict, warnings, scores, curves and sample captions."""
    return HTMLResponse(await ask(report.render, service.store, id), headers=report.HEADERS)


@router.delete("/{id}", status_code=204)
async def delete_job(id: str, service: Service) -> None:
    """Remove a finished job with its events and report. The version that it made stays."""
    await ask(service.store.jobs.delete, id)


def _submit(service: Retraining, wanted: JobRequest, key: str | None) -> Job:
    store = service.store
    if earlier := store.jobs.submitted_before(wanted, key):
        return earlier
    check_model_name(wanted.name)
    dataset = store.datasets.get(wanted.dataset)
    base = _base_model(service, wanted)
    encoder = _encoder_of(base) if base else None
    wanted.encoder_for(encoder)
    if dataset.error:
        raise InvalidDataset(f"The dataset is invalid. {dataset.error.message}", param="dataset")
    if dataset.subjects:
        check_can_recognise(encoder)
    elif dataset.status == "ready":
        check_trainable(dataset.images, from_scratch=base is None)
    if obstacle := dataset.cannot_train:
        raise InvalidDataset(obstacle.message, code=obstacle.code, param="dataset")
    job = store.jobs.submit(wanted, f"{base.name}:{base.version}" if base else None, key)
    if dataset.status == "ready":  # else an idle worker finds the job once the check is over
        service.announce(job.id)
    return job


def _base_model(service: Retraining, wanted: JobRequest) -> ResolvedModel | None:
    if wanted.base_model is None and "base_model" in wanted.model_fields_set:
        return None
    try:
        return service.catalog.resolve_base(wanted.base_model, wanted, wanted.name)
    except NotFound as error:
        raise NotFound(error.message, code=error.code, param="base_model") from error
    except InvalidBundle as error:
        raise InvalidBundle(f"The base model is damaged. {error.message}", param="base_model") from error


def _encoder_of(base: ResolvedModel) -> str:
    try:
        return Bundle.open(base.path, base.digest).manifest.encoder.name
    except InvalidBundle as error:
        raise InvalidBundle(
            f"Model {base.name}:{base.version} cannot be a base. {error.message}", param="base_model"
        ) from error


async def _stream(service: Retraining, job_id: str, after: int) -> AsyncIterator[dict[str, str]]:
    with suppress(NotFound):  # deleted meanwhile
        while True:
            with suppress(Unavailable):  # the job outlives the database's absence, and so does its stream
                events, over = await ask(service.store.jobs.events, job_id, after)
                for after, event in events.items():
                    yield {"id": str(after), "data": event.model_dump_json()}
                if over:
                    return
            await asyncio.sleep(_POLL_SECONDS)
