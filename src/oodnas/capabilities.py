"""What this machine's CPU is fast at."""

import platform
from functools import cache
from pathlib import Path

import torch


@cache
def _cpu_info() -> dict[str, str]:
    """Return what Linux says of the first core. Elsewhere it is empty, and the portable routes are taken."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().partition("\n\n")[0].splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def cpu_name() -> str:
    return _cpu_info().get("model name", platform.machine())


def instruction_sets() -> list[str]:
    """Return those of the CPU's vector instructions that decide how fast it multiplies matrices."""
    flags = _cpu_info().get("flags", "").split()
    return [name for name in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if name in flags]


@cache
def has_bf16_instructions() -> bool:
    return torch.backends.mkldnn.is_available() and any(name.endswith("bf16") for name in instruction_sets())


@cache
def prefers_onednn() -> bool:
    """Return whether oneDNN has wider fp32 kernels than torch's default, MKL, which uses AVX-512 only on Intel."""
    return "avx512f" in instruction_sets() and _cpu_info().get("vendor_id") != "GenuineIntel"
