"""An op's own definition as a jaxpr, in which the sizes that only a run will tell are symbols.

A graph does not record which of its free sizes are equal, and JAX must be told. So the op is first
tried on numbers, to find the sizes that it needs to be equal.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import InconclusiveDimensionOperation
from jax.interpreters.partial_eval import dce_jaxpr

from samediff.errors import SameDiffError, UnsupportedError
from samediff.formats.onnx_export.interpreter import Interpreter
from samediff.formats.onnx_export.wires import Builder, Wire
from samediff.graph.plan import engine
from samediff.ops.checks import collecting
from samediff.ops.table import MISFITS, Attributes, shell

_Hole = tuple[int, int]
"""A free size: the place of an input, and an axis."""

_SIZE = 840  # Many numbers divide it.
_MOST_TRIES, _MOST_TIED = 400, 14
_NEEDS_SIZES = "it can be written only where more of its inputs' sizes are fixed. State them"


def traced(
    g: Builder, function: Callable[..., Any], inputs: Sequence[Any], **settings: Any
) -> list[Wire]:
    """Add `function(*inputs, **settings)`, which is written in JAX."""
    specs = tuple((x.sizes, x.dtype) if isinstance(x, Wire) else x for x in inputs)
    jaxpr, symbols = _trace(function, Attributes({"specs": specs, **settings}))
    sizes = {name: (inputs[place], axis) for name, (place, axis) in symbols.items()}
    return Interpreter(g, sizes).run(jaxpr, [x for x in inputs if isinstance(x, Wire)])


def element_wise(
    g: Builder, function: Callable[..., Any], inputs: Sequence[Any], **settings: Any
) -> list[Wire]:
    """Like `traced`, but on scalars, which leaves the broadcasting to ONNX."""
    specs = tuple(((), x.dtype) if isinstance(x, Wire) else x for x in inputs)
    jaxpr, _ = _trace(function, Attributes({"specs": specs, **settings}))
    wires = [x for x in inputs if isinstance(x, Wire)]
    (y,) = Interpreter(g, {}).run(jaxpr, wires)
    for x, is_used in zip(wires, dce_jaxpr(jaxpr.jaxpr, [True])[1], strict=True):
        y = y if is_used else y.expand(x.dims())
    return [y]


@functools.lru_cache(maxsize=1024)
def _trace(function: Callable[..., Any], key: Attributes) -> tuple[Any, dict[str, _Hole]]:
    trial = _Trial(function, **key.values)
    sizes: dict[_Hole, Any] = trial.pinned()
    groups = trial.groups([hole for hole in trial.holes if hole not in sizes], sizes)
    symbols = {f"n{number}": group[0] for number, group in enumerate(groups)}
    for group, symbol in zip(groups, jax.export.symbolic_shape(",".join(symbols)), strict=True):
        sizes |= dict.fromkeys(group, symbol)
    try:
        return trial.jaxpr(sizes), symbols
    except (*MISFITS, InconclusiveDimensionOperation, SameDiffError) as error:
        raise UnsupportedError(_NEEDS_SIZES if trial.holes else str(error).rstrip(".")) from error


class _Trial:
    def __init__(self, function: Callable[..., Any], specs: Sequence[Any], **settings: Any) -> None:
        self.function, self.specs = functools.partial(function, **settings), specs
        self.arrays = {place: x for place, x in enumerate(specs) if isinstance(x, tuple)}
        self.holes = [
            (place, axis)
            for place, (shape, _) in self.arrays.items()
            for axis, size in enumerate(shape)
            if size is None
        ]

    def jaxpr(self, sizes: dict[_Hole, Any]) -> Any:
        def run(*arrays: Any) -> Any:
            given = dict(enumerate(self.specs)) | dict(zip(self.arrays, arrays, strict=True))
            return self.function(*(x if x is None else jnp.asarray(x) for x in given.values()))

        shells = [
            shell([sizes.get((place, axis), n) for axis, n in enumerate(shape)], dtype)
            for place, (shape, dtype) in self.arrays.items()
        ]
        with engine(), collecting():
            return jax.make_jaxpr(run)(*shells)

    def suits(self, sizes: dict[_Hole, int]) -> bool:
        try:
            self.jaxpr(dict.fromkeys(self.holes, _SIZE) | sizes)
        except (*MISFITS, SameDiffError):
            return False
        return True

    def pinned(self) -> dict[_Hole, int]:
        """The free sizes that must equal a fixed one."""
        fixed = sorted({n for shape, _ in self.arrays.values() for n in shape if n and n > 1})
        choices = (
            dict(zip(holes, sizes, strict=True))
            for count in range(len(self.holes) + 1)
            for holes in itertools.combinations(self.holes, count)
            for sizes in itertools.product(fixed, repeat=count)
        )
        for sizes in itertools.islice(choices, _MOST_TRIES):
            if not self.holes or self.suits(sizes):
                if sizes and self.suits({hole: 2 * n for hole, n in sizes.items()}):
                    break
                return sizes
        raise UnsupportedError(_NEEDS_SIZES)

    def groups(self, holes: list[_Hole], pinned: dict[_Hole, int]) -> list[list[_Hole]]:
        """Split `holes` into the smallest groups that may differ from all other sizes."""
        if len(holes) > _MOST_TIED:
            raise UnsupportedError(_NEEDS_SIZES)
        for count in range(1, len(holes) // 2 + 1):
            for group in itertools.combinations(holes, count):
                if any(
                    self.suits(pinned | dict.fromkeys(group, n)) for n in (_SIZE // 2, 2 * _SIZE)
                ):
                    rest = [hole for hole in holes if hole not in group]
                    return [[*group], *self.groups(rest, pinned)]
        return [holes] if holes else []
