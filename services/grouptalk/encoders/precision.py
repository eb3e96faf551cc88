"""Which numbers an encoder computes with."""

from grouptalk.errors import EncoderUnavailable
from grouptalk.runtime import Runtime


def choose_precision(asked: str, runtime: Runtime, *, calibrated: bool) -> str:
    """`fp32`, `fp16` or `int8`."""
    reduced = "fp16" if runtime.device == "cuda" else "int8"
    if asked not in ("auto", "fp32", reduced):
        raise EncoderUnavailable(
            f"GROUPTALK_PRECISION is {asked}, which does not run on the device {runtime.device}. "
            f"Use auto, {reduced} or fp32."
        )
    if asked == "fp32" or (reduced == "int8" and not calibrated):
        return "fp32"
    return reduced
