"""Fetches a file from Hugging Face, or some tensors of a safetensors file as a file of their own.

`hf_hub_download` fetches only whole files, and three quarters of SigLIP2's is a text model that few need.
"""

import json
import logging
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

import certifi
import httpx
import truststore
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers, parse_ratelimit_headers, tqdm  # type: ignore[attr-defined]

from grouptalk.encoders.specs import HubFile
from grouptalk.hashing import sha256_of

_LENGTH_BYTES = 8  # a safetensors file is a length, a JSON header of that length, and the tensors
_MAX_HEADER_BYTES = 1 << 24
_ATTEMPTS = 3
_ATTEMPTS_WHEN_BUSY = 7
_MAX_WAIT_SECONDS = 600  # in a row. Hugging Face counts requests over five minutes.

logger = logging.getLogger(__name__)


class DownloadFailed(Exception):
    """The message gives the cause; the caller knows the remedy."""


def url_of(file: HubFile) -> str:
    endpoint = os.getenv("HF_ENDPOINT", "").strip().rstrip("/") or "https://huggingface.co"
    return f"{endpoint}/{file.repository}/resolve/{file.revision}/{file.name}"


def download(file: HubFile, target: Path) -> None:
    """Write `target` only once it is whole and has the pinned hash. An interrupted download goes on."""
    if constants.is_offline_mode():
        raise DownloadFailed("HF_HUB_OFFLINE is set")
    partial = target.with_name(f"{target.name}.partial")
    resumed, failures, waited = partial.exists(), 0, 0.0
    while True:
        had = _size(partial)
        try:
            _continue_download(file, partial)
        # The last two are how httpx refuses a proxy that it cannot use.
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
            failures, waited = (0, 0) if _size(partial) > had else (failures + 1, waited)
            waited += _wait_or_give_up(error, failures, waited)
            continue
        if sha256_of(partial) == file.kept_sha256:
            partial.replace(target)
            return
        partial.unlink()
        if not resumed:
            raise DownloadFailed("what arrived has the wrong hash")
        resumed = False  # the damage may have lain in what an earlier run left


def _continue_download(file: HubFile, partial: Path) -> None:
    with _client() as client:
        url = url_of(file)
        header, start, stop = (b"", 0, file.size) if file.size else _plan(client, url, file.prefix)
        if _size(partial) <= len(header):
            partial.write_bytes(header)
        done = _size(partial) - len(header)
        with (
            partial.open("ab") as output,
            tqdm(  # type: ignore[no-untyped-call]
                desc=f"Downloading {partial.stem}",
                total=stop - start,
                initial=done,
                unit="B",
                unit_scale=True,
                mininterval=0.5,
                disable=False,
            ) as bar,
        ):
            for chunk in _read(client, url, start + done, stop):
                output.write(chunk)
                bar.update(len(chunk))


def _client() -> httpx.Client:
    timeout = httpx.Timeout(max(60, constants.HF_HUB_DOWNLOAD_TIMEOUT), connect=10)
    return httpx.Client(headers=build_hf_headers(), timeout=timeout, follow_redirects=True, verify=_trusted())


def _trusted() -> ssl.SSLContext:
    """The system's certificates, where a company puts its proxy's, and certifi's for a system with none."""
    if os.getenv("SSL_CERT_FILE") or os.getenv("SSL_CERT_DIR"):
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise DownloadFailed(f"SSL_CERT_FILE cannot be read ({error.strerror})") from error
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())
    return context


def _plan(client: httpx.Client, url: str, prefix: str) -> tuple[bytes, int, int]:
    """The header of the smaller file, and the range of the published one that follows it."""
    length = int.from_bytes(b"".join(_read(client, url, 0, _LENGTH_BYTES)), "little")
    data_start = _LENGTH_BYTES + length
    try:
        if length > _MAX_HEADER_BYTES:
            raise ValueError("implausible header length")
        published = json.loads(b"".join(_read(client, url, _LENGTH_BYTES, data_start)))
        kept = {k: v for k, v in published.items() if k.startswith(prefix) and k != "__metadata__"}
        first = min(tensor["data_offsets"][0] for tensor in kept.values())
        last = max(tensor["data_offsets"][1] for tensor in kept.values())
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DownloadFailed("the answer is not the expected file, perhaps a proxy's own page") from error
    for tensor in kept.values():
        tensor["data_offsets"] = [offset - first for offset in tensor["data_offsets"]]
    text = json.dumps(kept, sort_keys=True, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)  # keeps the tensors aligned
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text, data_start + first, data_start + last


def _read(client: httpx.Client, url: str, start: int, stop: int) -> Iterator[bytes]:
    if start >= stop:
        return
    headers = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
    with client.stream("GET", url, headers=headers) as response:
        response.raise_for_status()
        # Some mirrors ignore the range and send the whole file.
        position = start if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
        for chunk in response.iter_bytes():
            yield chunk[max(0, start - position) : stop - position]
            position += len(chunk)
            if position >= stop:
                return
    raise httpx.ReadError("the answer ended early")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _wait_or_give_up(error: Exception, failures: int, waited: float) -> float:
    """Returns the seconds that it waited."""
    asked = _asked_wait(error.response, failures) if isinstance(error, httpx.HTTPStatusError) else None
    if not _may_pass(error) or failures >= (_ATTEMPTS if asked is None else _ATTEMPTS_WHEN_BUSY):
        raise DownloadFailed(_describe(error)) from error
    if asked is not None:
        if waited + asked > _MAX_WAIT_SECONDS:
            raise DownloadFailed(
                f"{_describe(error)}, and asks for a wait of {asked:,.0f} seconds"
            ) from error
        logger.warning("The download waits %.0f seconds: %s.", asked, _describe(error))
    seconds = failures / 2 if asked is None else asked
    time.sleep(seconds)
    return seconds


def _asked_wait(response: httpx.Response, failures: int) -> float | None:
    """The seconds that a busy server wants before the next request."""
    retry_after = response.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return max(1, mktime_tz(date) - time.time())
        return max(1, float(retry_after))
    if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
        return None
    limit = parse_ratelimit_headers(response.headers)  # Hugging Face's own way to say it
    return max(1, limit.reset_in_seconds) if limit and limit.remaining == 0 else 2.0**failures


def _may_pass(error: Exception) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == httpx.codes.TOO_MANY_REQUESTS
    passing = httpx.NetworkError | httpx.TimeoutException | httpx.RemoteProtocolError
    return isinstance(error, passing) and not _is_untrusted(error)


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _describe(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        answer = f"the server answered {error.response.status_code} {error.response.reason_phrase}"
        is_limited = error.response.status_code == httpx.codes.TOO_MANY_REQUESTS
        return f"{answer} (Hugging Face allows more with an HF_TOKEN)" if is_limited else answer
    if _is_untrusted(error):
        return f"{error}. Behind a proxy, add its certificate to the system's, or name it in SSL_CERT_FILE"
    cause = str(error) or type(error).__name__
    return f"the network failed ({cause})" if _may_pass(error) else cause
