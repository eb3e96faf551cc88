"""`/caption`, `/caption/batch` and `/rank`."""

from fastapi import APIRouter

from grouptalk.errors import GroupTalkError
from grouptalk.results import CaptionResult, only
from grouptalk_api.captioning.queue import InQueue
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
async def caption(ticket: InQueue) -> CaptionResult:
    """Send the image as the form field `image` or `file`, as the body, or in JSON.

    Options go in the query, the form or the JSON. An unknown one is refused.
    """
    upload = await Upload(ticket, "image", "file").read()
    options = upload.options(CaptionRequest)
    async with ticket.join(options.model) as (lanes, call):
        return only(await lanes.caption(upload.images, options, call))


@router.post(
    "/caption/batch",
    summary="Caption several images",
    openapi_extra=image_request(BatchRequest, "images", raw=False),
)
async def caption_batch(ticket: InQueue) -> BatchResults:
    """Repeat the field `images`. Results keep their order, and a bad image fails only its own entry."""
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
async def rank(ticket: InQueue) -> Scores:
    """How well each of `texts` fits the image: finds wrong alt text and bad training captions."""
    upload = await Upload(ticket, "image", "file").read()
    options, limits = upload.options(RankRequest), ticket.queue.limits
    texts = options.texts
    limits.check("max_rank_texts", len(texts), f"There are {len(texts):,} texts", "Send them in parts")
    for index, text in enumerate(texts):
        limits.check("max_text_chars", len(text), f"Text {index} has {len(text):,} characters", "Shorten it")
    async with ticket.join(options.model) as (lanes, call):
        return Scores(scores=await lanes.rank(upload.images[0], texts, call))
