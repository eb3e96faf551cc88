"""An encoder's graph, filled with weights at one precision, as a folder in the cache."""

import json
import logging
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

from grouptalk.encoders.cache import ensure
from grouptalk.errors import EncoderUnavailable
from grouptalk.hashing import sha256_of

# Part of every fingerprint. Raise it when a graph or its calibration changes.
GRAPH_VERSION = 2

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
    return {name: sha256_of(folder / name) for name in (GRAPH_FILE, DATA_FILE)}


def _is_whole(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _CHECKSUMS_FILE).read_bytes()) == _checksums(folder))
    except (OSError, ValueError):
        return False
