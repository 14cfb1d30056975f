"""Keeping XLA's temporary memory between steps.

XLA allocates one block for all temporaries of a call, and frees it afterwards. glibc hands a large
block back to the system each time, so every step would fault all of its pages in again.
"""

import ctypes
import os
import platform

from samediff.errors import ConfigError, choices

# From <malloc.h>.
_M_TOP_PAD = -2
_M_MMAP_MAX = -4

# A thread's heap holds 64 MiB at most, so larger blocks are still mapped afresh. M_ARENA_MAX=1
# would keep those too, but then threads wait for each other in malloc, which slows smaller models.
_SETTINGS = {
    _M_MMAP_MAX: 0,  # Take large blocks from the heap, where they can be used again.
    _M_TOP_PAD: 64 << 20,  # Keep this much free memory at the end of each heap.
}


def keep_freed_memory() -> str:
    """Tune glibc's allocator for the whole process, and return a phrase that says what was done."""
    setting = os.environ.get("SAMEDIFF_MALLOC") or "on"
    if setting not in ("on", "off"):
        raise ConfigError(
            f"SAMEDIFF_MALLOC={setting!r} is unknown. {choices(setting, ['on', 'off'])}"
        )
    if setting == "off":
        return "unchanged (SAMEDIFF_MALLOC=off)"
    if platform.libc_ver()[0] != "glibc":
        return "unchanged (not glibc)"
    mallopt = ctypes.CDLL(None).mallopt
    if not all(mallopt(option, value) for option, value in _SETTINGS.items()):
        return "unchanged (malloc refused the settings)"
    return "glibc keeps freed memory"
