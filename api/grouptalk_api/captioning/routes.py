"""`/caption`, `/caption/batch` and `/rank`."""

from fastapi import APIRouter, Request

from grouptalk.errors import GroupTalkError
from grouptalk.limits import Limits
from grouptalk.results import CaptionResult, only
from grouptalk_api.captioning.queue import Queue
from grouptalk_api.captioning.schemas import (
    BatchRequest,
    BatchResults,
    CaptionedEntry,
    CaptionRequest,
    FailedEntry,
    RankRequest,
    Scores,
    image_request,
)
from grouptalk_api.captioning.uploads import Upload
from grouptalk_api.errors import ErrorDetail

router = APIRouter(tags=["Captions"])


@router.post("/caption", summary="Caption an image", openapi_extra=image_request(CaptionRequest, "image"))
async def caption(request: Request) -> CaptionResult:
    """Send the image as the form field `image` or `file`, as the body, or in JSON.

    Options go in the query, the form or the JSON. An unknown one is refused.
    """
    queue: Queue = request.app.state.queue
    with queue.ticket(request) as ticket:
        upload = await Upload(ticket, "image", "file").read()
        options = upload.options(CaptionRequest)
        async with ticket.join(options.model) as (lanes, call):
            return only(await lanes.caption(upload.images, options, call))


@router.post(
    "/caption/batch",
    summary="Caption several images",
    openapi_extra=image_request(BatchRequest, "images", raw=False),
)
async def caption_batch(request: Request) -> BatchResults:
    """Repeat the field `images`. Results keep their order, and a bad image fails only its own entry."""
    queue: Queue = request.app.state.queue
    with queue.ticket(request) as ticket:
        upload = await Upload(ticket, "images", batch=True).read()
        options = upload.options(BatchRequest)
        async with ticket.join(options.model, len(upload.images)) as (lanes, call):
            outcomes = await lanes.caption(upload.images, options, call, distinct=options.distinct)
    return BatchResults(
        results=[
            FailedEntry(index=index, name=image.name, error=ErrorDetail.of(outcome))
            if isinstance(outcome, GroupTalkError)
            else CaptionedEntry(index=index, name=image.name, **dict(outcome))
            for index, (image, outcome) in enumerate(zip(upload.images, outcomes, strict=True))
        ]
    )


@router.post(
    "/rank", summary="Score your own texts", openapi_extra=image_request(RankRequest, "image", raw=False)
)
async def rank(request: Request) -> Scores:
    """How well each of `texts` fits the image: finds wrong alt text and bad training captions."""
    queue: Queue = request.app.state.queue
    with queue.ticket(request) as ticket:
        upload = await Upload(ticket, "image", "file").read()
        options = upload.options(RankRequest)
        _check_texts(options.texts, queue.limits)
        async with ticket.join(options.model) as (lanes, call):
            return Scores(scores=await lanes.rank(upload.images[0], options.texts, call))


def _check_texts(texts: list[str], limits: Limits) -> None:
    if len(texts) > limits.max_rank_texts:
        raise limits.exceeded("max_rank_texts", f"There are {len(texts):,} texts", "Send them in parts")
    for index, text in enumerate(texts):
        if len(text) > limits.max_text_chars:
            raise limits.exceeded(
                "max_text_chars", f"Text {index} has {len(text):,} characters", "Shorten it"
            )
