"""Running the gateway."""

import uvicorn

from grouptalk_api.app import create_app
from grouptalk_api.connections import MAX_HEADER_BYTES, WatchedConnection
from grouptalk_api.origins import is_loopback
from grouptalk_api.settings import GatewaySettings
from grouptalk_store.logs import configure_logging

DRAIN_SECONDS = 60


def serve(host: str, port: int) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in flight."""
    settings = GatewaySettings()
    configure_logging(settings.log_level)
    app = create_app(loopback=is_loopback(host))
    uvicorn.run(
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
