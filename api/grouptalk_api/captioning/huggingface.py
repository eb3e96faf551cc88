"""Hugging Face's image-to-text shape."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from grouptalk.options import CaptionOptions
from grouptalk_api.captioning.pipeline import Pipeline
from grouptalk_api.captioning.schemas import ModelChoice, image_request
from grouptalk_api.captioning.uploads import Upload

router = APIRouter(tags=["Other APIs"])


class GeneratedText(BaseModel):
    generated_text: str = Field(examples=["A dog runs along a beach."])


@router.post(
    "/huggingface",
    summary="Caption for Hugging Face clients",
    openapi_extra=image_request(ModelChoice, "inputs"),
)
async def image_to_text(request: Request) -> list[GeneratedText]:
    """The address to give `InferenceClient`. `parameters`, with any prompt in them, are ignored."""
    pipeline: Pipeline = request.app.state.pipeline
    with pipeline.queue.ticket(request) as ticket:
        upload = await Upload(ticket, "inputs", "image", "file").read()
        choice = upload.options(ModelChoice, ignore_unknown=True)
        async with pipeline.work(ticket, choice.model, or_default=True) as work:
            result = await work.caption(upload.images[0], CaptionOptions())
    return [GeneratedText(generated_text=caption.text) for caption in result.captions]
