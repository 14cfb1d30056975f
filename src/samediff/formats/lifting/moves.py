"""The ops that only move values about, on NumPy arrays of tags or of weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samediff import ops
from samediff.arrays import Array
from samediff.errors import UnsupportedError


def _split(x: Array, *, parts: Any, axis: int) -> list[Array]:
    if isinstance(parts, int):
        return np.split(x, parts, axis)
    rest = x.shape[axis] - sum(parts) - 1
    return np.split(x, np.cumsum([rest if n == -1 else n for n in parts[:-1]], dtype=int), axis)


def _get(x: Array, *arrays: Array, index: tuple[Any, ...]) -> Any:
    if "mask" in index:
        raise UnsupportedError("an index of booleans")
    given = iter(arrays)

    def item(entry: Any) -> Any:
        if entry == "array":
            return next(given)
        return slice(*entry) if isinstance(entry, tuple) else ... if entry == "..." else entry

    return x[tuple(map(item, index))]


def _resize(x: Array, *, method: str, **settings: Any) -> Any:
    if method != "nearest" and x.dtype.kind == "i":
        raise UnsupportedError(f"resizing by the method {method!r}")
    return ops.image.resize(x, method=method, **settings)


MOVES: dict[str, Callable[..., Any]] = {
    "base.broadcast_to": lambda x, *, shape: np.broadcast_to(x, shape),
    "base.concat": lambda *xs, axis: np.concatenate(xs, axis),
    "base.expand_dims": np.expand_dims,
    "base.flip": np.flip,
    "base.gather": np.take,
    "base.identity": lambda x: x,
    "base.permute": np.transpose,
    "base.repeat": np.repeat,
    "base.reshape": lambda x, *, shape: np.reshape(x, shape),
    "base.split": _split,
    "base.squeeze": np.squeeze,
    "base.stack": lambda *xs, axis: np.stack(xs, axis),
    "base.tile": lambda x, *, repeats: np.tile(x, repeats),
    "base.transpose": np.transpose,
    "base.unstack": lambda x, *, axis: [*np.moveaxis(x, axis, 0)],
    "image.resize": _resize,
    "index.get": _get,
}
JOINS = ("base.concat", "base.stack")
"""The moves that take data in more than their first input."""

_FAR = 2**30  # Exporters write a bound beyond this for "to the end".


def check_bounds(index: tuple[Any, ...], shapes: list[tuple[int, ...]]) -> None:
    """Refuse a slice of a free axis that cuts only sizes beyond those of the trials."""
    entries = [entry for entry in index if entry is not None]
    for place, entry in enumerate(entries):
        axis = place - len(entries) if "..." in entries[:place] else place
        if isinstance(entry, tuple) and len(sizes := {shape[axis] for shape in shapes}) > 1:
            for bound in entry[:2]:
                if bound is not None and max(sizes) <= abs(bound) < _FAR:
                    raise UnsupportedError(f"a slice at {bound} of an axis whose size is free")
