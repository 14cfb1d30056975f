"""The ops that are written as DL4J's own, in the forms that the rules leave them in."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from samediff.formats.flat_graph.schema import ALL_AXES, LSTM_ACTIVATIONS, TYPE_CODES
from samediff.formats.flat_graph.wires import Wire, Wiring
from samediff.graph.model import Node

Emitter = Callable[..., Wire | list[Wire]]
"""Takes the wiring, our node, and its inputs and attributes with wires in place of values."""

DRAW = "draw"
NO_GRADIENT = {
    *("gather", "scatter_nd_update", "scatter_mul", "scatter_div", "scatter_min", "scatter_max"),
    *(
        "solve",
        "cholesky",
        "matrix_determinant",
        "matrix_inverse",
        "cumprod",
        "reduce_prod",
        "gru",
        "dynamic_partition",
    ),
}
"""DL4J's ops among these whose gradient is missing or wrong."""

_C_ORDER = -ord("c")
_BY_NUMBER = {
    0: {"sqrt": 1},
    1: {"abs": 0, "sign": 1, "neg": 3, "round": 4, "ceil": 17, "floor": 18},
    2: {"isinf": 1, "isnan": 2, "isfinite": 3},
    3: {"cos": 22, "exp": 23, "log": 24, "sigmoid": 26, "sin": 27, "tanh": 29, "acos": 30}
    | {"asin": 31, "atan": 32, "sinh": 39, "cosh": 40, "tan": 41, "log1p": 44, "erf": 45}
    | {"acosh": 46, "asinh": 47, "erfc": 50, "expm1": 51, "atanh": 52},
}
"""For each family of element-wise ops, their names and numbers."""
_OUR_NAMES = {"neg": "math.negative", "sigmoid": "nn.sigmoid", "tanh": "nn.tanh"}
_PAIRWISE = {
    **{f"math.{n}": n for n in ("add", "subtract", "multiply", "divide", "maximum", "minimum")},
    "math.truncate_divide": "divide",
    "math.power": "Pow",
    "math.atan2": "tf_atan2",
    "math.logical_and": "boolean_and",
    "math.logical_or": "boolean_or",
    "bitwise.and_": "bitwise_and",
    "bitwise.or_": "bitwise_or",
    "bitwise.xor": "bitwise_xor",
}
_COMPARISONS = {
    "base.equal": "equals",
    "base.not_equal": "not_equals",
    **{f"base.{name}": name for name in ("less", "less_equal", "greater", "greater_equal")},
}
_REDUCTIONS = {"mean": (5, 0), "sum": (6, 0), "max": (6, 1), "min": (6, 2), "prod": (6, 3)}
_SCATTERS = {"add": "add", "multiply": "mul", "divide": "div", "min": "min", "max": "max"}


def _type(node: Node) -> np.dtype[Any]:
    return node.outputs[0].dtype


def _as(w: Wiring, x: Any, dtype: Any) -> Wire:
    return w.cast(x, dtype) if isinstance(x, Wire) else w.constant(x, dtype)


def _vector(w: Wiring, items: Any) -> Wire:
    """Sizes, any of which may be a wire."""
    if not isinstance(items, tuple) or not any(isinstance(item, Wire) for item in items):
        return _as(w, items, "int64")
    return w.op("stack", [_as(w, item, "int64") for item in items], "int64", ints=(0,))


def _simple(name: str, **arguments: Any) -> Emitter:
    return lambda w, node, *xs, **_: w.op(name, xs, _type(node), **arguments)


def _pairwise(name: str) -> Emitter:
    def emit(w: Wiring, node: Node, *xs: Any) -> Wire:
        dtype = (
            "int32" if _type(node).kind == "b" and not name.startswith("boolean") else _type(node)
        )
        return w.cast(w.op(name, [_as(w, x, dtype) for x in xs], dtype), _type(node))

    return emit


def _comparison(name: str) -> Emitter:
    def emit(w: Wiring, _: Node, *xs: Any) -> Wire:
        with jax.enable_x64():
            dtype = jnp.result_type(*(x.dtype if isinstance(x, Wire) else x for x in xs), np.int8)
        return w.op(name, [_as(w, x, dtype) for x in xs], bool)

    return emit


def _shift(name: str) -> Emitter:
    def emit(w: Wiring, node: Node, x: Any, shift: Any) -> Wire:
        """DL4J takes a shift modulo the width."""
        dtype = _type(node)
        x, shift, most = (
            _as(w, x, dtype),
            _as(w, shift, dtype),
            _as(w, 8 * dtype.itemsize - 1, dtype),
        )
        y = w.op(name, [x, w.op("minimum", [shift, most], dtype)], dtype)
        beyond = w.cast(w.op("greater", [shift, most], bool), dtype)
        return w.op(name, [y, beyond], dtype)

    return emit


def _reduction(name: str, family: int, number: int) -> Emitter:
    def emit(w: Wiring, node: Node, x: Wire, *, axis: Any, keepdims: bool) -> Wire:
        arguments = {"axes": axis or (ALL_AXES,), "flags": (bool(keepdims), True)}
        y = w.op(f"reduce_{name}", [x], x.dtype, family=family, number=number, **arguments)
        return w.cast(y, _type(node))

    return emit


def _argmax(w: Wiring, node: Node, x: Wire, **_: Any) -> Wire:
    last = len(node.inputs[0].shape) - 1
    return w.op(
        "argmax", [x], "int64", ints=(last,), flags=(False,), dtypes=(TYPE_CODES[_type(node)],)
    )


def _reshape(w: Wiring, _: Node, x: Wire, *, shape: Any) -> Wire:
    if isinstance(shape, tuple) and not any(isinstance(n, Wire) for n in shape):
        return w.op("reshape", [x], x.dtype, ints=(_C_ORDER, *shape))
    return w.op("reshape", [x, _vector(w, shape)], x.dtype, ints=(_C_ORDER,))


def _concat(w: Wiring, node: Node, *xs: Any, axis: int) -> Wire:
    parts, properties = [_as(w, x, _type(node)) for x in xs], {"concatDimension": np.int32(axis)}
    return w.op("concat", parts, _type(node), ints=(axis,), properties=properties)


def _strided_slice(w: Wiring, node: Node, x: Wire, *, index: Any) -> Wire:
    bounds = [
        entry if size is None else (*slice(*entry).indices(size)[:2], entry[2])
        for entry, size in zip(index, node.inputs[0].shape, strict=True)
    ]
    starts, ends, steps = zip(*bounds, strict=True)
    open_ends = sum(1 << axis for axis, end in enumerate(ends) if end is None)
    numbers = *(n or 0 for n in (*starts, *ends)), *(n or 1 for n in steps)
    return w.op("strided_slice", [x], x.dtype, ints=(0, 0, open_ends, 0, 0, *numbers))


def _scatter(w: Wiring, node: Node, x: Any, indices: Wire, updates: Any, *, mode: str) -> Wire:
    x, updates = _as(w, x, _type(node)), _as(w, updates, _type(node))
    if mode == "update":
        indices = _reshape(w, node, indices, shape=(-1, 1))
        return w.op("scatter_nd_update", [x, indices, updates], x.dtype, flags=(True,))
    return w.op(f"scatter_{_SCATTERS[mode]}", [x, indices, updates], x.dtype, flags=(True,))


def _fill(w: Wiring, node: Node, value: Any, *, shape: Any, **_: Any) -> Wire:
    dtype = "int32" if _type(node).kind == "b" else _type(node)
    return w.cast(w.op("fill", [_vector(w, shape), _as(w, value, dtype)], dtype), _type(node))


def _arange(w: Wiring, node: Node, *, start: Any, stop: Any, step: Any, **_: Any) -> Wire:
    given = [getattr(x, "dtype", np.dtype(type(x))) for x in (start, stop, step)]
    dtype = np.dtype("int64" if all(x.kind in "iu" for x in given) else "float64")
    bounds = [_as(w, x, dtype) for x in (start, stop, step)]
    return w.cast(w.op("range", bounds, dtype, dtypes=(TYPE_CODES[dtype],)), _type(node))


def _nonzero(w: Wiring, node: Node, x: Wire) -> list[Wire]:
    met = x if x.dtype == bool else w.op("not_equals", [x, w.constant(0, x.dtype)], bool)
    places = w.op("Where", [met], "int64")
    columns = (w.constant(axis, "int64") for axis in range(len(node.outputs)))
    return [w.op("gather", [places, column], "int64", ints=(1,)) for column in columns]


def _assert(w: Wiring, node: Node, x: Wire, **_: Any) -> Wire:
    truths = w.cast(
        w.op("not_equals", [w.cast(x, "float64"), w.constant(0, "float64")], bool), "int32"
    )
    least = w.op("reduce_min", [truths], "int32", family=6, number=2, axes=(ALL_AXES,))
    return waiting(w, x, w.op("Assert", [w.cast(least, bool)], bool))


def waiting(w: Wiring, x: Wire, other: Wire) -> Wire:
    """`x`, in a way that has DL4J compute `other` first, also on the way to its gradient."""
    done = w.op("greater_equal", [w.op("rank", [other], "int32"), w.constant(0, "int32")], bool)
    dtype = "int32" if x.dtype == bool else x.dtype
    return w.cast(w.op("multiply", [w.cast(x, dtype), w.cast(done, dtype)], dtype), x.dtype)


def _draw(w: Wiring, node: Node, *, shape: Any) -> Wire:
    arguments = {"floats": (0.0, 1.0), "ints": (TYPE_CODES[_type(node)],)}
    return w.op("randomuniform", [_vector(w, shape)], _type(node), **arguments)


def _convolution(name: str) -> Emitter:
    def emit(w: Wiring, node: Node, x: Wire, filters: Wire, *_: None, **settings: Any) -> Wire:
        kernel = node.inputs[1].shape[:-2]
        groups = {
            "k": kernel,
            **{key[0]: settings[key] for key in ("stride", "padding", "dilation")},
        }
        axes = "DHW"[-len(kernel) :]
        fields = {k + a: n for k, sizes in groups.items() for a, n in zip(axes, sizes, strict=True)}
        properties = fields | {"paddingMode": "VALID", "dataFormat": f"NC{axes}"}
        return w.op(
            name, [x, filters], x.dtype, ints=(*fields.values(), 0, 0), properties=properties
        )

    return emit


def _pool(name: str) -> Emitter:
    def emit(w: Wiring, _: Node, x: Wire, *, kernel: Any, stride: Any, **settings: Any) -> Wire:
        numbers = (*kernel, *stride, *settings["padding"], 1, 1, 0, 0, 0)
        return w.op(name, [x], x.dtype, ints=numbers)

    return emit


def _lstm(w: Wiring, _: Node, *tensors: Wire, **settings: Any) -> list[Wire]:
    """Only its first result is written."""
    codes = {name: code for code, name in LSTM_ACTIVATIONS.items()}
    gate, cell = settings["gate_activation"], settings["activation"]
    properties = {"gateAct": gate.upper(), "outAct": cell.upper(), "cellAct": cell.upper()}
    properties |= {"lstmdataformat": "NTS", "directionMode": "FWD", "cellClip": 0.0}
    properties |= {"retFullSequence": True, "retLastH": False, "retLastC": False}
    y = w.op(
        "lstmLayer",
        tensors[:4],
        tensors[0].dtype,
        ints=(1, 0, codes[gate], codes[cell], codes[cell]),
        floats=(0.0,),
        flags=(True, False, False, False, False, True, False, False),
        properties=properties,
    )
    # DL4J asks for this op's inputs before it has read them, and fails. It finds those of an
    # earlier node of the same name, which this one then replaces.
    w.forerun(y, "noop")
    return [w.copy(y)]


def _gru(w: Wiring, _: Node, x: Wire, *weights: Wire, **__: Any) -> list[Wire]:
    """Only its first result is written."""
    x = w.op("permute", [x], x.dtype, ints=(1, 0, 2))
    y = w.op("gru", [x, weights[3], *weights[:3]], x.dtype)
    return [w.op("permute", [y], x.dtype, ints=(1, 0, 2))]


EMITTERS: dict[str, Emitter] = {
    **{
        _OUR_NAMES.get(name, f"math.{name}"): _simple(name, family=family, number=number)
        for family, numbers in _BY_NUMBER.items()
        for name, number in numbers.items()
    },
    **{ours: _pairwise(theirs) for ours, theirs in _PAIRWISE.items()},
    **{ours: _comparison(theirs) for ours, theirs in _COMPARISONS.items()},
    **{f"base.{name}": _reduction(name, *place) for name, place in _REDUCTIONS.items()},
    "bitwise.left_shift": _shift("shift_bits"),
    "bitwise.right_shift": _shift("rshift_bits"),
    "nn.relu": lambda w, _, x, **__: w.op(
        "relu", [x], x.dtype, family=10, number=39, scalar=np.zeros((), x.dtype)
    ),
    "nn.softmax": _simple("softmax", ints=(1,), properties={"dimension": np.int32(1)}),
    "base.matmul": _simple("matmul", ints=(0, 0, 0), floats=(1.0, 0.0)),
    "base.argmax": _argmax,
    "base.cumsum": _simple("cumsum", ints=(0, 0, 0)),
    "base.cumprod": _simple("cumprod", ints=(0, 0, 0)),
    "base.cast": lambda w, node, x, **_: w.cast(x, _type(node)),
    "base.stop_gradient": _simple("stop_gradient"),
    "base.assert_true": _assert,
    "base.shape": _simple("shape_of"),
    "base.rank": lambda w, node, x: w.cast(w.op("rank", [x], "int32"), _type(node)),
    "base.size": lambda w, _, x, *, axis: (
        w.op("size", [x], "int64") if axis is None else w.op("size_at", [x], "int64", ints=(axis,))
    ),
    "base.reshape": _reshape,
    "base.permute": lambda w, _, x, *, axes: w.op("permute", [x], x.dtype, ints=axes),
    "base.flip": lambda w, _, x, *, axis: w.op("reverse", [x], x.dtype, ints=axis),
    "base.concat": _concat,
    "base.slice": lambda w, _, x, start, *, size: w.op(
        "slice", [x, w.cast(start, "int64"), _vector(w, size)], x.dtype
    ),
    "index.get": _strided_slice,
    "base.gather": _simple("gather", ints=(0,)),
    "base.scatter": _scatter,
    "base.fill": _fill,
    "base.arange": _arange,
    "base.nonzero": _nonzero,
    "base.dynamic_partition": lambda w, _, x, ids, *, parts: w.several(
        "dynamic_partition",
        [x, ids],
        [x.dtype] * parts,
        ints=(parts,),
        properties={"numPartitions": np.int32(parts)},
    ),
    "linalg.solve": _simple("solve", flags=(False,)),
    "linalg.cholesky": _simple("cholesky"),
    "linalg.det": _simple("matrix_determinant"),
    "linalg.inv": _simple("matrix_inverse"),
    "cnn.conv2d": _convolution("conv2d"),
    "cnn.conv3d": _convolution("conv3dnew"),
    "cnn.max_pool2d": _pool("maxpool2d"),
    "cnn.avg_pool2d": _pool("avgpool2d"),
    "rnn.lstm_layer": _lstm,
    "rnn.gru": _gru,
    DRAW: _draw,
}
