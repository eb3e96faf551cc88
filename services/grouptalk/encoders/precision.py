"""Which numbers an encoder computes with."""

import functools

import numpy as np

from grouptalk.errors import EncoderUnavailable
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings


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
    from onnx.parser import parse_model

    model = parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        probe (uint8[4, 64] a, int8[64, 16] b) => (int32[4, 16] c) { c = MatMulInteger(a, b) }
    """)
    session = Runtime(Settings(device="cpu")).session(model.SerializeToString(), threads=1)
    (product,) = session.run(
        None, {"a": np.full((4, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    )
    return bool((product != 64 * 255 * 127).any())
