"""Picks the device and the number format that torch trains with."""

import ctypes
from collections.abc import Mapping
from contextlib import suppress

import torch

from grouptalk.errors import Unavailable
from grouptalk.settings import Settings, cpu_quota

_GLIBC_TRIM_THRESHOLD, _GLIBC_MMAP_THRESHOLD = -1, -3


def prepare_device(settings: Settings) -> torch.device:
    torch.set_num_threads(settings.threads or cpu_quota())
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise Unavailable(
            "GROUPTALK_DEVICE is cuda, but torch sees no GPU. Check nvidia-smi, or set it to cpu."
        )
    return torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")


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


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and the next step pays to fault it in again."""
    with suppress(OSError, AttributeError):
        glibc = ctypes.CDLL("libc.so.6")
        glibc.mallopt(_GLIBC_MMAP_THRESHOLD, 256 << 20)
        glibc.mallopt(_GLIBC_TRIM_THRESHOLD, 1 << 30)
