"""An encoder with nothing around it."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from benchmarks.speed.photos import median_ms, web_photos
from grouptalk.encoders import load_encoder
from grouptalk.encoders.compiled import GRAPH_FILE
from grouptalk.images import decode_image
from grouptalk.runtime import Runtime, onnxruntime
from grouptalk.settings import Settings


@dataclass(frozen=True)
class EncoderTimes:
    stock_ms: float
    tuned_ms: float
    rate_one_at_a_time: float  # photos a second, every thread on one photo
    rate_side_by_side: float  # one photo on each thread

    @property
    def rate(self) -> float:
        return max(self.rate_one_at_a_time, self.rate_side_by_side)


def measure_encoder(name: str, count: int) -> EncoderTimes:
    pixels = [decode_image(photo).pixels[None] for photo in web_photos(count)]
    stock_ms = _stock_ms(name, pixels)
    tuned_ms = median_ms(load_encoder(name, Settings()).encode, pixels)
    single, threads = load_encoder(name, Settings(threads=1)), Runtime(Settings()).threads
    single.encode(pixels[0])
    with ThreadPoolExecutor(threads) as pool:
        started = time.perf_counter()
        list(pool.map(single.encode, pixels * threads))
        side_by_side = count * threads / (time.perf_counter() - started)
    return EncoderTimes(stock_ms, tuned_ms, 1000 / tuned_ms, side_by_side)


def _stock_ms(name: str, pixels: list[np.ndarray]) -> float:
    """The fp32 graph, which has only standard operators, in a session with default options."""
    settings = Settings(precision="fp32", device="cpu")
    graph = settings.cache / "encoders" / load_encoder(name, settings).fingerprint / GRAPH_FILE
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = Runtime(settings).threads  # its default counts the host's cores
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return median_ms(lambda photo: session.run(None, {"pixels": photo}), pixels)
