"""Reads NVIDIA cards through NVML, which neither starts CUDA nor takes GPU memory."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from tfmagic.probe.devices.facts import Gpu
from tfmagic.syntax.parsing import no_warnings_from


@functools.cache
def started_nvml() -> Any:
    """The pynvml module, or None without a working driver. Started once, as that can take a second."""
    with no_warnings_from("pynvml|tfmagic|importlib"):
        # The retired `pynvml` distribution, which some images still carry, warns on import.
        nvml = importlib.import_module("pynvml")
    try:
        nvml.nvmlInit()
    except nvml.NVMLError:
        return None
    return nvml


def read_gpus(nvml: Any) -> tuple[Gpu, ...]:
    if nvml is None:
        return ()
    count = _ask(nvml.nvmlDeviceGetCount) or 0
    handles = (_ask(nvml.nvmlDeviceGetHandleByIndex, index) for index in range(count))
    return tuple(_read_gpu(nvml, handle) for handle in handles if handle is not None)


def _read_gpu(nvml: Any, handle: object) -> Gpu:
    memory = _ask(nvml.nvmlDeviceGetMemoryInfo, handle)
    rates = _ask(nvml.nvmlDeviceGetUtilizationRates, handle)
    return Gpu(
        name=_text(_ask(nvml.nvmlDeviceGetName, handle)) or "NVIDIA GPU",
        uuid=_text(_ask(nvml.nvmlDeviceGetUUID, handle)),
        memory_bytes=getattr(memory, "total", None),
        memory_used_bytes=getattr(memory, "used", None),
        memory_free_bytes=getattr(memory, "free", None),
        utilisation_percent=getattr(rates, "gpu", None),
    )


def _ask(query: Callable[..., Any], *arguments: object) -> Any:
    # Any single query may be unsupported or forbidden, as on WSL and on partitioned cards.
    try:
        return query(*arguments)
    except sys.modules["pynvml"].NVMLError:
        return None


def _text(reply: str | bytes | None) -> str:
    # Older releases of the bindings answer in bytes.
    return reply.decode(errors="replace") if isinstance(reply, bytes) else reply or ""
