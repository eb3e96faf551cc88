"""An encoder with nothing around it."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from benchmarks.speed.photos import median_ms, web_photos
from grouptalk.encoders import ENCODERS, load_encoder
from grouptalk.encoders.compiled import GRAPH_FILE
from grouptalk.images import decode_image
from grouptalk.runtime import Runtime, onnxruntime
from grouptalk.settings import Settings


@dataclass(frozen=True)
class EncoderTimes:
    milliseconds: float  # every thread on one photo
    rate_side_by_side: float  # photos a second, with one on each thread

    @property
    def rate_one_at_a_time(self) -> float:
        return 1000 / self.milliseconds

    @property
    def rate(self) -> float:
        return max(self.rate_one_at_a_time, self.rate_side_by_side)


def measure_tuned(name: str, count: int) -> EncoderTimes:
    warm_up, *pixels = _pixels(name, count + 1)
    milliseconds = median_ms(load_encoder(name, Settings()).encode, [warm_up, *pixels])
    single, threads = load_encoder(name, Settings(threads=1)), Runtime(Settings()).threads
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(single.encode, [warm_up] * threads))
        started = time.perf_counter()
        list(pool.map(single.encode, pixels * threads))
        return EncoderTimes(milliseconds, count * threads / (time.perf_counter() - started))


def stock_ms(name: str, count: int) -> float:
    """The fp32 graph, which has only standard operators, in a session with default options."""
    settings = Settings(precision="fp32", device="cpu")
    graph = settings.cache / "encoders" / load_encoder(name, settings).fingerprint / GRAPH_FILE
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = Runtime(settings).threads  # its default counts the host's cores
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return median_ms(lambda photo: session.run(None, {"pixels": photo}), _pixels(name, count + 1))


def _pixels(name: str, count: int) -> list[np.ndarray]:
    return [decode_image(photo, size=ENCODERS[name].side).pixels[None] for photo in web_photos(count)]
