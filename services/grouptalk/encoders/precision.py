"""Which numbers an encoder computes with."""

import functools
from pathlib import Path

import numpy as np

from grouptalk.errors import EncoderUnavailable
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

# One operator, MatMulInteger(a, b). It is a file because importing `onnx` would slow every start.
_PROBE = Path(__file__).with_name("saturation_probe.onnx")


def choose_precision(asked: str, runtime: Runtime, *, calibrated: bool) -> str:
    """`fp32`, `fp16`, `int8`, or `uint8`: the int8 graph with its weights stored unsigned."""
    reduced = "fp16" if runtime.device == "cuda" else "int8"
    if asked not in ("auto", "fp32", reduced):
        raise EncoderUnavailable(
            f"GROUPTALK_PRECISION is {asked}, which does not run on the device {runtime.device}. "
            f"Use auto, {reduced} or fp32."
        )
    if asked == "fp32" or (reduced == "int8" and not calibrated):
        return "fp32"
    return "uint8" if reduced == "int8" and signed_weights_saturate() else reduced


@functools.cache
def signed_weights_saturate() -> bool:
    """x86 without VNNI adds pairs of unsigned-by-signed products in 16 bits, and silently clips the sum.

    Asking the kernel is surer than reading the CPU's flags. Unsigned weights are exact everywhere.
    """
    session = Runtime(Settings(device="cpu")).session(_PROBE, threads=1)
    largest = {"a": np.full((4, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    return bool((session.run(None, largest)[0] != 64 * 255 * 127).any())
