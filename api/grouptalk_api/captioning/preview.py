"""`/preview`: a picture as any browser can show it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict

from grouptalk.images import decode_image
from grouptalk.images.thumbnail import thumbnail
from grouptalk.limits import Limits
from grouptalk_api.captioning.queue import InQueue
from grouptalk_api.captioning.schemas import image_request
from grouptalk_api.captioning.uploads import SentImage, Upload

router = APIRouter(tags=["Captions"])

_LONGER_SIDE = 1024
_JPEG = {"image/jpeg": {"schema": {"type": "string", "format": "binary"}}}
_ONE_AT_A_TIME = ThreadPoolExecutor(1, thread_name_prefix="preview")  # the other cores are for captions


class _NoOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")


@router.post(
    "/preview",
    summary="Draw an image as a small JPEG",
    response_class=Response,
    responses={200: {"content": _JPEG}},
    openapi_extra=image_request(_NoOptions, "image"),
)
async def preview(ticket: InQueue) -> Response:
    """Upright and in sRGB. `X-Image-Size` is the upright original's size, such as `4032x3024`."""
    upload = await Upload(ticket, "image", "file").read()
    upload.options(_NoOptions)
    async with ticket.hold():
        return await asyncio.wrap_future(_ONE_AT_A_TIME.submit(_draw, upload.images[0], ticket.queue.limits))


def _draw(image: SentImage, limits: Limits) -> Response:
    photo = decode_image(image(), size=_LONGER_SIDE, limits=limits)
    headers = {"X-Image-Size": f"{photo.width}x{photo.height}"}
    return Response(thumbnail(photo), media_type="image/jpeg", headers=headers)
