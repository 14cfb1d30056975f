"""Starting the engine, and choosing its kernels once per process."""

import functools
import threading
from dataclasses import dataclass

import jax

from samediff.errors import UnsupportedError
from samediff.kernels import allocator, compile_cache, library, switches
from samediff.kernels.library import INSTRUCTION_SETS, Library

_lock = threading.RLock()


@dataclass(frozen=True)
class Status:
    """What the engine runs on in this process."""

    instruction_set: str | None
    """One of "avx512", "avx2" and "portable", or None on XLA alone."""
    reason: str | None
    """Why the engine runs on XLA alone, and the fix."""
    allocator: str
    """What was done to the memory allocator."""
    compile_cache: str
    """Where compiled programs are kept, or why they are not."""


def start() -> None:
    """Tune the allocator, start JAX's backend and register the kernels, unless that is done."""
    status()


def status() -> Status:
    """Start the engine, and say what it runs on."""
    with _lock:
        return _start()


def active_library() -> Library | None:
    """Return the kernels in use, or None on XLA alone. This leaves the allocator as it is."""
    with _lock:
        return _choose()[0]


def library_in_use() -> Library | None:
    """Like `active_library`, but None where computations go to another device than the CPU."""
    return active_library() if jax.default_backend() == "cpu" else None


def are_native() -> bool:
    """Whether computations go to the CPU, and to our C++ there."""
    return library_in_use() is not None


def cudnn_in_use() -> bool:
    """Whether computations go to a GPU of NVIDIA's, and may use more than XLA."""
    chosen = jax.default_device.value or jax.default_backend()
    is_gpu = jax.default_backend() == "gpu" and getattr(chosen, "platform", chosen) != "cpu"
    return is_gpu and "cuda" in jax.devices()[0].client.platform_version and bool(_allowed())


@functools.cache
def _start() -> Status:
    _allowed()  # A misspelt setting raises before anything has changed.
    cache = compile_cache.keep_programs()
    tuning = allocator.keep_freed_memory()
    jax.devices()
    chosen, reason = _choose()
    return Status(chosen.instruction_set if chosen else None, reason, tuning, cache)


@functools.cache
def _choose() -> tuple[Library | None, str | None]:
    allowed = _allowed()
    if not allowed:
        return None, "SAMEDIFF_KERNELS is set to off; unset it to use the kernels."
    try:
        *_, (name, path) = (item for item in library.runnable().items() if item[0] in allowed)
        return Library(name, path), None
    except UnsupportedError as error:
        return None, str(error)


def _allowed() -> tuple[str, ...]:
    known = ("off", *INSTRUCTION_SETS)
    cap = switches.chosen("SAMEDIFF_KERNELS", known, known[-1])
    return INSTRUCTION_SETS[: known.index(cap)]
