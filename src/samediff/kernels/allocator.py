"""Keeping XLA's temporary memory between steps.

XLA allocates one block for all temporaries of a call, and frees it afterwards. glibc hands a large
block back to the system each time, so every step would fault all of its pages in again.
"""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

import ctypes
import math
import os
import platform
from typing import Any

import jax
import numpy as np

from samediff.kernels.switches import is_on

# From <malloc.h>.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_MAX = -4

_SETTINGS = {
    _M_MMAP_MAX: 0,  # Take large blocks from the heap, where they can be used again.
    _M_TOP_PAD: 64 << 20,  # Keep the whole heap of each thread but the main one.
    _M_TRIM_THRESHOLD: 2**31 - 1,  # Keep this much free memory at the end of the main heap.
}
_IN_BACKGROUND = "jax_cpu_enable_async_dispatch"
_COPIED_AT_ONCE = 100 << 10
_ALIGNMENT = 64


def keep_freed_memory() -> str:
    """Tune glibc's allocator for the whole process, and return a phrase that says what was done."""
    if not is_on("SAMEDIFF_MALLOC", by_default=True):
        return "unchanged (SAMEDIFF_MALLOC=off)"
    if platform.libc_ver()[0] != "glibc":
        return "unchanged (not glibc)"
    mallopt = ctypes.CDLL(None).mallopt
    if not all(mallopt(option, value) for option, value in _SETTINGS.items()):
        return "unchanged (malloc refused the settings)"
    # Only the main thread's heap holds blocks above 64 MiB, so calls must not move to another.
    # JAX reads this when its backend starts. M_ARENA_MAX=1 would serve too, but then threads wait
    # for each other in malloc.
    if _IN_BACKGROUND.upper() not in os.environ:
        jax.config.update(_IN_BACKGROUND, False)
    return "glibc keeps freed memory"


def is_large(arguments: Any) -> bool:
    """Whether JAX would leave it to another thread to copy one of these arrays."""
    return any(map(_is_large, jax.tree.leaves(arguments)))


def arrived(arguments: Any) -> Any:
    """The arguments of a call, with the large ones in memory that the CPU device takes as it is.

    Else another thread would copy them, and the call would run there, and so off the main heap.
    """
    if not is_large(arguments) or jax.default_backend() != "cpu":
        return arguments
    return jax.tree.map(lambda x: aligned_copy(x) if _needs_copy(x) else x, arguments)


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """An empty array that JAX makes a CPU array of without copying it."""
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(dtype).reshape(shape)


def aligned_copy(x: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    copy = aligned(x.shape, x.dtype)
    copy[...] = x
    return copy


def _needs_copy(x: Any) -> bool:
    return _is_large(x) and bool(x.ctypes.data % _ALIGNMENT or not x.flags.c_contiguous)


def _is_large(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.nbytes >= _COPIED_AT_ONCE
