"""How much memory is handed out. In a used kernel, that can grow for long before the process does."""

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from tfmagic.probe.devices.runtime import initialised_context


class _MallocInfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("arena", "_1", "_2", "_3", "mapped", "_5", "_6", "in_use", "spare", "_9")
    )


@functools.cache
def _mallinfo() -> Callable[[], Any] | None:
    """glibc has it from 2.33 on."""
    read = getattr(ctypes.CDLL(None), "mallinfo2", None) if sys.platform == "linux" else None
    if read is not None:
        read.restype = _MallocInfo
    return read


def by_malloc() -> tuple[int, int]:
    """What is in use, and what was given back and is kept for reuse."""
    info = read() if (read := _mallinfo()) else None
    return (info.in_use + info.mapped, info.spare) if info else (0, 0)


def by_tensorflow(figure: str = "current") -> int:
    """With oneDNN, large tensors come from a pool of its own. Without, TensorFlow keeps no count."""
    with contextlib.suppress(ValueError):
        if context := initialised_context():
            return int(context.get_memory_info("CPU:0")[figure])
    return 0


def kept_for_reuse() -> int:
    """That pool never shrinks, so the system counts as taken what tensors can have again."""
    return by_tensorflow("peak") - by_tensorflow()
