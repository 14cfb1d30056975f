"""Keras's activations, by name and as layers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samediff import nn, ops
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.formats.keras.rules.training import trained
from samediff.ops.nn.named import spell
from samediff.ops.table import Tensor

HARD_SIGMOID_STRETCH = 5 / 6
"""Keras 3 made the slope of its hard sigmoid 1/6. In Keras 1 and 2, and in DL4J, it is 1/5."""

_SAME = ("relu", "relu6", "elu", "selu", "sigmoid", "softmax", "softplus", "softsign", "tanh")
_NAMED = {name: name for name in (*_SAME, "mish", "swish")} | {
    "linear": "identity",
    "silu": "swish",
    "celu": "elu",
    "gelu": "exact_gelu",
    "hard_tanh": "hardtanh",
    "leaky_relu": "leakyrelu(alpha=0.2)",
}


def _glu(x: Tensor) -> Tensor:
    values, gates = ops.base.split(x, parts=2, axis=-1)
    return values * ops.nn.sigmoid(gates)


def _sparse_plus(x: Tensor) -> Tensor:
    return ops.base.where(x < 1, ops.nn.relu(x + 1) ** 2 / 4, x)


_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "exponential": lambda x: ops.math.exp(x),
    "log_softmax": lambda x: ops.nn.log_softmax(x),
    "log_sigmoid": lambda x: ops.nn.log_sigmoid(x),
    "hard_shrink": lambda x: ops.base.where(ops.math.abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - ops.math.clip(x, low=-0.5, high=0.5),
    "tanh_shrink": lambda x: x - ops.nn.tanh(x),
    "squareplus": lambda x: (x + ops.math.sqrt(x * x + 4)) / 2,
    "sparse_sigmoid": lambda x: ops.math.clip((x + 1) / 2, low=0, high=1),
    "sparse_plus": _sparse_plus,
    "glu": _glu,
}


def keras_name(call: Call, key: str = "activation", default: str = "linear") -> Any:
    """The name of an activation; or for a layer that serves as one, its JSON."""
    stated = call.get(key, default)
    is_function = isinstance(stated, dict) and stated["class_name"] == "function"
    return stated["config"] if is_function else stated


def ours(call: Call, name: Any) -> str | None:
    """The activation of ours that is the same, if there is one."""
    if isinstance(name, dict):
        make = _OF_LAYERS.get(name.get("class_name", ""))
        return make(name["config"].get) if make else None
    if name == "hard_sigmoid" and call.origin.version < (3,):
        return "hardsigmoid"
    return _NAMED.get(name)


def activated(call: Call, add: Callable[[str], Flow], *, fuses_softmax: bool = False) -> Flow:
    """Have `add` make a layer with the call's activation, or without it if that must come after."""
    name = keras_name(call)
    fused = ours(call, name)
    if fused and (fused != "softmax" or fuses_softmax):
        return add(fused)
    return activate(call, add("identity"), name)


def activate(call: Call, x: Flow, name: Any) -> Flow:
    """Add the layers of an activation."""
    if (same := ours(call, name)) == "identity":
        return x
    if same:
        return call.add(nn.Activation(same), call.laid_out(x) if same == "softmax" else x)
    if name in ("hard_sigmoid", "hard_silu", "hard_swish"):
        gate = call.add(nn.Activation("hardsigmoid"), call.add(nn.Scale(HARD_SIGMOID_STRETCH), x))
        return gate if name == "hard_sigmoid" else call.add(nn.ElementWise("product"), x, gate)
    if not isinstance(name, str) or name not in _FUNCTIONS:
        raise UnsupportedError(f"the activation {name!r}")
    return call.compute(_FUNCTIONS[name], x)


def _relu(get: Callable[..., Any]) -> str:
    top, threshold, slope = get("max_value"), get("threshold", 0), get("negative_slope", 0)
    if top is None and not (threshold and slope):
        if threshold:
            return spell("thresholdedrelu", {"theta": threshold})
        return spell("leakyrelu", {"alpha": slope}) if slope else "relu"
    if top == 6 and not (threshold or slope):
        return "relu6"
    # DL4J passes the threshold itself, and Keras only what is above it.
    above = threshold and float(np.nextafter(np.float32(threshold), np.float32(np.inf)))
    return spell("relu", {"max": top, "threshold": above, "negative_slope": slope})


_OF_LAYERS: dict[str, Callable[[Callable[..., Any]], str]] = {
    "ReLU": _relu,
    "LeakyReLU": lambda get: f"leakyrelu({get('negative_slope', get('alpha', 0.3))})",
    "ELU": lambda get: f"elu({get('alpha', 1.0)})",
    "ThresholdedReLU": lambda get: f"thresholdedrelu({get('theta', 1.0)})",
}


def _layer(call: Call) -> Flow:
    activation = _OF_LAYERS[call.spec.kind](call.get)
    return call.add(nn.Activation(activation), call.x).masked_by(call.x.mask)


def _softmax(call: Call) -> Flow:
    x, axes = call.x, call.axes(call.get("axis", -1), call.x)
    if "mask" in call.kwargs and isinstance(call.kwargs["mask"], Flow):
        raise UnsupportedError("a `mask`")
    if axes in ((1,), (x.rank,)):
        y = call.add(nn.Activation("softmax"), call.laid_out(x, axes == (x.rank,)))
    else:
        y = call.compute(_softmax_over, x, axes=axes)
    return y.masked_by(x.mask)


def _softmax_over(x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    return ops.math.exp(x - ops.math.logsumexp(x, axis=axes, keepdims=True))


def _prelu(call: Call) -> Flow:
    shared = call.axes([axis for axis in call.get("shared_axes", ()) if axis], call.x)
    layer = nn.PReLU(shared_axes=shared, **trained(call, {"alpha": ("W",)}))
    return call.add(layer, call.x, W=call.weights(True)[0]).masked_by(call.x.mask)


RULES: dict[str, Rule] = dict.fromkeys(_OF_LAYERS, _layer) | {
    "Activation": lambda call: activate(call, call.x, keras_name(call)).masked_by(call.x.mask),
    "Softmax": _softmax,
    "PReLU": _prelu,
}
