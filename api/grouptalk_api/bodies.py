"""Reading a request's body within limits of size, time and depth.

FastAPI reads a declared body parameter whole, before any dependency and so before the key check. Routes
therefore take the `Request`, read it with these functions, and describe the body with `openapi_extra`.
"""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterable
from io import BytesIO
from typing import Any

from fastapi import Request
from pydantic import BaseModel
from pydantic_core import from_json

from grouptalk.errors import InvalidInput, LimitExceeded
from grouptalk.limits import Limits
from grouptalk.options import Options, validate
from grouptalk_api.errors import ClientTooSlow

MAX_JSON_VALUES = 100_000  # parsed, a value costs some thirty times its text
MIN_BYTES_PER_SECOND = 1024
_TOO_LARGE = "The request's body is too large", "Send less"

# Loose, so that JSON in a wrong encoding gets an error that says so. No image or archive starts like this.
JSON_START = re.compile(rb"\W{0,3}\s{0,1000}[\[{]")
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]', re.DOTALL)


async def stream_body(request: Request, limit: str) -> AsyncGenerator[bytes]:
    """The body's chunks. Refuses a body past the field `limit` of `Limits`, and a client that stalls.

    Starlette's own limit would replace any answer, a 401 too, with a 413 in plain text.
    """
    limits: Limits = request.app.state.limits

    limits.check(limit, int(request.headers.get("content-length", 0)), *_TOO_LARGE)
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise InvalidInput(
            "A body with a Content-Encoding is not read. Send it as it is.", code="invalid_body"
        )

    timeout = patience = float(limits.client_timeout_seconds)
    chunks, received = request.stream(), 0
    while True:
        waiting_since = time.monotonic()
        try:
            async with asyncio.timeout(patience):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise ClientTooSlow("The body stopped arriving, or came too slowly. Send it again.") from None
        if chunk is None:
            return
        # Waiting uses up patience and data earns it back, so a trickle runs out as surely as silence.
        waited = time.monotonic() - waiting_since
        patience = min(timeout, patience - waited + len(chunk) / MIN_BYTES_PER_SECOND)
        received += len(chunk)
        limits.check(limit, received, *_TOO_LARGE)
        yield chunk


async def joined(chunks: AsyncIterable[bytes]) -> bytes:
    body = BytesIO()  # hands over its buffer without a copy
    async for chunk in chunks:
        body.write(chunk)
    return body.getvalue()


def parse_json_object(body: bytes, limits: Limits) -> dict[str, Any]:
    try:
        _check_json_size(body, limits)
        value = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
    except UnicodeDecodeError as error:
        raise InvalidInput("The JSON body is not UTF-8. Send it as UTF-8.", code="invalid_json") from error
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON: {error}.", code="invalid_json") from error
    if not isinstance(value, dict):
        raise InvalidInput("The JSON body must be an object, in braces.", code="invalid_json")
    return value


def _check_json_size(body: bytes, limits: Limits) -> None:
    if body.count(b"{") + body.count(b"[") <= limits.max_json_depth and body.count(b",") < MAX_JSON_VALUES:
        return
    depth = values = 0
    for count, token in enumerate(_JSON_TOKEN.finditer(body)):
        mark = body[token.start()]
        depth += (mark in b"[{") - (mark in b"]}")
        values += mark in b"[{,"
        limits.check("max_json_depth", depth, "The JSON is nested too deeply", "Flatten it")
        # A value has at most four tokens: a comma or an opening bracket, a key, a string, a closing bracket.
        if values > MAX_JSON_VALUES or count > 4 * MAX_JSON_VALUES:
            raise LimitExceeded(f"The JSON holds more than {MAX_JSON_VALUES:,} values. Send fewer.")


async def read_json(request: Request, model: type[Options]) -> Options:
    """A small JSON body as `model`. Give the route `openapi_extra=json_request(model)`."""
    body = await joined(stream_body(request, "max_fields_bytes"))
    return validate(parse_json_object(body, request.app.state.limits), model)


def inline_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The model's JSON schema without references, which would not resolve inside the OpenAPI document."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: inline(value) for key, value in (target | node).items() if key != "$ref"}

    return dict(inline(schema))


def json_request(model: type[BaseModel]) -> dict[str, Any]:
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": inline_schema(model)}}}
    }
