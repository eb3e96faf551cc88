"""The host names that the gateway answers to."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from grouptalk_api.errors import Forbidden, error_response


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _host_name(header: str) -> str:
    """A Host header without its port."""
    try:
        return (urlsplit(f"//{header}").hostname or "").removesuffix(".")
    except ValueError:
        return header


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost" or host.endswith(".localhost")


class HostGuard:
    """Refuses unknown host names, which is how a page that rebinds its name to this server arrives.

    An address or `localhost` cannot be rebound, so those always pass, and with them health probes.
    """

    def __init__(self, app: ASGIApp, allowed: Iterable[str]) -> None:
        self.app = app
        self.patterns = [_host_name(pattern) for pattern in allowed]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http":
            host = _host_name(Headers(scope=scope).get("host", "localhost"))
            if not self._allows(host):
                message = f"This server does not answer to {host!r}. Add the name to GROUPTALK_ALLOWED_HOSTS."
                app = error_response(Forbidden(message, code="host_not_allowed"))
        await app(scope, receive, send)

    def _allows(self, host: str) -> bool:
        named = any(fnmatchcase(host, pattern) for pattern in self.patterns)
        return named or _address(host) is not None or is_loopback(host)
