"""`/v1/chat/completions`."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from grouptalk.options import validate
from grouptalk.results import ModelInfo
from grouptalk_api.bodies import joined, json_request, parse_json_object
from grouptalk_api.captioning.openai.answers import FormatType, WithSchema, answer, count_words, template_for
from grouptalk_api.captioning.openai.messages import Message, last_image
from grouptalk_api.captioning.queue import InQueue
from grouptalk_api.captioning.schemas import EXAMPLE_IMAGE

router = APIRouter()

_EXAMPLE_MESSAGE: dict[str, Any] = {
    "role": "user",
    "content": [{"type": "image_url", "image_url": {"url": EXAMPLE_IMAGE}}],
}


class ResponseFormat(BaseModel):
    type: FormatType
    json_schema: WithSchema | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"messages": [_EXAMPLE_MESSAGE], "n": 2}]})

    messages: list[Message] = Field(description="The last image in them is captioned.")
    model: str | None = Field(None, description="A name of OpenAI's own means the default model.")
    n: int | None = Field(None, ge=1, description="At most this many choices, all different.")
    response_format: ResponseFormat | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None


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
    image = last_image(chat.messages, param="messages", part_type="image_url")
    wanted = chat.response_format or ResponseFormat(type="text")
    schema = wanted.json_schema.schema_ if wanted.json_schema else None
    template = template_for(wanted.type, schema, param="response_format")
    completion = _completion(*await answer(ticket, chat.model, image, template, chat.n))
    if not chat.stream:
        return completion
    # The captions are whole before the first byte goes out, so that a failure still gets its status.
    with_usage = bool(chat.stream_options and chat.stream_options.include_usage)
    events = [*map(json.dumps, _chunks(completion, with_usage)), "[DONE]"]
    return Response("".join(f"data: {event}\n\n" for event in events), media_type="text/event-stream")


def _completion(model: ModelInfo, texts: list[str]) -> ChatCompletion:
    words = count_words(texts)
    return ChatCompletion(
        model=model.name,
        system_fingerprint=model.digest,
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
