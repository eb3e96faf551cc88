"""Every failure as `{"error": {"code", "message", "param"}}`, with its HTTP status."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Self

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from grouptalk import errors
from grouptalk.errors import GroupTalkError

CLIENT_LEFT = 499  # nginx's status for it: only the log and the metrics ever see it
_LONGEST_TEXT = 2000  # a message may quote the caller's input


class Unauthorized(GroupTalkError):
    code = "unauthorized"


class Forbidden(GroupTalkError):
    code = "forbidden"


class ClientTooSlow(GroupTalkError):
    code = "client_too_slow"


class RateLimited(GroupTalkError):
    code = "rate_limited"

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


_STATUSES: dict[type, int] = {
    errors.InvalidInput: 400,
    Unauthorized: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    ClientTooSlow: 408,
    errors.Conflict: 409,
    errors.LimitExceeded: 413,
    errors.UnsupportedFormat: 415,
    errors.InvalidOptions: 422,
    errors.InvalidDataset: 422,
    errors.InvalidBundle: 422,
    RateLimited: 429,
    errors.Unavailable: 503,
    GroupTalkError: 500,
}


class ErrorDetail(BaseModel):
    code: str = Field(description="Stable: match on this.", examples=["unreadable_image"])
    message: str = Field(description="The cause and the remedy.")
    param: str | None = Field(description="The option or field at fault.")

    @classmethod
    def of(cls, error: GroupTalkError) -> Self:
        param = None if error.param is None else _sendable(error.param)
        return cls(code=error.code, message=_sendable(error.message), param=param)


class ErrorBody(BaseModel):
    error: ErrorDetail


def _sendable(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()


# Spelled out, because FastAPI would give a `model` the route's own media type, such as HTML.
_ERROR_CONTENT = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}}

ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "content": _ERROR_CONTENT,
        "description": (
            "400, 415, 422: bad input. 401, 403: keys. 404. 408: a slow upload. 409: a clash. "
            "413: past a limit. 429: past the key's rate, with `Retry-After`."
        ),
    },
    503: {
        "content": _ERROR_CONTENT,
        "description": "Full or not ready. Try again after `Retry-After` seconds.",
    },
}


def error_response(
    error: GroupTalkError, *, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    status = status or next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    headers = dict(headers or {})
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif status == 408:
        headers["Connection"] = "close"
    elif status in (429, 503):
        headers["Retry-After"] = str(getattr(error, "retry_after", 5))
    body = ErrorBody(error=ErrorDetail.of(error)).model_dump()
    return Response(json.dumps(body), status, headers, "application/json")


def install(app: FastAPI) -> None:
    @app.exception_handler(GroupTalkError)
    async def expected(request: Request, error: GroupTalkError) -> Response:
        request.state.error_code = error.code
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place, *path = map(str, first["loc"])
        param = path[0] if path else place
        return await expected(request, errors.InvalidOptions(f"{param}: {first['msg']}.", param=param))

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        message = f"{error.detail.rstrip('.')}. /docs lists the routes and what each takes."
        return error_response(
            GroupTalkError(message, code=code), status=error.status_code, headers=error.headers
        )

    @app.exception_handler(ClientDisconnect)
    async def client_left(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=CLIENT_LEFT)
