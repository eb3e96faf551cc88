"""Hugging Face's image-to-text shape."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from grouptalk.options import CaptionOptions
from grouptalk.results import only
from grouptalk_api.captioning.plain_text import plain_texts
from grouptalk_api.captioning.queue import InQueue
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
async def image_to_text(ticket: InQueue) -> list[GeneratedText]:
    """The address to give `InferenceClient`. `parameters`, with any prompt in them, are ignored."""
    upload = await Upload(ticket, "inputs", "image", "file").read()
    choice = upload.options(ModelChoice, ignore_unknown=True)
    async with ticket.join(choice.model, or_default=True) as (lanes, call):
        result = only(await lanes.caption(upload.images, CaptionOptions(), call))
    return [GeneratedText(generated_text=text) for text in plain_texts(result)]
