"""Reading DL4J's element-wise ops, reductions, linear algebra and random draws."""

from collections.abc import Callable
from typing import Any

from samediff.errors import UnsupportedError
from samediff.formats.flat_graph.readers.call import Call, Reader, axes, known, listed, plain
from samediff.ops import base, bitwise, linalg, math, nn, random
from samediff.ops.table import Tensor, is_float, is_symbolic

_Function = Callable[..., Tensor]


def _whole(*xs: Tensor) -> bool:
    return not any(is_float(getattr(x, "dtype", type(x))) for x in xs)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return (math.truncate_divide if _whole(x, y) else math.divide)(x, y)


def _swapped(function: _Function) -> _Function:
    return lambda x, y: function(y, x)


_SAME_NAMES = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh cube erf erfc exp expm1 floor isfinite "
    "isinf isnan is_non_decreasing is_strictly_increasing log log1p rational_tanh reciprocal "
    "rectified_tanh round rsqrt sign sin sinh sqrt square tan zero_fraction add subtract multiply"
)
_FUNCTIONS: dict[str, _Function] = {
    **{name: getattr(math, name) for name in _SAME_NAMES.split()},
    **dict.fromkeys(["divide", "realdiv"], _divide),
    **dict.fromkeys(["and", "boolean_and"], math.logical_and),
    **dict.fromkeys(["or", "boolean_or"], math.logical_or),
    **dict.fromkeys(["xor", "boolean_xor"], math.logical_xor),
    **dict.fromkeys(["not", "bool_not", "boolean_not"], math.logical_not),
    "neg": math.negative,
    "rint": lambda x: math.round(x, halves="even"),
    "oneminus": lambda x: 1 - x,
    "reversedivide": _swapped(_divide),
    "reversesubtract": _swapped(math.subtract),
    "truncatediv": math.truncate_divide,
    "floordiv": lambda x, y: (math.truncate_divide if _whole(x, y) else math.floor_divide)(x, y),
    "floormod": math.mod,
    "mod": lambda x, y: (math.fmod if _whole(x, y) else math.mod)(x, y),
    "fmod": math.fmod,
    # Where either is NaN, DL4J gives the second.
    "maximum": lambda x, y: base.where(x >= y, x, y),
    "minimum": lambda x, y: base.where(x <= y, x, y),
    "squaredsubtract": math.squared_difference,
    "tf_atan2": math.atan2,
    "equals": base.equal,
    "not_equals": base.not_equal,
    "greater": base.greater,
    "greater_equal": base.greater_equal,
    "less": base.less,
    "less_equal": base.less_equal,
    "mergeadd": math.merge_add,
    "mergeavg": math.merge_avg,
    "mergemax": math.merge_max,
    "mergemaxindex": math.merge_max_index,
    "bitwise_and": bitwise.and_,
    "bitwise_or": bitwise.or_,
    "bitwise_xor": bitwise.xor,
    "toggle_bits": bitwise.invert,
    "shift_bits": lambda x, n: x << (n & 8 * x.dtype.itemsize - 1),
    "rshift_bits": lambda x, n: x >> (n & 8 * x.dtype.itemsize - 1),
    "cyclic_shift_bits": bitwise.rotate_left,
    "cyclic_rshift_bits": bitwise.rotate_right,
    "bits_hamming_distance": bitwise.hamming_distance,
    "cholesky": linalg.cholesky,
    "cross": linalg.cross,
    "diag": linalg.diag,
    "diag_part": linalg.diag_part,
    "logdet": linalg.logdet,
    "lu": linalg.lu,
    "matrix_determinant": linalg.det,
    "matrix_inverse": linalg.inv,
    "matrix_set_diag": linalg.set_diag,
    "trace": linalg.trace,
}
_WITH_SCALAR: dict[str, _Function] = {
    "add_scalar": math.add,
    "sub_scalar": math.subtract,
    "mul_scalar": math.multiply,
    "div_scalar": _divide,
    "rdiv_scalar": _swapped(_divide),
    "rsub_scalar": _swapped(math.subtract),
    "fmod_scalar": math.fmod,
    "max_scalar": math.maximum,
    "scalar_min": math.minimum,
    "set_scalar": base.assign,
    "equals_scalar": base.equal,
    "notequals_scalar": base.not_equal,
    "greaterthan_scalar": base.greater,
    "greaterthanorequal_scalar": base.greater_equal,
    "lessthan_scalar": base.less,
    "lessthanorequal_scalar": base.less_equal,
    "log_x": lambda x, number: math.log(x, base=number),
    "step": lambda x, number: math.step(x, cutoff=number),
    "relu": lambda x, number: nn.relu(x, cutoff=number),
    "relu6": lambda x, number: nn.relu6(x, cutoff=number),
    "leakyrelu": lambda x, number: nn.leaky_relu(x, alpha=number),
    "leakyreluderivative": lambda x, number: nn.leaky_relu_derivative(x, alpha=number),
}
_REDUCTIONS: dict[str, _Function] = {
    **{f"reduce_{n}": getattr(base, n) for n in ("sum", "mean", "prod", "min", "max", "norm2")},
    **dict.fromkeys(["asum", "reduce_norm1"], base.norm1),
    **dict.fromkeys(["amax", "reduce_normmax"], base.normmax),
    "reduce_sqnorm": base.squared_norm,
    "amean": math.mean_abs,
    "amin": math.min_abs,
    "all": base.all,
    "any": base.any,
    "argmax": base.argmax,
    "argmin": base.argmin,
    "imax": base.argmax,
    "imin": base.argmin,
    "countnonzero": math.count_nonzero,
    "countzero": math.count_zero,
    "entropy": math.entropy,
    "shannonentropy": lambda x, **over: math.entropy(x, base=2, **over),
    "logentropy": lambda x, **over: math.log(math.entropy(x, **over)),
    "moments": math.moments,
}
_DISTANCES: dict[str, _Function] = {
    "dot": base.dot,
    "euclidean": math.euclidean_distance,
    "manhattan": math.manhattan_distance,
    "cosinedistance": math.cosine_distance,
    "cosinesimilarity": math.cosine_similarity,
    "hammingdistance": math.hamming_distance,
    "jaccarddistance": math.jaccard_distance,
}
_CONDITIONS: tuple[_Function, ...] = (
    lambda x, value, eps: abs(x - value) <= eps,
    lambda x, value, eps: abs(x - value) > eps,
    lambda x, value, _: x < value,
    lambda x, value, _: x > value,
    lambda x, value, _: x <= value,
    lambda x, value, _: x >= value,
    lambda x, value, _: abs(x) < value,
    lambda x, value, _: abs(x) > value,
    lambda x, *_: math.isinf(x),
    lambda x, *_: math.isnan(x),
    lambda x, value, _: x == value,
    lambda x, value, _: x != value,
    lambda x, value, _: abs(x) >= value,
    lambda x, value, _: abs(x) <= value,
    lambda x, *_: math.isfinite(x),
    lambda x, *_: ~math.isfinite(x),
)


def _with_scalar(function: _Function) -> Reader:
    return lambda n, x, y=None: function(x, n.scalar(y))


def _reduction(function: _Function) -> Reader:
    return lambda n, x, axis=None: function(x, **n.over(axis))


def _spread(function: _Function) -> Reader:
    def read(n: Call, x: Tensor, axis: Tensor = None) -> Tensor:
        corrected = bool(n.node.properties.get("biasCorrected", True))
        return function(x, bias_corrected=corrected, **n.over(axis))

    return read


def _distance(function: _Function) -> Reader:
    def read(n: Call, x: Tensor, y: Tensor, axis: Tensor = None) -> Tensor:
        if n.node.properties.get("isComplex"):
            raise UnsupportedError(f"{n.node.op} of all pairs (isComplex)")
        return function(x, y, **n.over(axis))

    return read


def _meets(n: Call, x: Tensor) -> Tensor:
    """The arguments start with the value to compare with, and end with a tolerance and a mode."""
    return n.option(_CONDITIONS, int(n.t[-1]), "condition")(x, n.t[0], n.t[-2])


def _clip(n: Call, x: Tensor, *bounds: Tensor) -> Tensor:
    if bounds:
        return math.minimum(math.maximum(x, bounds[0]), bounds[1])
    return math.clip(x, low=n.t[0], high=n.t[1])


def _shortened(function: _Function) -> Reader:
    return lambda n, x, limit=None, axis=None: function(
        x, limit=n.scalar(limit), axis=axes(n.i) if axis is None else known(axis)
    )


def _power(n: Call, x: Tensor, y: Tensor = None) -> Tensor:
    return math.power(x, n.scalar() if y is None else y)


def _matmul(n: Call, a: Tensor, b: Tensor) -> Tensor:
    flips = [bool(n.integer(place)) and x.ndim != 1 for place, x in enumerate((a, b))]
    y = base.matmul(a, b, transpose_a=flips[0], transpose_b=flips[1])
    y = y if n.real(0, 1) == 1 else y * n.t[0]
    return y.swapaxes(-1, -2) if n.integer(2) else y


def _tensordot(n: Call, a: Tensor, b: Tensor) -> Tensor:
    return base.tensordot(a, b, axes=(n.i[1 : n.i[0] + 1], n.i[n.i[0] + 2 :]))


def _svd(n: Call, x: Tensor) -> Tensor:
    if not n.i[1]:
        return linalg.svd(x, compute_uv=False)
    u, s, vh = linalg.svd(x, full_matrices=bool(n.i[0]))
    return s, u, vh.swapaxes(-1, -2)


def _eye(n: Call, *sizes: Tensor) -> Tensor:
    rows, *rest = [*map(known, sizes)] or n.i[n.integer(0) < 0 :]
    columns, batch = next(iter(rest), rows), rest[1] if len(sizes) > 2 else tuple(rest[1:])
    return _made(n, linalg.eye, "rows", rows, columns=columns, batch_shape=batch)


def _made(n: Call, function: _Function, key: str, size: Any, **attributes: Any) -> Tensor:
    """An op with no tensor joins the graph through an attribute that is a variable."""
    first = size if is_symbolic(size) else n.constant(size)
    return function(**{key: first}, dtype=n.dtype, **attributes)


def _range(n: Call, *inputs: Tensor) -> Tensor:
    bounds = [*map(known, inputs)] or list(n.i or n.t)
    start, stop, step = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
    return _made(n, base.arange, "stop", stop, start=start, step=step)


def _linspace(n: Call, start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    return base.linspace(start, stop, count=listed(count)[0], dtype=n.dtype)


def _confusion(n: Call, labels: Tensor, predictions: Tensor, weights: Tensor = None) -> Tensor:
    classes = n.i[0] if n.i else math.maximum(labels.max(), predictions.max()) + 1
    return math.confusion_matrix(labels, predictions, weights, classes=classes)


def _draw(function: _Function, parameters: _Function = lambda *given: given) -> Reader:
    def read(n: Call, shape: Tensor = None) -> Tensor:
        sizes = n.node.properties["shape"] if shape is None else known(shape)
        dtype = n.dtype if is_float(n.dtype) else "float32"
        return function(n.sd.key(), *parameters(*n.t), shape=sizes, dtype=dtype)

    return read


_OTHERS: dict[str, Reader] = {
    "pow": _power,
    "var": _spread(base.var),
    "std": _spread(base.std),
    "reduce_logsumexp": lambda n, x: math.logsumexp(x, axis=axes(n.i), keepdims=bool(n.real(0))),
    "ismax": lambda n, x: math.is_max(x, axis=axes(n.i)),
    "standardize": lambda n, x: math.standardize(x, axis=axes(n.i)),
    "normalize_moments": lambda n, *xs: math.normalize_moments(*xs, shift=n.real(0)),
    "confusion_matrix": _confusion,
    "clipbyvalue": _clip,
    "clipbynorm": _shortened(math.clip_by_norm),
    "clipbyavgnorm": _shortened(math.clip_by_avg_norm),
    "match_condition_transform": _meets,
    "match_condition": lambda n, x: math.count_nonzero(_meets(n, x), **n.over()),
    "first_index": lambda n, x: base.first_index(_meets(n, x), **n.over()),
    "last_index": lambda n, x: base.last_index(_meets(n, x), **n.over()),
    "cas": lambda n, x: base.where(_meets(n, x), n.t[1], x),
    "car": lambda n, x, y: base.where(_meets(n, x), y, x),
    "matmul": _matmul,
    "mmul": _matmul,
    "tensordot": _tensordot,
    "solve": lambda n, a, b: linalg.solve(a, b, adjoint=n.flag(0)),
    "triangular_solve": lambda n, a, b: linalg.triangular_solve(
        a, b, lower=n.flag(0, True), adjoint=n.flag(1)
    ),
    "lstsq": lambda n, a, b: linalg.lstsq(a, b, l2=n.real(0)),
    "qr": lambda n, x: linalg.qr(x, mode="complete" if n.flag(0) else "reduced"),
    "svd": _svd,
    "triu": lambda n, x: linalg.triu(x, k=n.integer(0)),
    "matrix_band_part": lambda n, x: linalg.band_part(x, lower=n.i[0], upper=n.i[1]),
    "tri": lambda n: _made(n, linalg.tri, "rows", n.i[0], columns=n.i[1], k=n.integer(2)),
    "eye": _eye,
    "range": _range,
    "lin_space": _linspace,
    "linspace": _linspace,
    **dict.fromkeys(["distribution_uniform", "randomuniform"], _draw(random.uniform)),
    **dict.fromkeys(["distribution_gaussian", "randomnormal"], _draw(random.normal)),
    **dict.fromkeys(["distribution_bernoulli", "random_bernoulli"], _draw(random.bernoulli)),
    "distribution_binomial": _draw(random.binomial),
    "distribution_lognormal": _draw(random.lognormal),
    "distribution_truncated": _draw(random.normal_truncated),
    "random_exponential": _draw(random.exponential, lambda rate: [1 / rate]),
}
READERS: dict[str, Reader] = {
    **{name: plain(function) for name, function in _FUNCTIONS.items()},
    **{name: _with_scalar(function) for name, function in _WITH_SCALAR.items()},
    **{name: _reduction(function) for name, function in _REDUCTIONS.items()},
    **{name: _distance(function) for name, function in _DISTANCES.items()},
    **_OTHERS,
}
