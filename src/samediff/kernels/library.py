"""Finding, checking and registering the compiled kernels."""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

import ctypes
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from samediff.errors import UnsupportedError

INSTRUCTION_SETS = ("portable", "avx2", "avx512")
"""From the slowest to the fastest."""

HANDLERS = (
    *("conv", "conv_dx", "conv_dw", "winograd", "winograd_dw"),
    *("depthwise", "depthwise_dx", "depthwise_dw"),
    *("max_pool", "unpool", "sum_pool", "spread"),
    *("moments", "scale", "batch_norm_backward"),
    *("product", "column_sums", "lstm", "lstm_backward"),
    *("attention", "attention_backward", "layer_norm", "layer_norm_backward"),
    *("pack", "product_packed", "conv_packed", "pack_winograd", "winograd_packed"),
    *("adam", "adam_of_product", "adam_deferred", "adam_catch_up", "sum_of_squares"),
    *("lookup", "gather_rows"),
)
"""The names given to SAMEDIFF_HANDLER in native/. XLA needs none of those in glue.cc."""

_REINSTALL = "pip install --force-reinstall --no-deps --no-cache-dir"


class Library:
    """The kernels for one instruction set, registered with XLA.

    Raises `UnsupportedError`, with the reason and the fix, if they cannot be used.
    """

    def __init__(self, instruction_set: str, path: Path) -> None:
        self.instruction_set = instruction_set
        self._handle = _open(path)
        try:
            _check_ffi_version(self._handle)
            # Before the backend is up JAX only queues a handler, and a bad one then stops it.
            jax.devices("cpu")
            for name in HANDLERS:
                handler = getattr(self._handle, f"samediff_{name}")
                jax.ffi.register_ffi_target(self._target(name), jax.ffi.pycapsule(handler))
            self._run = self._handle.samediff_run
            self._run.argtypes, self._run.restype = [ctypes.c_void_p] * 2, ctypes.c_char_p
        except (AttributeError, OSError, RuntimeError) as error:
            raise UnsupportedError(
                f"JAX did not accept the kernels in {path} ({error}); check that JAX can use "
                f"the CPU, then reinstall samediff with `{_REINSTALL}`."
            ) from error

    def call(
        self, name: str, result: Any, *operands: Array, in_place: int = 0, **attributes: Any
    ) -> Any:
        """Call a handler. `result` describes its array, or a tuple of them.

        The first `in_place` results start as the first operands.
        """
        aliases = {place: place for place in range(in_place)}
        call = jax.ffi.ffi_call(self._target(name), result, input_output_aliases=aliases)
        return call(*operands, **attributes)

    def packed_floats(self, depth: int, columns: int) -> int:
        """The room that a packed matrix takes."""
        size = self._handle.samediff_packed_floats
        size.restype = ctypes.c_int64
        return int(size(ctypes.c_int64(depth), ctypes.c_int64(columns)))

    def handler_of(self, target: str) -> str | None:
        """The handler that XLA knows by this name, if it is one of these."""
        return next((name for name in HANDLERS if self._target(name) == target), None)

    def address(self, handler: str) -> int:
        """Where its code lies."""
        return ctypes.cast(getattr(self._handle, f"samediff_{handler}"), ctypes.c_void_p).value or 0

    def run(self, program: int, addresses: Any) -> None:
        """Run the `Script` that is encoded at this address."""
        if error := self._run(program, addresses):
            raise jax.errors.JaxRuntimeError(error.decode())

    def _target(self, name: str) -> str:
        return f"samediff_{self.instruction_set}_{name}"


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    """Describe a float32 result for `Library.call`."""
    return jax.ShapeDtypeStruct(shape, np.float32)


def absent() -> Array:
    """What a handler takes for an array that is left out."""
    return np.zeros(0, np.float32)  # type: ignore[return-value]


def runnable() -> dict[str, Path]:
    """Return the installed libraries that this processor runs, from the slowest to the fastest."""
    # In an editable install the package has two folders: its sources and what was built.
    folders: Sequence[str] = sys.modules[__package__].__path__
    paths = {
        name: path
        for name in INSTRUCTION_SETS
        for folder in folders
        if (path := Path(folder, f"libsamediff_{name}.so")).is_file()
    }
    if "portable" not in paths:
        raise UnsupportedError(
            "samediff was installed without a C++ compiler that builds its kernels; install GCC "
            f"or Clang (Linux, macOS), then reinstall samediff with `{_REINSTALL}`."
        )
    cpu_runs = _open(paths["portable"]).samediff_cpu_runs
    cpu_runs.restype = ctypes.c_bool
    return {name: path for name, path in paths.items() if cpu_runs(name.encode())}


def _open(path: Path) -> ctypes.CDLL:
    try:
        handle = ctypes.CDLL(str(path))
        handle.samediff_cpu_runs  # noqa: B018  (raises if the library is not ours)
    except (AttributeError, OSError) as error:
        raise UnsupportedError(
            f"The kernels did not load ({error}); reinstall samediff with `{_REINSTALL}`."
        ) from error
    return handle


def _check_ffi_version(handle: ctypes.CDLL) -> None:
    built = handle.samediff_ffi_major(), handle.samediff_ffi_minor()
    offered = _jaxlib_ffi_version()
    if built[0] != offered[0] or built[1] > offered[1]:
        raise UnsupportedError(
            f"The kernels were built for XLA's FFI {built[0]}.{built[1]}, but this jaxlib has "
            f"{offered[0]}.{offered[1]}; upgrade JAX and samediff."
        )


def _jaxlib_ffi_version() -> tuple[int, int]:
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text(encoding="utf-8")
    version = dict(re.findall(r"#define XLA_FFI_API_(MAJOR|MINOR) (\d+)", header))
    if len(version) != 2:
        raise RuntimeError("jaxlib's headers name no FFI version")
    return int(version["MAJOR"]), int(version["MINOR"])
