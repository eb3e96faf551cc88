"""An encoder's graph, filled with weights at one precision, as a folder in the cache."""

import hashlib
import json
import logging
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

from xxhash import xxh3_128

from grouptalk.encoders.cache import ensure
from grouptalk.errors import EncoderUnavailable

# Part of every fingerprint. Raise it when a graph or its calibration changes.
GRAPH_VERSION = 3

GRAPH_FILE, DATA_FILE = "encoder.onnx", "encoder.data"
_CHECKSUMS_FILE = "checksums.json"

log = logging.getLogger(__name__)


def compiled_graph(folder: Path, name: str, precision: str, find_weights: Callable[[], Path]) -> Path:
    """The ONNX file in `folder`. The weights are looked for only if it has to be built."""

    def make(target: Path) -> None:
        weights = find_weights()
        # A warning, since that also reaches whoever waits at a command or a script with no log set up.
        log.warning("Building the %s graph of %s. This is done once, and can take minutes.", precision, name)
        for abandoned in target.parent.glob(f"{target.name}.*.partial"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A name of its own, since the child of a killed process may still be writing.
        partial = target.with_name(f"{target.name}.{uuid.uuid4().hex}.partial")
        partial.mkdir()
        try:
            _build(name, precision, weights, partial)
            (partial / _CHECKSUMS_FILE).write_text(json.dumps(_checksums(partial)))
            shutil.rmtree(target, ignore_errors=True)
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    return ensure(folder, is_whole=_is_whole, make=make) / GRAPH_FILE


def _build(name: str, precision: str, weights: Path, folder: Path) -> None:
    # In a child process, because a server would never get back the memory that building takes.
    # -P keeps the working folder off the child's import path.
    command = [sys.executable, "-P", "-m", "grouptalk.encoders.graphs", name, precision, weights, folder]
    child = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or "the process was killed; it needs 2 GB of memory"
        raise EncoderUnavailable(f"Cannot build the {name} encoder from {weights}: {cause}")


def _checksums(folder: Path) -> dict[str, str]:
    return {name: _checksum(folder / name) for name in (GRAPH_FILE, DATA_FILE)}


def _checksum(path: Path) -> str:
    """It only has to notice damage, and SHA-256 would add seconds to every start."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def _is_whole(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _CHECKSUMS_FILE).read_bytes()) == _checksums(folder))
    except (OSError, ValueError):
        return False
