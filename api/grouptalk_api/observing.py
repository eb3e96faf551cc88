"""Around every request: an id, a line in the log, metrics, and the time that each stage took."""

import logging
import re
import secrets
import time
from http import HTTPMethod
from urllib.parse import quote

from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grouptalk.engine.timings import Timings
from grouptalk.errors import GroupTalkError
from grouptalk_api.errors import CLIENT_LEFT, error_response
from grouptalk_store.logs import request_id

_PLAIN_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_PROBES = ("/healthz", "/readyz", "/metrics")

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_REQUESTS = Counter("grouptalk_requests", "Requests answered.", ["method", "route", "status"])
_REQUEST_SECONDS = Histogram("grouptalk_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS)
_STAGE_SECONDS = Histogram(
    "grouptalk_stage_seconds", "Time that a request spends in each stage.", ["stage"], buckets=_SECONDS
)

log = logging.getLogger(__name__)


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = time.perf_counter()
        given = Headers(scope=scope).get("x-request-id", "")
        identifier = given if _PLAIN_ID.fullmatch(given) else secrets.token_hex(8)
        request_id.set(identifier)
        timings = scope.setdefault("state", {})["timings"] = Timings()
        status = None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = identifier
                headers["X-Content-Type-Options"] = "nosniff"
                if stages := timings.seconds():
                    stages["total"] = time.perf_counter() - started
                    headers["Server-Timing"] = ", ".join(
                        f"{name};dur={seconds * 1000:.2f}" for name, seconds in stages.items()
                    )
            await send(message)

        try:
            await self.app(scope, receive, send_with_headers)
        except Exception:
            log.exception("The request failed.")
            if status is None:
                fault = GroupTalkError(
                    f"The server failed. Its log has the cause, under the id {identifier}."
                )
                await error_response(fault)(scope, receive, send_with_headers)
        finally:
            self._record(scope, status or CLIENT_LEFT, time.perf_counter() - started, timings)
        return None

    def _record(self, scope: Scope, status: int, seconds: float, timings: Timings) -> None:
        # Labels come from fixed sets, so that callers cannot make the metrics grow.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        _REQUESTS.labels(method, route, status).inc()
        _REQUEST_SECONDS.labels(route).observe(seconds)
        for stage, spent in timings.seconds().items():
            _STAGE_SECONDS.labels(stage).observe(spent)

        # Never the query or a header: either may hold a key.
        path, milliseconds = quote(scope["path"][:200]), round(seconds * 1000, 1)
        fields = {
            "method": method,
            "path": path,
            "status": status,
            "ms": milliseconds,
            "client": (scope.get("client") or [None])[0],
            "error": scope["state"].get("error_code"),
        }
        level = logging.DEBUG if route in _PROBES else logging.INFO
        log.log(level, "%s %s %d in %.0f ms", method, path, status, milliseconds, extra={"fields": fields})
