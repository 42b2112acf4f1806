"""Keeping a process's memory to what it uses."""

import ctypes
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGE_BYTES = 2**22


def release_freed_memory() -> None:
    """glibc keeps what a parser or an importer has freed until it is told otherwise. Other allocators lack the call."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            ctypes.CDLL(None).malloc_trim(0)


def untouched_zeros(count: int, dtype: Any) -> NDArray[Any]:
    """Zeros that take no memory until they are written. numpy's may lie in freed memory, which is then all cleared."""
    if (size := count * np.dtype(dtype).itemsize) < LARGE_BYTES:
        return np.zeros(count, dtype)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # numpy asks for huge pages too, where there are any.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype)
