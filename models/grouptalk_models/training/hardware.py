"""Picks the device and the number format that torch trains with."""

import ctypes
import logging
from collections.abc import Mapping
from contextlib import suppress

import torch

from grouptalk.errors import Unavailable
from grouptalk.settings import Settings, cpu_quota

_GLIBC_TRIM_THRESHOLD, _GLIBC_MMAP_THRESHOLD = -1, -3

logger = logging.getLogger(__name__)


def prepare_device(settings: Settings) -> torch.device:
    torch.set_num_threads(settings.threads or cpu_quota())
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    if settings.device == "cpu":
        return torch.device("cpu")
    fault = _cuda_fault()
    if fault and settings.device == "cuda":
        raise Unavailable(f"GROUPTALK_DEVICE is cuda, but {fault}. Check nvidia-smi, or set it to cpu.")
    if fault and torch.cuda.is_available():
        logger.warning("Training on the CPU, since %s.", fault)
    return torch.device("cpu" if fault else "cuda")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 where it is faster than fp32."""
    if device.type == "cuda":
        is_faster = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_faster = gains_from_bf16(torch.cpu.get_capabilities())
    return torch.autocast(device.type, torch.bfloat16, enabled=is_faster)


def gains_from_bf16(cpu: Mapping[str, object]) -> bool:
    """Intel's AVX-512 multiplies bf16 at 0.6 of its pace in fp32, and emulation is a hundred times slower."""
    is_amd = cpu.get("sse4a")
    return bool(cpu.get("avx512_bf16") and (is_amd or cpu.get("amx_bf16")))


def _cuda_fault() -> str | None:
    """On a card that is older than its kernels, torch reports CUDA and fails at the first operation."""
    if not torch.cuda.is_available():
        return "torch sees no GPU"
    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return f"torch cannot compute on the GPU ({reason})"
    return None


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and the next step pays to fault it in again."""
    with suppress(OSError, AttributeError):
        glibc = ctypes.CDLL("libc.so.6")
        glibc.mallopt(_GLIBC_MMAP_THRESHOLD, 256 << 20)
        glibc.mallopt(_GLIBC_TRIM_THRESHOLD, 1 << 30)
