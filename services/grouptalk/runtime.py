"""The one way to ONNX Runtime: it picks the device and the number of threads."""

import functools
import logging
import os
from pathlib import Path
from typing import Literal, TypeAlias

from grouptalk.errors import EncoderUnavailable
from grouptalk.settings import Settings, cpu_quota

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import

import onnxruntime

Device = Literal["cpu", "cuda"]
Session: TypeAlias = onnxruntime.InferenceSession

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_ERRORS_ONLY = 3
# Long enough to bridge the gap between two operators, too short to take a core from another session.
_SPIN_MICROSECONDS = 200

log = logging.getLogger(__name__)


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.threads: int = settings.threads or cpu_quota()
        self.device: Device = _pick_device(settings.device)

    def session(self, model: Path | bytes, *, threads: int | None = None) -> Session:
        """Load a graph. Any number of threads may run the session at once."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or self.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        options.add_session_config_entry("session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS))
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Left to itself, CUDA rounds fp32 products to TF32's ten bits.
        providers = [(_CUDA, {"use_tf32": 0}), _CPU] if self.device == "cuda" else [_CPU]
        session = onnxruntime.InferenceSession(model, options, providers=providers)
        session.disable_fallback()
        if self.device == "cuda" and _CUDA not in session.get_providers():
            raise EncoderUnavailable(
                "ONNX Runtime could not put the model on the GPU. Check the GPU's free memory, "
                "or set GROUPTALK_DEVICE=cpu."
            )
        return session


def _pick_device(asked: str) -> Device:
    if asked == "cpu":
        return "cpu"
    obstacle = _cuda_obstacle()
    if obstacle is None:
        return "cuda"
    if asked == "cuda":
        raise EncoderUnavailable(f"GROUPTALK_DEVICE is cuda, but {obstacle}, or set GROUPTALK_DEVICE=cpu.")
    return "cpu"


@functools.cache
def _cuda_obstacle() -> str | None:
    """Why CUDA cannot be used, with the remedy; None if it can."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime has no CUDA. Install onnxruntime-gpu with scripts/use-gpu"
    from onnxruntime.datasets import get_example

    # A missing library or driver shows only when a session starts, and then as a silent move to the CPU.
    onnxruntime.preload_dlls()
    trial = onnxruntime.InferenceSession(get_example("mul_1.onnx"), providers=[_CUDA, _CPU])
    if _CUDA in trial.get_providers():
        return None
    log.warning("onnxruntime-gpu is installed, but CUDA did not start.")
    return "CUDA did not start. Check that nvidia-smi sees a GPU and that CUDA and cuDNN are installed"
