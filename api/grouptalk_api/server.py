"""Running the gateway."""

import asyncio
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI

from grouptalk_api.admin_key import marked_as_listening
from grouptalk_api.app import create_app
from grouptalk_api.connections import MAX_HEADER_BYTES, WatchedConnection
from grouptalk_api.origins import is_loopback
from grouptalk_api.settings import GatewaySettings
from grouptalk_store.logs import configure_logging

DRAIN_SECONDS = 60


def serve(host: str, port: int, after_first_load: Callable[[], None] | None = None) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in flight.

    `after_first_load` is called once the default model has loaded, or failed to.
    """
    settings = GatewaySettings()
    configure_logging(settings.log_level)
    app = create_app(loopback=is_loopback(host))
    config = uvicorn.Config(
        app,
        host=host,
        port=port,
        workers=1,  # whatever WEB_CONCURRENCY says: one process uses every core, and replicas do the rest
        http=WatchedConnection,
        ws="none",
        h11_max_incomplete_event_size=MAX_HEADER_BYTES,
        timeout_keep_alive=app.state.limits.client_timeout_seconds,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=list(settings.trusted_proxies),
        server_header=False,
        access_log=False,
        log_config=None,
    )
    with ExitStack() as marks, suppress(KeyboardInterrupt):
        server = _Server(config, app, marks, after_first_load)
        server.run()
        if not server.started:
            sys.exit(1)


class _Server(uvicorn.Server):
    """Points to the key only while it has the port, so that no other listener is sent it."""

    def __init__(
        self,
        config: uvicorn.Config,
        app: FastAPI,
        marks: ExitStack,
        after_first_load: Callable[[], None] | None,
    ) -> None:
        super().__init__(config)
        self._state = app.state
        self._marks = marks
        self._after_first_load = after_first_load

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            addresses = [bound.getsockname()[:2] for server in self.servers for bound in server.sockets]
            for address, port in addresses:
                self._marks.enter_context(marked_as_listening(self._state.settings.home, address, port))
            address, port = addresses[0]
            _show_link(address, port, self._state.kept_key)
            if self._after_first_load:
                self._watcher = asyncio.create_task(self._call_after_first_load(self._after_first_load))

    async def _call_after_first_load(self, call: Callable[[], None]) -> None:
        await self._state.queue.models.finish_loading()
        call()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._marks.close()
        await super().shutdown(sockets)


def _show_link(address: str, port: int, key: str | None) -> None:
    """Never into a log. The key follows the `#`, which a browser sends to no server or proxy."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    link = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    if terminal := next((stream for stream in (sys.stderr, sys.stdout) if stream and stream.isatty()), None):
        print(f"\n    Open {link}{f'#key={quote(key)}' if key else ''}\n", file=terminal, flush=True)
