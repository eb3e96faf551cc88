"""Fetches some of the tensors of a safetensors file on Hugging Face, as a safetensors file of their own.

`hf_hub_download` fetches only whole files, and three quarters of SigLIP2's is a text model.
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
from huggingface_hub import constants, hf_hub_url
from huggingface_hub.utils import build_hf_headers, tqdm  # type: ignore[attr-defined]

from grouptalk.encoders.specs import HubFile
from grouptalk.hashing import sha256_of

_LENGTH_BYTES = 8  # a safetensors file is a length, a JSON header of that length, and the tensors
_MAX_HEADER_BYTES = 1 << 24
_ATTEMPTS = 3


class DownloadFailed(Exception):
    """The message gives the cause; the caller knows the remedy."""


def url_of(file: HubFile) -> str:
    return hf_hub_url(file.repository, file.name, revision=file.revision, endpoint=os.getenv("HF_ENDPOINT"))


def download(file: HubFile, target: Path) -> None:
    """Write `target` only once it is whole and has the pinned hash. An interrupted download goes on."""
    if constants.is_offline_mode():
        raise DownloadFailed("HF_HUB_OFFLINE is set")
    partial = target.with_name(f"{target.name}.partial")
    resumed, failures = partial.exists(), 0
    while True:
        had = _size(partial)
        try:
            _continue_download(file, partial)
        # The last two are how httpx refuses a proxy that it cannot use.
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
            failures = 0 if _size(partial) > had else failures + 1
            if failures == _ATTEMPTS or not _may_pass(error):
                raise DownloadFailed(_describe(error)) from error
            time.sleep(failures / 2)
            continue
        if sha256_of(partial) == file.kept_sha256:
            partial.replace(target)
            return
        partial.unlink()
        if not resumed:
            raise DownloadFailed("what arrived has the wrong hash")
        resumed = False  # the damage may have lain in what an earlier run left


def _continue_download(file: HubFile, partial: Path) -> None:
    timeout = httpx.Timeout(max(60, constants.HF_HUB_DOWNLOAD_TIMEOUT), connect=10)
    with httpx.Client(headers=build_hf_headers(), timeout=timeout, follow_redirects=True) as client:
        url = url_of(file)
        header, start, stop = _plan(client, url, file.prefix)
        if _size(partial) < len(header):
            partial.write_bytes(header)
        done = _size(partial) - len(header)
        with (
            partial.open("ab") as output,
            tqdm(  # type: ignore[no-untyped-call]
                desc=f"Downloading {file.repository}",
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


def _may_pass(error: Exception) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == httpx.codes.TOO_MANY_REQUESTS
    return isinstance(error, httpx.NetworkError | httpx.TimeoutException | httpx.RemoteProtocolError)


def _describe(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"the server answered {error.response.status_code} {error.response.reason_phrase}"
    return str(error) or type(error).__name__
