"""Activations as text: a name, with any parameters in brackets, as in "leakyrelu(alpha=0.2)"."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from math import isfinite
from typing import Any

from samediff.config import Accepts, one_of
from samediff.errors import ConfigError
from samediff.ops import base, math
from samediff.ops.nn import activations
from samediff.ops.table import Tensor

Parameters = dict[str, Any]


def _relu(
    x: Tensor, *, max: float | None = None, threshold: float = 0.0, negative_slope: float = 0.0
) -> Tensor:
    if threshold or negative_slope:
        y = base.where(x < threshold, negative_slope * (x - threshold), x)
    else:
        y = activations.relu(x)
    return y if max is None else base.where(y >= max, max, y)


def _thresholded_relu(x: Tensor, *, theta: float = 1.0) -> Tensor:
    return base.where(x > theta, x, 0.0)


def _rrelu(x: Tensor, *, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """Outside training, DL4J takes the mean slope for a floor."""
    return activations.relu(x, cutoff=(lower + upper) / 2)


def _sloped_rrelu(x: Tensor, *, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    return activations.leaky_relu(x, alpha=(lower + upper) / 2)


class _Table(dict[str, Callable[..., Tensor]]):
    """Lists the bare names, and also finds a name with parameters."""

    def __missing__(self, text: str) -> Callable[..., Tensor]:
        name, parameters = parse(text)
        return partial(self[name], **parameters)


ACTIVATIONS = _Table(
    identity=lambda x: x,
    cube=math.cube,
    elu=activations.elu,
    exact_gelu=activations.exact_gelu,
    gelu=activations.gelu,
    hardsigmoid=activations.hard_sigmoid,
    hardtanh=activations.hard_tanh,
    leakyrelu=activations.leaky_relu,
    mish=lambda x: x * activations.tanh(activations.softplus(x)),
    precise_gelu=activations.precise_gelu,
    rationaltanh=math.rational_tanh,
    rectifiedtanh=math.rectified_tanh,
    relu=_relu,
    relu6=activations.relu6,
    rrelu=_rrelu,
    selu=activations.selu,
    sigmoid=activations.sigmoid,
    sloped_rrelu=_sloped_rrelu,
    softmax=activations.softmax,
    softplus=activations.softplus,
    softsign=activations.softsign,
    swish=activations.swish,
    tanh=activations.tanh,
    tanh_gelu=activations.tanh_gelu,
    thresholdedrelu=_thresholded_relu,
)
RANDOMIZED = ("rrelu", "sloped_rrelu")
"""Those that draw their slopes in training. The table has what they do at other times."""

_NAME = one_of("the name of an activation", ACTIVATIONS)
# An activation's parameters are its function's keywords, less those that only the op offers.
_DEFAULTS = {
    name: {
        key: argument.default
        for key, argument in inspect.signature(function).parameters.items()
        if argument.kind is argument.KEYWORD_ONLY and key not in ("axis", "cutoff")
    }
    for name, function in ACTIVATIONS.items()
}


def parse(text: object, place: str = "`activation`") -> tuple[str, Parameters]:
    """The name of an activation, and all its parameters.

    >>> parse("ReLU(6, negative_slope=0.1)")
    ('relu', {'max': 6.0, 'threshold': 0.0, 'negative_slope': 0.1})
    """
    call = re.fullmatch(r"(\w+)\((.*)\)", text) if isinstance(text, str) else None
    name = _NAME.check(call[1] if call else text, place)
    defaults = _DEFAULTS[name]
    try:
        parameters = defaults | _given(call[2] if call else "", [*defaults])
    except ValueError:
        usual = ", ".join(f"{key}={value}" for key, value in defaults.items())
        fix = f"Give each at most once, as a finite number. By default, {usual}."
        takes = f"other parameters. {fix}" if defaults else "no parameters. Leave out the brackets."
        raise ConfigError(f"{place} is {text!r}, but {name!r} takes {takes}") from None
    if name in RANDOMIZED and parameters["lower"] > parameters["upper"]:
        raise ConfigError(f"{place} is {text!r}, whose `lower` is above its `upper`. Swap them.")
    return name, parameters


def _given(arguments: str, keys: list[str]) -> Parameters:
    """Read what stands between the brackets, or raise `ValueError`."""
    items = [item.rpartition("=") for item in arguments.split(",") if arguments.strip()]
    pairs = zip(items, keys, strict=False)
    given = {key.strip() or in_place: float(value) for (key, _, value), in_place in pairs}
    if len(given) < len(items) or not all(k in keys and isfinite(v) for k, v in given.items()):
        raise ValueError(arguments)
    return given


def spell(name: str, parameters: Parameters) -> str:
    """The one spelling that layers and files hold: by keyword, and without defaults.

    >>> spell(*parse("leakyrelu(.20)")), spell(*parse("elu(alpha=1)"))
    ('leakyrelu(alpha=0.2)', 'elu')
    """
    own = [f"{k}={parameters[k]}" for k, v in _DEFAULTS[name].items() if parameters.get(k, v) != v]
    return f"{name}({', '.join(own)})" if own else name


class _Spelled(Accepts):
    def check(self, value: Any, place: str) -> str:
        return spell(*parse(value, place))


ACTIVATION = _Spelled(_NAME.expected, lambda v: isinstance(v, str))
