"""What translators share. TensorFlow passes axes and sizes as tensors, which may be computed."""

from collections.abc import Callable
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.tensorflow.parsing import NUMBERS
from samediff.graph.model import order
from samediff.ops.table import Tensor, is_symbolic, plain

Translator = Callable[..., Any]


def bare(op: Translator, **settings: Any) -> Translator:
    """An op of ours that takes the same inputs, and none of the node's attributes."""
    return lambda *inputs: op(*inputs, **settings)


def known(x: Tensor) -> Any:
    """A constant's numbers in nested tuples. Anything else stays, for a run to work out."""
    source = x
    while source.op == "base.identity":
        source = source.inputs[-1]
    return plain(source.value, "a setting", "an op") if source.kind == "constant" else x


def scalar(x: Tensor) -> Any:
    """`known`, for one number that may have come in a vector."""
    if isinstance(value := known(x), tuple):
        (value,) = value
    return value.reshape(()) if is_symbolic(value) and value.ndim else value


def listed(x: Tensor) -> list[Any]:
    """`known`, for each entry of a vector."""
    if isinstance(value := known(x), tuple):
        return [*value]
    if x.shape == ():
        return [value]
    if x.shape is None or x.shape[0] is None:
        raise UnsupportedError(f"a number of sizes or axes that only a run tells ({x.name})")
    return [*x]


def fixed(x: Tensor) -> Any:
    """`known`, where the graph cannot be built without the numbers."""
    if not is_symbolic(value := known(x)):
        return value
    sources = [x._value, *(source for node in order([x._value]) for source in node.reads)]
    if any(source.kind == "placeholder" or source.scope for source in sources):
        raise UnsupportedError(f"a setting that only a run tells ({x.name})")
    return plain(x.eval(), "a setting", "an op")


def rank(x: Tensor) -> int:
    if x.ndim is None:
        raise UnsupportedError("an input of unknown rank (state the placeholders' shapes)")
    return int(x.ndim)


def size(x: Tensor, axis: int) -> Any:
    """A number if it is known, and else a variable."""
    return x.length(axis) if x.shape is None or x.shape[axis] is None else x.shape[axis]


def sizes(x: Tensor) -> list[Any]:
    return [size(x, axis) for axis in range(rank(x))]


def typed(x: Tensor, dtype: Any) -> Tensor:
    if str(dtype) not in NUMBERS:
        raise UnsupportedError(f"tensors of {dtype}")
    return x if x.dtype.name == str(dtype) else x.astype(str(dtype))


def only(name: str, value: Any, *allowed: Any) -> None:
    """Refuse the other values of an attribute."""
    if value not in allowed:
        raise UnsupportedError(f"{name}={value!r}")
