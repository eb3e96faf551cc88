"""Training on a server: the dataset goes up in parts, and becomes a job."""

import os
import secrets
import tarfile
import tempfile
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from grouptalk.datasets.files import list_files
from grouptalk.datasets.problems import ProblemLog, storable
from grouptalk.datasets.shards import ARCHIVE_SUFFIX
from grouptalk.errors import GroupTalkError, InvalidDataset, LimitExceeded
from grouptalk.limits import MIB, Limits
from grouptalk.subjects import check_can_recognise
from grouptalk_cli.backends import route
from grouptalk_cli.client import Client
from grouptalk_cli.dataset import trainable_dataset
from grouptalk_cli.progress import ProgressBar
from grouptalk_cli.training.request import TrainingRequest
from grouptalk_store.records import MAX_DATASET_NAME_CHARS

PART_BYTES = 64 * MIB  # under the 100 MB that hosted proxies commonly allow
_TAR_OVERHEAD = 2048  # per file, at most


def submit_job(client: Client, request: TrainingRequest) -> dict[str, Any]:
    """Whatever can be refused is refused before the upload; a dataset that gets no job is taken back."""
    client.call("GET", "jobs", params={"limit": 1})  # the address and the admin key
    if not request.from_scratch:
        _check_base(client, request)
    upload = _DatasetSender(client, request)
    try:
        with trainable_dataset(
            request.dataset,
            request.caption_column,
            subjects=request.subjects,
            from_scratch=request.from_scratch,
        ) as dataset:
            upload.send(dataset.root)
        upload.await_check()
        body = request.options.model_dump(exclude_defaults=True)
        body |= {"dataset": upload.dataset_id, "name": request.name, "promote": request.promote}
        if request.base_model or request.from_scratch:
            body["base_model"] = request.base_model
        once = {"Idempotency-Key": secrets.token_hex(16)}
        return client.call("POST", "jobs", json=body, headers=once, repeatable=True)
    except BaseException:
        if upload.dataset_id:
            with suppress(GroupTalkError):
                client.call("DELETE", route("datasets", upload.dataset_id))
        raise


def _check_base(client: Client, request: TrainingRequest) -> None:
    name, _, number = (request.base_model or "").partition(":")
    models = [] if name else list(client.items("models"))
    listed = chain((m for m in models if m["name"] == request.name), (m for m in models if m["default"]))
    model = client.call("GET", route("models", name)) if name else next(listed, {"versions": []})
    for version in model["versions"]:
        is_wanted = str(version["version"]) == (number or str(model["live"]))
        if is_wanted and (name or not request.options.base_in_place_of(version["encoder"])):
            request.options.encoder_for(version["encoder"])
            if request.subjects:
                check_can_recognise(version["encoder"])


class _DatasetSender:
    def __init__(self, client: Client, request: TrainingRequest) -> None:
        self._client = client
        reading = {"caption_column": request.caption_column, "subjects": request.subjects and "true"}
        title = storable(ARCHIVE_SUFFIX.sub("", request.dataset.resolve().name))[:MAX_DATASET_NAME_CHARS]
        self._query = {"wait": "0", "name": title} | {name: value for name, value in reading.items() if value}
        self.dataset_id: str | None = None

    def send(self, root: Path) -> None:
        # An archive that is still packed is a back-up. Alone in a part, it would pass for a shard.
        names = sorted(list_files(root, Limits(), ProblemLog()))
        listed = (root / name for name in names if not ARCHIVE_SUFFIX.search(name))
        sizes = {file: file.stat().st_size + _TAR_OVERHEAD for file in listed if os.access(file, os.R_OK)}
        files, sent, part_bytes = list(sizes), 0, PART_BYTES
        with ProgressBar() as bar:
            while sent < len(files):
                end, size = sent + 1, sizes[files[sent]]
                while end < len(files) and size + sizes[files[end]] <= part_bytes:
                    end, size = end + 1, size + sizes[files[end]]
                try:
                    self._send_part(root, files[sent:end])
                except LimitExceeded as refusal:
                    if end - sent == 1:
                        raise LimitExceeded(
                            f"{files[sent].relative_to(root)}: {refusal.message}"
                        ) from refusal
                    part_bytes = size // 2  # the server, or a proxy before it, takes less
                    continue
                sent = end
                bar.count("Uploading", sent, len(files), "files")

    def await_check(self) -> None:
        path = route("datasets", self.dataset_id)
        while (dataset := self._client.call("GET", path))["status"] == "checking":
            time.sleep(0.5)
        if dataset["error"]:
            raise InvalidDataset(dataset["error"]["message"], code=dataset["error"]["code"])

    def _send_part(self, root: Path, files: list[Path]) -> None:
        path = route("datasets", self.dataset_id, "files") if self.dataset_id else "datasets"
        with tempfile.TemporaryFile() as part:
            with tarfile.open(fileobj=part, mode="w", dereference=True) as archive:
                for file in files:
                    # One enclosing folder for all parts, so that the server need not guess where each goes.
                    archive.add(file, f"dataset/{file.relative_to(root).as_posix()}")
            part.flush()  # its length is taken from the disk
            form = {"file": ("part.tar", part)}
            answer = self._client.call("POST", path, params=self._query, files=form, repeatable=True)
        self.dataset_id = answer["id"]
