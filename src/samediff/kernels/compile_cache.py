"""Keeping compiled programs from one process to the next, in JAX's cache."""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

import os
import platform
import zlib
from contextlib import suppress
from pathlib import Path

import jax

from samediff.files import cache_folder
from samediff.kernels.switches import is_on

_MOST_BYTES = 512 << 20
_LEAST_SECONDS = 0.05  # A program that compiles sooner is not worth a file.


def keep_programs() -> str:
    """Turn the cache on if that is asked for, and return a phrase that says where it is."""
    wanted = is_on("SAMEDIFF_COMPILE_CACHE", by_default=False)
    if own := jax.config.values["jax_compilation_cache_dir"]:
        return f"in {own}"
    if not wanted:
        return "off (SAMEDIFF_COMPILE_CACHE=on turns it on)"
    try:
        folder = cache_folder() / "compiled" / _processor()
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:  # The latter: the user has no home.
        return f"off ({error})"
    if not os.access(folder, os.W_OK):
        return f"off ({folder} is read-only)"
    _prune(folder)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _LEAST_SECONDS)
    return f"in {folder}"


def _processor() -> str:
    """Machines may share a home folder, but not all run the same instructions."""
    features = ""
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return f"{platform.machine()}-{zlib.crc32(features.encode()):08x}"


def _prune(folder: Path) -> None:
    """Delete the oldest programs beyond the limit. Another process may be doing the same."""
    with suppress(OSError):
        files, total = [(path.stat(), path) for path in folder.iterdir()], 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if total > _MOST_BYTES:
                path.unlink()
