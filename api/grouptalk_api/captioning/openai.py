"""OpenAI's chat shape. The image is captioned; the prompt and the sampling options are ignored."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from grouptalk.errors import InvalidOptions
from grouptalk.options import CaptionOptions, validate
from grouptalk.results import CaptionResult, only
from grouptalk_api.bodies import joined, json_request, parse_json_object
from grouptalk_api.captioning.plain_text import plain_texts
from grouptalk_api.captioning.queue import InQueue
from grouptalk_api.captioning.schemas import EXAMPLE_IMAGE
from grouptalk_api.captioning.uploads import SentImage
from grouptalk_store.threads import in_own_thread

router = APIRouter(prefix="/v1", tags=["Other APIs"])

_EXAMPLE_MESSAGE: dict[str, Any] = {
    "role": "user",
    "content": [{"type": "image_url", "image_url": {"url": EXAMPLE_IMAGE}}],
}


class ImageUrl(BaseModel):
    url: str = Field(description="A data URL. No other address is fetched.")


class ContentPart(BaseModel):
    image_url: ImageUrl | str | None = None


class Message(BaseModel):
    content: list[ContentPart | str] | str | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"messages": [_EXAMPLE_MESSAGE], "n": 2}]})

    messages: list[Message] = Field(description="The last image in them is captioned.")
    model: str | None = Field(None, description="A name of OpenAI's own means the default model.")
    n: int | None = Field(None, ge=1, description="At most this many choices, all different.")
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    def last_image(self) -> SentImage:
        for message in reversed(self.messages):
            for part in reversed(message.content) if isinstance(message.content, list) else ():
                if isinstance(part, ContentPart) and (image := part.image_url):
                    return SentImage(image if isinstance(image, str) else image.url)
        raise InvalidOptions(
            "GroupTalk only captions images. Add a content part of type image_url, with a data URL.",
            code="missing_image",
            param="messages",
        )


class Reply(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str = Field(examples=["A dog runs along a beach."])


class Choice(BaseModel):
    index: int
    message: Reply
    logprobs: None = None
    finish_reason: Literal["stop"] = "stop"


class Usage(BaseModel):
    """Words stand in for tokens."""

    prompt_tokens: int = 0
    completion_tokens: int
    total_tokens: int


class ChatCompletion(BaseModel):
    id: str = Field(default_factory=lambda: f"chatcmpl-{secrets.token_hex(12)}")
    object: Literal["chat.completion"] = "chat.completion"
    created: int = Field(default_factory=lambda: int(time.time()))
    model: str = Field(description="The model that answered.", examples=["general"])
    system_fingerprint: str = Field(description="The model's digest.")
    choices: list[Choice]
    usage: Usage


class ListedModel(BaseModel):
    id: str = Field(examples=["general"])
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "grouptalk"


class ListedModels(BaseModel):
    object: Literal["list"] = "list"
    data: list[ListedModel]


@router.post(
    "/chat/completions",
    summary="Caption for OpenAI clients",
    response_model=ChatCompletion,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=json_request(ChatRequest),
)
async def chat_completions(ticket: InQueue) -> ChatCompletion | Response:
    """Captions the last image in `messages`. Prompts and sampling options are ignored."""
    chat = validate(parse_json_object(await joined(ticket.body()), ticket.queue.limits), ChatRequest)
    image = chat.last_image()
    async with ticket.join(chat.model, or_default=True) as (lanes, call):
        completion = _completion(only(await lanes.caption([image], CaptionOptions(n=chat.n), call)))
    if not chat.stream:
        return completion
    # The captions are whole before the first byte goes out, so that a failure still gets its status.
    with_usage = bool(chat.stream_options and chat.stream_options.include_usage)
    events = [*map(json.dumps, _chunks(completion, with_usage)), "[DONE]"]
    return Response("".join(f"data: {event}\n\n" for event in events), media_type="text/event-stream")


def _completion(result: CaptionResult) -> ChatCompletion:
    texts = plain_texts(result)
    words = sum(len(text.split()) for text in texts)
    return ChatCompletion(
        model=result.model.name,
        system_fingerprint=result.model.digest,
        choices=[Choice(index=index, message=Reply(content=text)) for index, text in enumerate(texts)],
        usage=Usage(completion_tokens=words, total_tokens=words),
    )


def _chunks(completion: ChatCompletion, with_usage: bool) -> Iterator[dict[str, Any]]:
    head = completion.model_dump(exclude={"choices", "usage"}) | {"object": "chat.completion.chunk"}
    for choice in completion.choices:
        for delta, reason in ((choice.message.model_dump(), None), ({}, choice.finish_reason)):
            yield head | {"choices": [{"index": choice.index, "delta": delta, "finish_reason": reason}]}
    if with_usage:
        yield head | {"choices": [], "usage": completion.usage.model_dump()}


@router.get("/models", summary="List models for OpenAI clients")
async def list_models(request: Request) -> ListedModels:
    state = request.app.state
    names = await state.model_names.answer() or await in_own_thread(state.store.models.saved_names)
    return ListedModels(data=[ListedModel(id=name) for name in names])
