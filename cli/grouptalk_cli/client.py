"""Calls to a GroupTalk server, with its errors raised as ours."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from grouptalk.errors import (
    GroupTalkError,
    InvalidInput,
    InvalidOptions,
    LimitExceeded,
    NotFound,
    Unavailable,
)
from grouptalk_cli.terminal import tell

PATIENCE = 120  # seconds for which a restarting or refusing server is tried again
_ERRORS: dict[int, type[GroupTalkError]] = {
    400: InvalidInput,
    404: NotFound,
    413: LimitExceeded,
    415: InvalidInput,
    422: InvalidInput,
}


def timeout_for(photos: int) -> httpx.Timeout:
    """A batch is answered all at once, and a slow model on a busy server needs long for each photo."""
    return httpx.Timeout(600 + 120 * photos, connect=10)


def _own_server(url: httpx.URL) -> tuple[httpx.URL, str] | None:
    """The exact address and the admin key, if `url` leads to the server of this user's data folder."""
    from grouptalk.settings import Settings
    from grouptalk_api.admin_key import own_server_address, read_admin_key

    home = Settings().home
    address = own_server_address(home, url.host, url.port or 80) if url.scheme == "http" else None
    if address is None:
        return None
    key = os.environ.get("GROUPTALK_ADMIN_KEY", "").strip() or read_admin_key(home)
    return url.copy_with(host=address), key


class Client:
    def __init__(self, server: str) -> None:
        # Not an option, which other users of the machine could read in the list of processes.
        key = os.environ.get("GROUPTALK_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidOptions("GROUPTALK_KEY holds characters that no key has. Copy it again.")
        try:
            url = httpx.URL(server if "://" in server else f"http://{server}")
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InvalidOptions(f"--server takes an address such as http://host:8000, not {server!r}.")
        self.address = str(url.copy_with(userinfo=b""))
        self._has_answered = self._has_waited = False
        own = None if key else _own_server(url)
        if own:
            url, key = own
        self._http = httpx.Client(
            base_url=url,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
            timeout=timeout_for(photos=0),
            trust_env=not own,  # HTTP_PROXY must not be handed the key
        )

    def call(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        """The JSON that the server answers, if any. Takes the arguments of `stream`."""
        with self.stream(method, path, **request) as response:
            return self.json_of(response)

    def json_of(self, response: httpx.Response) -> dict[str, Any]:
        content = response.read()
        try:
            return {} if response.status_code == 204 else {**json.loads(content)}
        except (ValueError, TypeError):
            raise Unavailable(f"{self.address} does not answer as GroupTalk does. Check --server.") from None

    def items(self, path: str) -> Iterator[dict[str, Any]]:
        """Every item of a paged list."""
        page = self.call("GET", path)
        yield from page["items"]
        while page["next"]:
            page = self.call("GET", path, params={"cursor": page["next"]})
            yield from page["items"]

    @contextmanager
    def stream(
        self, method: str, path: str, *, repeatable: bool = False, **request: Any
    ) -> Iterator[httpx.Response]:
        """`repeatable` marks a POST that does no harm twice, so that a lost connection is tried again."""
        try:
            response = self._send(method, path, repeatable or method == "GET", request)
            try:
                if not response.is_success:
                    raise self._explain(response)
                yield response
            finally:
                response.close()
        except httpx.RequestError as error:
            raise Unavailable(
                f"No answer from {self.address} ({error or type(error).__name__}). Check --server, "
                "and that the server is running."
            ) from error

    def _send(self, method: str, path: str, repeatable: bool, request: dict[str, Any]) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE
        while True:
            # A server that has never answered is more likely a wrong address than a restart.
            may_be_restarting = repeatable and self._has_answered and time.monotonic() < deadline
            try:
                response = self._http.send(self._http.build_request(method, path, **request), stream=True)
            except httpx.TransportError:
                if not may_be_restarting:
                    raise
                self._wait(2, f"{self.address} has stopped answering.")
                continue
            self._has_answered |= response.is_success
            wait = response.headers.get("Retry-After", "")
            if response.status_code == 503 and wait.isdecimal():
                refusal = self._explain(response)
                # Both end by themselves. A queue of jobs, unlike one of photos, can take days.
                is_photos_queue = refusal.code == "queue_full" and path.startswith("caption")
                if refusal.code == "model_loading" or is_photos_queue:
                    self._wait(min(int(wait), PATIENCE), refusal.message, "Waiting for it.")
                    deadline = time.monotonic() + PATIENCE
                    continue
            is_busy = response.status_code in (429, 503) and wait.isdecimal() and time.monotonic() < deadline
            if not is_busy and not (may_be_restarting and response.status_code in (502, 504)):
                return response
            self._wait(min(int(wait), PATIENCE) if is_busy else 2, self._explain(response).message)

    def _wait(self, seconds: int, reason: str, plan: str = f"Trying again for up to {PATIENCE} s.") -> None:
        if not self._has_waited:
            self._has_waited = True
            tell(f"{reason} {plan}")
        time.sleep(seconds)

    def _explain(self, response: httpx.Response) -> GroupTalkError:
        kind = _ERRORS.get(response.status_code, GroupTalkError)
        try:
            error = json.loads(response.read())["error"]
            message, code = error["message"], error["code"]
        except (ValueError, KeyError, TypeError):  # a proxy's own page, or another service
            answer = f"{self.address} answered {response.status_code} {response.reason_phrase}"
            target = f" to {response.headers['Location']}" if response.has_redirect_location else ""
            return kind(f"{answer}{target}. Check --server, and any proxy in front of the server.")
        if response.status_code in (401, 403):
            message += " This command takes the key from GROUPTALK_KEY."
        return (InvalidOptions if code == InvalidOptions.code else kind)(
            message, code=code, param=error.get("param")
        )
