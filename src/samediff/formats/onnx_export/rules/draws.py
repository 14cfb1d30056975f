"""Random draws, which come from the runtime's generator."""

from typing import Any

import numpy as np

from samediff.formats.onnx_export import control
from samediff.formats.onnx_export.rules.table import Call, Results, rule, several
from samediff.formats.onnx_export.wires import Wire


def _draw(like: Wire, kind: str = "Uniform") -> Wire:
    return like.cast("float64" if like.dtype == np.float64 else "float32").op(f"Random{kind}Like")


def _truncated(like: Wire) -> Wire:
    """Draw again wherever a value is more than two deviations out."""

    def is_out(x: Wire) -> Wire:
        return x.op("Abs") > 2

    def any_out(state: list[Wire]) -> list[Wire]:
        return [is_out(state[0]).cast("int64").op("ReduceSum", keepdims=0) > 0]

    def again(state: list[Wire]) -> list[Wire]:
        return [is_out(state[0]).where(_draw(state[0], "Normal"), state[0])]

    return control.loop([_draw(like, "Normal")], any_out, again)[0]


def _binomial(like: Wire, n: Wire, p: Wire) -> Wire:
    def more(state: list[Wire]) -> list[Wire]:
        return [state[0] < n.op("ReduceMax", keepdims=0)]

    def trial(state: list[Wire]) -> list[Wire]:
        done, wins = state
        return [done + 1, wins + (done < n).op("And", _draw(wins) < p).cast(wins.dtype)]

    return control.loop([like.g.constant(0, like.dtype), like * 0], more, trial)[1]


_DISTRIBUTIONS: dict[str, Any] = {
    "random.bernoulli": lambda like, p: _draw(like) < p,
    "random.binomial": _binomial,
    "random.exponential": lambda like, scale: (1 - _draw(like)).op("Log").op("Neg") * scale,
    "random.lognormal": lambda like, mean, sigma: (mean + sigma * _draw(like, "Normal")).op("Exp"),
    "random.normal": lambda like, loc, scale: loc + scale * _draw(like, "Normal"),
    "random.normal_truncated": lambda like, loc, scale: loc + scale * _truncated(like),
    "random.uniform": lambda like, low, high: low + (high - low) * _draw(like),
}


@rule(*_DISTRIBUTIONS, computed="shape")
def _random(c: Call, key: Wire, *parameters: Wire, shape: Any, dtype: Any) -> Wire:
    parameters = tuple(
        x.cast("float64" if c.dtype == np.float64 else "float32") for x in parameters
    )
    like = parameters[0].expand(parameters[-1].dims())
    y: Wire = _DISTRIBUTIONS[c.op](
        like if shape is None else like.expand(*several(shape)), *parameters
    )
    return y


@rule("noise.like")
def _noise(c: Call, x: Wire, key: Wire, *, normal: bool) -> Results:
    return _draw(x, "Normal" if normal else "Uniform")


@rule("nn.dropout", computed="training")
def _dropout(c: Call, x: Wire, key: Wire, *, rate: Any, keep: Any, training: Any) -> Results:
    if training is not None and not training:
        return x
    x, keep = x.cast(c.dtype), 1 - rate if keep is None else keep
    y = (_draw(x) < keep).where(x / keep, 0)
    return training.cast(bool).where(y, x) if isinstance(training, Wire) else y


@rule("image.random_crop")
def _random_crop(c: Call, x: Wire, key: Wire, *, shape: tuple[int | None, ...]) -> Results:
    y = x
    for axis, size in enumerate(shape):
        if size is not None:
            room = c.g.wire(x.size(axis) - size + 1, "float64")
            start = (_draw(room) * room).cast("int64")
            y = y.slice(axis, start, start + size)
    return y
