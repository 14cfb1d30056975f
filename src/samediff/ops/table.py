"""The op table. An op is a pure function on JAX arrays, and `@op` derives the rest."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeAlias, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from samediff import kernels
from samediff.arrays import as_array, is_array
from samediff.config import FLAG
from samediff.errors import ArgumentError, ConfigError, DataError, SameDiffError, ShapeError
from samediff.ops.checks import Check, collecting, report

Tensor: TypeAlias = Any
"""What ops take and give: an array of any library, a JAX tracer or a `Symbolic`."""

_P = ParamSpec("_P")

# What JAX and NumPy raise for shapes, types and attributes that do not go together.
MISFITS = (TypeError, ValueError, IndexError, ArithmeticError, NotImplementedError, AssertionError)


@dataclass(frozen=True, eq=False)
class Op:
    """A row of the table.

    Positional arguments are tensors. Keyword-only ones are attributes: numbers, text, None and
    tuples of them, which `compute` gets as Python values even where a graph computes them. The
    result is an array or a tuple of arrays. A graph fills in two arguments that are left at None:
    the tensor `key` with a new random key, and the attribute `training` with its own.
    """

    name: str
    compute: Callable[..., Any]
    signature: inspect.Signature
    dynamic: bool = False
    """The first size of each result depends on the data, so the op runs outside compiled code."""
    reads_shapes: bool = False
    """The op looks only at its inputs' shapes, and gives NumPy values that can serve as sizes."""


class Symbolic(Protocol):
    """A variable of a graph. An op that is given one adds a node instead of computing."""

    def __samediff_op__(
        self, op: Op, inputs: tuple[Tensor, ...], attributes: Mapping[str, Any]
    ) -> Tensor:
        """Add a node for `op` and return its result."""


OPS: dict[str, Op] = {}


def op(
    name: str, *, dynamic: bool = False, reads_shapes: bool = False
) -> Callable[[Callable[_P, Any]], Callable[..., Tensor]]:
    """Enter a function in the table as `name`.

    The op returns variables if it is given any, else JAX values if it is given any, and else
    NumPy arrays.
    """

    def define(compute: Callable[_P, Any]) -> Callable[..., Tensor]:
        if name in OPS:
            raise ConfigError(f"There already is an op named {name!r}. Choose another name.")
        entry = OPS[name] = Op(name, compute, inspect.signature(compute), dynamic, reads_shapes)

        @functools.wraps(compute)
        def call(*args: Any, **kwargs: Any) -> Tensor:
            return apply(entry, *_bound(entry, args, kwargs))

        return call

    return define


class _DefaultFloat(str):
    __slots__ = ()


DEFAULT_FLOAT = _DefaultFloat("float32")
"""The `dtype` of an op that was given none. A graph puts its own in its place."""


def _bound(entry: Op, args: Any, kwargs: Any) -> tuple[tuple[Tensor, ...], dict[str, Any]]:
    try:
        bound = entry.signature.bind(*args, **kwargs)
    except TypeError as error:
        shown = [p.replace(annotation=p.empty) for p in entry.signature.parameters.values()]
        raise ArgumentError(
            f"{entry.name} takes {inspect.Signature(shown)}, but the call has this fault: {error}. "
            "Give tensors by position, and settings by keyword."
        ) from None
    bound.apply_defaults()
    attributes = bound.kwargs
    if attributes.get("dtype") == "float32" and "dtype" not in kwargs:
        attributes["dtype"] = DEFAULT_FLOAT
    for key, setting in attributes.items():
        if isinstance(entry.signature.parameters[key].default, bool) and isinstance(setting, str):
            FLAG.check(setting, f"`{key}` of {entry.name}")
    return bound.args, attributes


def apply(entry: Op, inputs: tuple[Tensor, ...], attributes: Mapping[str, Any]) -> Tensor:
    """Compute an op, or add it to the graph of any variable that it is given."""
    attributes = {key: plain(value, key, entry.name) for key, value in attributes.items()}
    inputs = tuple(_widened(x, inputs) if type(x) is int else x for x in inputs)
    for item in leaves((*inputs, *attributes.values())):
        if is_symbolic(item):
            return item.__samediff_op__(entry, inputs, attributes)
    return _compute(entry, inputs, attributes)


def _widened(number: int, inputs: Sequence[Tensor]) -> Tensor:
    """An integer that the arrays beside it cannot hold gets a type of its own, or it would wrap."""
    dtypes = [x.dtype for x in inputs if isinstance(getattr(x, "dtype", None), np.dtype)]
    if not dtypes or any(dtype.kind not in "iu" for dtype in dtypes) or abs(number) >= 2**63:
        return number
    if any(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max for dtype in dtypes):
        return number
    return np.array(number, np.int32 if abs(number) < 2**31 else np.int64)


def is_symbolic(value: object) -> bool:
    """Whether `value` is a variable of a graph."""
    return hasattr(type(value), "__samediff_op__")


def is_number(value: object) -> bool:
    """Whether `value` is a number of Python's, which takes the type of the array that it meets."""
    return type(value) in (bool, int, float, complex)


def weak(number: complex) -> jax.Array:
    """A number of Python's as a JAX scalar that still takes the type of the array it meets."""
    try:
        return jnp.asarray(number)
    except OverflowError:
        raise DataError(
            f"The number {number} is too large for the integers in use. Pass it as a float, or as "
            "an array of a wider type."
        ) from None


def is_float(dtype: Any) -> bool:
    """Whether `dtype` is real and has a fraction. NumPy's own test misses bfloat16."""
    return bool(jnp.issubdtype(dtype, jnp.floating))


def leaves(items: Sequence[Any]) -> Iterator[Any]:
    """Walk nested tuples."""
    for item in items:
        if isinstance(item, tuple):
            yield from leaves(item)
        else:
            yield item


def plain(value: Any, key: str, name: str) -> Any:
    """The standard form of the attribute `key` of the op `name`. Variables stay as they are."""
    if value is None or type(value) in (bool, int, float, str, _DefaultFloat) or is_symbolic(value):
        return value
    if isinstance(value, list | tuple | range):
        return tuple(plain(item, key, name) for item in value)
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if isinstance(value, Tracer):
        if (value := cast(Any, value).to_concrete_value()) is None:
            raise ConfigError(
                f"`{key}` of {name} must be known before compiling, but it depends on the data. "
                "Compute it from numbers and shapes."
            )
    elif isinstance(value, str):
        return str(value)
    if is_array(value) and (array := np.asarray(value)).dtype.kind in "fiub":
        return plain(array.tolist(), key, name)
    raise ConfigError(
        f"`{key}` of {name} must be made of numbers, text and None, but got {value!r}."
    )


def shell(shape: Sequence[int], dtype: Any) -> Any:
    """What stands for an array in `jax.eval_shape`."""
    return cast(Any, jax.ShapeDtypeStruct)(tuple(shape), dtype)


def describe(dtype: Any, shape: Sequence[int | None] | None) -> str:
    """How messages show a tensor.

    >>> describe("float32", (None, 3))
    'float32[None, 3]'
    """
    return f"{dtype}{'[...]' if shape is None else list(shape)}"


@contextmanager
def blaming(title: str, inputs: Sequence[Any]) -> Iterator[None]:
    """Put the op and its inputs before what JAX, or the op itself, complains of."""
    try:
        yield
    except (*MISFITS, ShapeError) as error:
        came = ", ".join(describe(x.dtype, x.shape) for x in inputs if hasattr(x, "dtype"))
        cause = None if isinstance(error, SameDiffError) else error
        raise ShapeError(f"{title} cannot take {came or 'these settings'}: {error}") from cause


class Attributes:
    """Attributes as the key of a cache, in which 1, 1.0 and True differ."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values, self._text = values, repr(values)

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributes) and self._text == other._text


def evaluate(entry: Op, tensors: Sequence[Any], attributes: Mapping[str, Any]) -> Tensor:
    """Compute on JAX values. Outside a trace, compiling the op whole beats compiling its parts."""
    if entry.dynamic or entry.reads_shapes or any(isinstance(x, Tracer) for x in tensors):
        return entry.compute(*tensors, **attributes)
    results, checks = _compiled(entry, Attributes(attributes), tensors)
    for (_, problem), (ok, came) in checks.items():
        report(Check(ok, problem, came))
    return results


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compiled(entry: Op, attributes: Attributes, tensors: Sequence[Any]) -> tuple[Any, Any]:
    with collecting() as checks:
        results = entry.compute(*tensors, **attributes.values)
    return results, {(n, check.problem): (check.ok, check.came) for n, check in enumerate(checks)}


def _compute(entry: Op, inputs: tuple[Any, ...], attributes: Mapping[str, Any]) -> Tensor:
    if any(isinstance(x, jax.Array) for x in inputs):
        tensors = _tensors(entry, inputs, jax.Array)
        with blaming(entry.name, tensors):
            return evaluate(entry, tensors, attributes)
    kernels.start()
    with jax.enable_x64(), jax.core.eval_context():  # Arrays give arrays, even under `jit`.
        tensors = _tensors(entry, inputs, np.ndarray)
        with blaming(entry.name, tensors), jax.default_matmul_precision("highest"):
            return jax.tree.map(np.array, evaluate(entry, tensors, attributes))


def _tensors(entry: Op, inputs: tuple[Any, ...], leading: type) -> list[Any]:
    """Make JAX arrays. Floats take the type of the first array that is an instance of `leading`."""
    leaders: list[Any] = [x for x in inputs if isinstance(x, leading)]
    dtype = next((x.dtype for x in leaders if is_float(x.dtype)), None)

    def convert(x: Any) -> Any:
        if x is None or isinstance(x, jax.Array):
            return x
        if is_number(x):
            return weak(x)
        array = as_array(x, f"an input of {entry.name}", complex_too=True)
        follows = is_float(array.dtype) and not isinstance(x, leading)
        # JAX remembers how it converted an array, even once x64 has changed. A view is new to it.
        if leading is np.ndarray and not follows:
            return jax.device_put(array.view())  # `jnp.asarray` compiles for each new shape.
        return jnp.asarray(array.view(), dtype if follows else None)

    return [convert(x) for x in inputs]
