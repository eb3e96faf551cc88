"""Connections that stall or end badly, which uvicorn leaves to the application."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from grouptalk.errors import InvalidInput
from grouptalk_api.errors import error_response

MAX_HEADER_BYTES = 64 * 1024


class WatchedConnection(H11Protocol):
    """Drops a client that does not finish its headers, or does not read its answer, in time.

    Built on h11 because uvicorn's other parser, httptools, puts no limit on headers and loses the body
    of a request that offers an upgrade to HTTP/2, as Java's client does by default.
    These methods are uvicorn's internals, so pyproject.toml bounds its version.
    """

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        if self.cycle is None or self.cycle.response_complete or not self.cycle.response_started:
            message = f"This is not valid HTTP/1.1, or its headers are past {MAX_HEADER_BYTES:,} bytes."
            body = bytes(error_response(InvalidInput(message, code="invalid_request")).body)
            head = b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n"
            self.transport.write(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body))
        self.transport.close()

    def _unsupported_upgrade_warning(self) -> None:
        """An offer to upgrade is declined by answering as usual, which is not worth a warning."""

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(self.timeout_keep_alive, self._drop_if_stalled)

    def _drop_if_stalled(self) -> None:
        if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
            self.transport.abort()


class LingeringClose:
    """Lets a refused client finish sending before its connection closes.

    Closing on unread data resets the connection, and the client sees a broken pipe in place of the 401
    or 413. Only `Connection: close` needs this: on a kept connection uvicorn discards the rest itself.
    """

    def __init__(self, app: ASGIApp, timeout: float) -> None:
        self.app = app
        self.timeout = timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _closes_after_a_body(scope):
            return await self.app(scope, receive, send)
        unread = True

        async def receive_and_note() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def send_and_linger(message: Message) -> None:
            nonlocal unread
            if message.get("status") == 408:
                unread = False  # it has had its time
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(self.timeout):
                        while unread:
                            await receive_and_note()
                message = {"type": "http.response.body"}
            await send(message)

        return await self.app(scope, receive_and_note, send_and_linger)


def _closes_after_a_body(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    closes = scope["http_version"] == "1.0" or "close" in headers.get("connection", "").lower()
    return closes and ("content-length" in headers or "transfer-encoding" in headers)
