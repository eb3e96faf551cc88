"""`/v1/responses`."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from grouptalk.options import validate
from grouptalk_api.bodies import joined, json_request, parse_json_object
from grouptalk_api.captioning.openai.answers import FormatType, WithSchema, answer, count_words, template_for
from grouptalk_api.captioning.openai.messages import Message, last_image
from grouptalk_api.captioning.queue import InQueue
from grouptalk_api.captioning.schemas import EXAMPLE_IMAGE

router = APIRouter()

_EXAMPLE_MESSAGE: dict[str, Any] = {
    "role": "user",
    "content": [{"type": "input_image", "image_url": EXAMPLE_IMAGE}],
}


class TextFormat(WithSchema):
    type: FormatType


class TextOptions(BaseModel):
    format: TextFormat | None = None


class ResponseRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"input": [_EXAMPLE_MESSAGE]}]})

    input: list[Message] | str = Field(description="The last image in it is captioned.")
    model: str | None = Field(None, description="A name of OpenAI's own means the default model.")
    text: TextOptions | None = None
    stream: bool | None = None


class OutputText(BaseModel):
    type: Literal["output_text"] = "output_text"
    text: str = Field(examples=["A dog runs along a beach."])
    annotations: list[None] = []


class OutputMessage(BaseModel):
    id: str = Field(default_factory=lambda: f"msg_{secrets.token_hex(12)}")
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    status: Literal["completed"] = "completed"
    content: list[OutputText]


class ResponseUsage(BaseModel):
    """Words stand in for tokens."""

    input_tokens: int = 0
    input_tokens_details: dict[str, int] = {"cached_tokens": 0, "cache_write_tokens": 0}
    output_tokens: int
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}
    total_tokens: int


class ModelResponse(BaseModel):
    id: str = Field(default_factory=lambda: f"resp_{secrets.token_hex(12)}")
    object: Literal["response"] = "response"
    created_at: int = Field(default_factory=lambda: int(time.time()))
    status: Literal["completed"] = "completed"
    error: None = None
    incomplete_details: None = None
    model: str = Field(description="The model that answered.", examples=["general"])
    output: list[OutputMessage]
    usage: ResponseUsage
    store: Literal[False] = False
    tools: list[None] = []
    tool_choice: Literal["none"] = "none"
    parallel_tool_calls: Literal[False] = False


@router.post(
    "/responses",
    summary="Caption for clients of OpenAI's Responses API",
    response_model=ModelResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=json_request(ResponseRequest),
)
async def create_response(ticket: InQueue) -> ModelResponse | Response:
    """Captions the last image in `input`. Prompts and sampling options are ignored, and nothing is stored."""
    request = validate(parse_json_object(await joined(ticket.body()), ticket.queue.limits), ResponseRequest)
    messages = [] if isinstance(request.input, str) else request.input
    image = last_image(messages, param="input", part_type="input_image")
    wanted = request.text.format if request.text else None
    template = template_for(wanted.type, wanted.schema_, param="text.format") if wanted else None
    model, texts = await answer(ticket, request.model, image, template)
    response = ModelResponse(
        model=model.name,
        output=[OutputMessage(content=[OutputText(text=texts[0])])],
        usage=ResponseUsage(output_tokens=count_words(texts), total_tokens=count_words(texts)),
    )
    if not request.stream:
        return response
    # The text is whole before the first byte goes out, so that a failure still gets its status.
    events = (
        f"event: {kind}\ndata: {json.dumps({'type': kind, 'sequence_number': number, **fields})}\n\n"
        for number, (kind, fields) in enumerate(_events(response.model_dump()))
    )
    return Response("".join(events), media_type="text/event-stream")


def _events(response: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    (message,) = response["output"]
    (part,) = message["content"]
    in_message = {"output_index": 0}
    in_part = in_message | {"item_id": message["id"], "content_index": 0}
    begun: dict[str, Any] = response | {"status": "in_progress", "output": [], "usage": None}
    yield "response.created", {"response": begun}
    yield "response.in_progress", {"response": begun}
    yield (
        "response.output_item.added",
        in_message | {"item": message | {"status": "in_progress", "content": []}},
    )
    yield "response.content_part.added", in_part | {"part": part | {"text": ""}}
    yield "response.output_text.delta", in_part | {"delta": part["text"], "logprobs": []}
    yield "response.output_text.done", in_part | {"text": part["text"], "logprobs": []}
    yield "response.content_part.done", in_part | {"part": part}
    yield "response.output_item.done", in_message | {"item": message}
    yield "response.completed", {"response": response}
