"""Keys. `require_key` and `require_admin` are dependencies; they read no body."""

import hashlib
import hmac
import logging
import math
import os
import secrets
import shlex
import time
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from filelock import FileLock

from grouptalk_api.errors import Forbidden, RateLimited, Unauthorized
from grouptalk_api.origins import is_forwarded, is_from_another_site
from grouptalk_api.settings import GatewaySettings

ADMIN_KEY_FILE = "admin-key"

log = logging.getLogger(__name__)


def _digest(key: bytes) -> bytes:
    """Digests all have one length, so comparing them gives away nothing about a key's."""
    return hashlib.sha256(key.strip()).digest()


def kept_admin_key(home: Path) -> str | None:
    """The key in the data folder. The first replica to start makes it, and the others read it."""
    path = home / ADMIN_KEY_FILE
    try:
        if not _read_key(path):
            home.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not _read_key(path):
                    draft = path.with_suffix(".new")
                    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                        print(secrets.token_urlsafe(32), file=file)
                    draft.replace(path)
        key = _read_key(path)
    except OSError as error:
        log.warning("No admin key can be kept in %s (%s). Set GROUPTALK_ADMIN_KEY.", home, error.strerror)
        return None
    log.info(
        "Retraining from another machine needs the admin key. Read it with: cat %s", shlex.quote(str(path))
    )
    return key


def _read_key(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""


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
    def __init__(self, settings: GatewaySettings, home: Path, *, loopback: bool, per_minute: int) -> None:
        chosen = settings.admin_key.get_secret_value().strip() if settings.admin_key else ""
        admin_key = chosen or kept_admin_key(home)
        self._admin = _digest(admin_key.encode()) if admin_key else None
        self._callers = [
            (_digest(key.get_secret_value().encode()), RateLimit(per_minute)) for key in settings.api_keys
        ]
        # A root path says that there is a proxy, and a proxy need not mark what it forwards.
        self._trusts_direct_requests = loopback and not chosen and not settings.root_path

    def check_caller(self, key: bytes | None) -> None:
        if not self._callers or self._is_admin(key):
            return
        rate = self._rate_of(key)
        if rate is None:
            raise _refusal(key, "an API key", "Ask whoever runs the server for one.")
        rate.spend()

    def check_admin(self, key: bytes | None, request: Request) -> None:
        if self._is_admin(key):
            return
        if self._trusts_direct_requests and not is_forwarded(request):
            if is_from_another_site(request):
                raise Forbidden("A page on another origin needs the admin key for this.", code="cross_origin")
            return
        if self._rate_of(key):
            raise Forbidden("This key is for captions. This route needs the admin key.")
        raise _refusal(
            key, "the admin key", "It is GROUPTALK_ADMIN_KEY, or the server's log says where it is."
        )

    def _is_admin(self, key: bytes | None) -> bool:
        return key is not None and self._admin is not None and hmac.compare_digest(_digest(key), self._admin)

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
    request.app.state.access.check_admin(_as_sent(bearer), request)
