"""Finds the image in a conversation, in the shape of chat completions or of responses."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from grouptalk.errors import InvalidOptions
from grouptalk_api.captioning.uploads import SentImage


class ImageUrl(BaseModel):
    url: str = Field(description="A data URL. No other address is fetched.")


class ContentPart(BaseModel):
    image_url: ImageUrl | str | None = None


class Message(BaseModel):
    content: list[ContentPart | str] | str | None = None


def last_image(messages: Sequence[Message], *, param: str, part_type: str) -> SentImage:
    for message in reversed(messages):
        for part in reversed(message.content) if isinstance(message.content, list) else ():
            if isinstance(part, ContentPart) and (image := part.image_url):
                return SentImage(image if isinstance(image, str) else image.url)
    raise InvalidOptions(
        f"GroupTalk only captions images. Add a content part of type {part_type}, with a data URL.",
        code="missing_image",
        param=param,
    )
