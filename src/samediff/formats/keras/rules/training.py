"""A layer's own settings of training, and those that no rule has looked at."""

import re
from collections.abc import Mapping
from typing import Any

from samediff import train
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call
from samediff.formats.keras.description import Json

_IDLE = re.compile(
    r"name|trainable|dtype|seed|.*init(ializer)?|(batch_)?input_(shape|dim|length|dtype)"
    r"|batch_shape|unroll|implementation|consume_less|unit_forget_bias|synchronized|fused"
    r"|(backward_)?layer|lora_alpha|renorm_momentum|autocast|flash_attention|.*_shape|module"
)
"""Settings that change nothing once a model has its weights."""


def trained(
    call: Call, weights: Mapping[str, tuple[str, ...]], *, same_axes: bool = True
) -> dict[str, Any]:
    """The settings for a layer with weights and a bias.

    `weights` gives our parameters for each of Keras's names, such as "kernel". `same_axes` says
    that the arrays are laid out as in Keras.
    """
    policy = str(call.get("dtype"))
    if call.get("quantization_config") or "_from_" in policy:
        raise UnsupportedError("quantized weights; save the model before `quantize`")
    if "float16" in policy:
        call.note("it computes in float32, and not in half precision")
    penalties = [_penalties(call, key) for key in weights]
    if any(other != penalties[0] for other in penalties):
        call.note(f"all its weights have the regularizer of its {next(iter(weights))}")
    bias = {f"bias_{key}": value for key, value in _penalties(call, "bias").items()}
    bounds = [_constraint(call, key, ours, same_axes) for key, ours in weights.items()]
    bounds.append(_constraint(call, "bias", "biases", True))
    constraints = [bound for bound in bounds if bound] or None
    return {"frozen": call.frozen, "constraints": constraints, **penalties[0], **bias}


def _penalties(call: Call, key: str) -> Json:
    if not (stated := call.get(f"{key}_regularizer")):
        return {}
    if stated["class_name"] not in ("L1", "L2", "L1L2", "WeightRegularizer", "L1L2Regularizer"):
        call.note(f"it lacks the regularizer {stated['class_name']}")
        return {}
    config = stated["config"]
    both = {"l1": config.get("l1"), "l2": 2 * (config.get("l2") or 0)}  # DL4J halves the squares.
    return {name: value for name, value in both.items() if value}


def _constraint(call: Call, key: str, params: Any, same_axes: bool) -> Any:
    if not (stated := call.get(f"{key}_constraint")):
        return None
    kind, config = stated["class_name"], stated["config"]
    if kind == "NonNeg":
        return train.NonNegative(params=params)
    axes = config.get("axis", 0) if isinstance(config, dict) else None
    if same_axes and axes in (0, 1, [0], [1], [0, 1]):
        if kind == "MaxNorm":
            return train.MaxNorm(config["max_value"], axes=axes, params=params)
        if kind == "UnitNorm":
            return train.UnitNorm(axes=axes, params=params)
        if kind == "MinMaxNorm":
            bounds = config["min_value"], config["max_value"]
            return train.MinMaxNorm(*bounds, axes=axes, rate=config["rate"], params=params)
    call.note(f"it lacks the constraint {kind} on its {key}")
    return None


def note_unused(call: Call) -> None:
    """Tell of each setting that is on, and that the layer's rule has not asked for."""
    for key, value in call.spec.config.items():
        if value and key not in call.seen and not _IDLE.fullmatch(key):
            call.note(f"its setting `{key}` has no effect here")
    if call.kwargs.get("training") is not None and not call.frozen and call.spec.kind != "Dense":
        call.note(f"it follows the network's mode, and not training={call.kwargs['training']}")
