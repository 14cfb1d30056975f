"""The op table. An op is a pure function on JAX arrays, and `@op` derives the rest."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from samediff import kernels
from samediff.arrays import as_array
from samediff.errors import ConfigError, ShapeError

Tensor: TypeAlias = Any
"""What ops take and give: an array of any library, a JAX tracer or a `Symbolic`."""

_P = ParamSpec("_P")


@dataclass(frozen=True)
class Op:
    """A row of the table. Positional arguments are tensors; keyword-only ones are attributes."""

    name: str
    compute: Callable[..., Any]


class Symbolic(Protocol):
    """A variable of a graph. An op that is given one adds a node instead of computing."""

    def __samediff_op__(
        self, op: Op, inputs: tuple[Tensor, ...], attributes: Mapping[str, Any]
    ) -> Tensor:
        """Add a node for `op` and return its result."""


OPS: dict[str, Op] = {}


def op(name: str) -> Callable[[Callable[_P, Any]], Callable[_P, Tensor]]:
    """Enter a function in the table as `name`.

    The op returns JAX values if it is given any, and NumPy arrays otherwise.
    """

    def define(compute: Callable[_P, Any]) -> Callable[_P, Tensor]:
        if name in OPS:
            raise ConfigError(f"There already is an op named {name!r}. Choose another name.")
        entry = OPS[name] = Op(name, compute)
        signature = inspect.signature(compute)

        @functools.wraps(compute)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> Tensor:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            for tensor in bound.args:
                if hasattr(type(tensor), "__samediff_op__"):
                    return tensor.__samediff_op__(entry, bound.args, bound.kwargs)
            if any(isinstance(tensor, jax.Array) for tensor in bound.args):
                return entry.compute(*bound.args, **bound.kwargs)
            return _on_host_arrays(entry, bound.args, bound.kwargs)

        return call

    return define


def _on_host_arrays(entry: Op, inputs: tuple[Any, ...], attributes: Mapping[str, Any]) -> Tensor:
    kernels.start()
    # Python's numbers stay as they are, so that they take the type of the array that they meet.
    values = [
        x if x is None or type(x) in (int, float) else as_array(x, f"an input of {entry.name}")
        for x in inputs
    ]
    arrays = [x for x in values if isinstance(x, np.ndarray)]
    with jax.enable_x64(any(x.itemsize == 8 for x in arrays)):
        tensors = (jnp.asarray(x) if isinstance(x, np.ndarray) else x for x in values)
        try:
            result = entry.compute(*tensors, **attributes)
        except (TypeError, ValueError, IndexError) as error:
            came = ", ".join(f"{x.dtype}{list(x.shape)}" for x in arrays)
            raise ShapeError(f"{entry.name} cannot take {came}: {error}") from error
    # Under `jit`, even constants give a tracer.
    return jax.tree.map(lambda y: y if isinstance(y, jax.core.Tracer) else np.array(y), result)
