"""Runs an encoder, so that a photo's vector never depends on the photos beside it."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from grouptalk.encoders.compiled import GRAPH_VERSION, compiled_graph
from grouptalk.encoders.precision import choose_precision
from grouptalk.encoders.specs import EncoderSpec, find_spec
from grouptalk.encoders.weights import digest_of, encoder_weights
from grouptalk.runtime import Runtime, Session
from grouptalk.settings import Settings

_CUDA_BATCH = 8

log = logging.getLogger(__name__)


class Encoder:
    def __init__(self, spec: EncoderSpec, graph: Path, runtime: Runtime) -> None:
        self.name = spec.name
        self.side = spec.side
        self.gigaflops = spec.gigaflops
        self.device = runtime.device
        self.fingerprint = graph.parent.name
        """Names the weights, the precision and the graph: a key for cached features."""
        self.batch_size = _CUDA_BATCH if runtime.device == "cuda" else 1
        """Photos per pass. Handing `encode` more at a time saves nothing."""
        self._graph, self._runtime = graph, runtime
        self._session = runtime.session(graph)
        self.dim: int = self._session.get_outputs()[0].shape[1]
        self._one_thread_session: Session | None = None
        self._at_work: set[object] = set()
        self._lock = threading.Lock()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Wrap all the work on a photo in this, so that `encode` knows how many cores are taken."""
        self._at_work.add(token := object())
        try:
            yield
        finally:
            self._at_work.remove(token)

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """pixels: (batch, side, side, 3), RGB. Returns (batch, dim). Threads may call this at once."""
        side = self.side
        if pixels.dtype != np.uint8 or pixels.shape[1:] != (side, side, 3):
            raise ValueError(f"Expected uint8 (batch, {side}, {side}, 3), got {pixels.dtype} {pixels.shape}.")
        # Kernels, and so rounding, are chosen by shape. Every pass has the same one: a short batch is padded.
        size = self.batch_size
        batch = np.zeros((size, side, side, 3), np.uint8)
        output = np.empty((size, self.dim), np.float32)
        features = np.empty((len(pixels), self.dim), np.float32)
        session = self._session_for_now()
        binding = session.io_binding()
        binding.bind_output("features", "cpu", 0, np.float32, output.shape, output.ctypes.data)
        for start in range(0, len(pixels), size):
            count = min(size, len(pixels) - start)
            batch[:count] = pixels[start : start + count]
            binding.bind_cpu_input("pixels", batch)  # on CUDA, this is the copy to the device
            session.run_with_iobinding(binding)
            features[start : start + count] = output[:count]
        return features

    def _session_for_now(self) -> Session:
        """With a photo for each core, threads that share a pass would only wait for each other."""
        if self.device == "cuda" or not 1 < self._runtime.threads <= len(self._at_work):
            return self._session
        with self._lock:  # made on first need, as it holds the weights a second time
            if self._one_thread_session is None and self._graph.exists():  # the cache may be cleared
                self._one_thread_session = self._runtime.session(self._graph, threads=1)
            return self._one_thread_session or self._session


# Held weakly: an encoder's memory is freed with the last model that uses it.
_loaded: WeakValueDictionary[tuple[object, ...], Encoder] = WeakValueDictionary()
_loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def load_encoder(name: str, settings: Settings, *, weights: Path | None = None) -> Encoder:
    """The process's one copy of an encoder. `weights` replaces the published ones with fine-tuned ones."""
    spec, runtime = find_spec(name), Runtime(settings)
    folder, precision = _graph_folder(spec, settings, runtime, weights)
    key = (folder, runtime.device, runtime.threads)
    with _loading[name]:
        encoder = _loaded.get(key)
        if encoder is None:
            graph = compiled_graph(
                folder, name, precision, lambda: weights or encoder_weights(name, settings)
            )
            if weights:  # a copy of what the data folder keeps private
                with suppress(OSError):  # a filled cache may be read-only
                    folder.chmod(0o700)
            encoder = _loaded[key] = Encoder(spec, graph, runtime)
            log.info("Loaded %s on %s with %d threads.", encoder.fingerprint, runtime.device, runtime.threads)
    return encoder


def prepare_encoder(name: str, settings: Settings) -> Path:
    """Download and build an encoder without loading it, repairing what is damaged. Returns its weights."""
    weights = encoder_weights(name, settings)
    folder, precision = _graph_folder(find_spec(name), settings, Runtime(settings), None)
    compiled_graph(folder, name, precision, lambda: weights)
    return weights


def _graph_folder(
    spec: EncoderSpec, settings: Settings, runtime: Runtime, weights: Path | None
) -> tuple[Path, str]:
    """Where the graph belongs in the cache, and its precision."""
    published = spec.hub_file if weights is None else None
    digest = published.sha256 if published else digest_of(weights or encoder_weights(spec.name, settings))
    precision = choose_precision(settings.precision, runtime, calibrated=published is not None)
    return settings.cache / "encoders" / f"{spec.name}-{digest[:16]}-{precision}-v{GRAPH_VERSION}", precision
