"""Keys. `require_key` and `require_admin` are dependencies; they read no body."""

import hashlib
import hmac
import math
import time
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from grouptalk_api.errors import Forbidden, RateLimited, Unauthorized
from grouptalk_api.settings import GatewaySettings


def _digest(key: bytes) -> bytes:
    """Digests all have one length, so comparing them gives away nothing about a key's."""
    return hashlib.sha256(key.strip()).digest()


class RateLimit:
    """A token bucket that holds a minute's worth of requests."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._tokens = float(per_minute)
        self._counted_at = time.monotonic()

    def spend(self) -> None:
        now, per_second = time.monotonic(), self._per_minute / 60
        self._tokens = min(self._per_minute, self._tokens + (now - self._counted_at) * per_second)
        self._counted_at = now
        if self._tokens < 1:
            wait = math.ceil((1 - self._tokens) / per_second)
            raise RateLimited(
                f"This key is past its {self._per_minute} requests a minute. Try again in {wait} s, "
                "or raise GROUPTALK_MAX_REQUESTS_PER_MINUTE.",
                retry_after=wait,
            )
        self._tokens -= 1


class Access:
    def __init__(self, settings: GatewaySettings, admin_key: str, *, per_minute: int) -> None:
        self._admin = _digest(admin_key.encode())
        self._callers = [
            (_digest(key.get_secret_value().encode()), RateLimit(per_minute)) for key in settings.api_keys
        ]

    def check_caller(self, key: bytes | None) -> None:
        if not self._callers or self._is_admin(key):
            return
        rate = self._rate_of(key)
        if rate is None:
            raise _refusal(key, "an API key", "Ask whoever runs the server for one.")
        rate.spend()

    def check_admin(self, key: bytes | None) -> None:
        """Needed even on loopback: a forwarder that adds no header makes any caller look local."""
        if self._is_admin(key):
            return
        if self._rate_of(key):
            raise Forbidden("This key is for captions. This route needs the admin key.")
        raise _refusal(
            key,
            "the admin key",
            "It is GROUPTALK_ADMIN_KEY, or else in the file admin-key in the server's data folder, "
            "and in the link that `grouptalk serve` prints.",
        )

    def _is_admin(self, key: bytes | None) -> bool:
        return key is not None and hmac.compare_digest(_digest(key), self._admin)

    def _rate_of(self, key: bytes | None) -> RateLimit | None:
        """The rate limit of an API key, or None if it is not one. Every key is compared, match or not."""
        if key is None:
            return None
        given = _digest(key)
        matches = [rate for known, rate in self._callers if hmac.compare_digest(given, known)]
        return matches[0] if matches else None


def _refusal(key: bytes | None, needed: str, where: str) -> Unauthorized:
    cause = "No key was sent" if key is None else "The key is wrong"
    return Unauthorized(f"{cause}. Send {needed} as 'Authorization: Bearer KEY'. {where}")


_API_KEY = HTTPBearer(
    scheme_name="ApiKey", description="One of `GROUPTALK_API_KEYS`, when that is set.", auto_error=False
)
_ADMIN_KEY = HTTPBearer(scheme_name="AdminKey", description="Opens every route.", auto_error=False)


def _as_sent(bearer: HTTPAuthorizationCredentials | None) -> bytes | None:
    return bearer.credentials.encode("latin-1") if bearer else None


async def require_key(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_API_KEY)]
) -> None:
    request.app.state.access.check_caller(_as_sent(bearer))


async def require_admin(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_ADMIN_KEY)]
) -> None:
    request.app.state.access.check_admin(_as_sent(bearer))
