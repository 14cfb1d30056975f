"""Layers that the user gives in place of Keras's: the option `layers`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from samediff import nn
from samediff.errors import ConfigError
from samediff.formats.keras.assembly import Call, Flow, Rule, found_in


def checked_mappings(layers: Any) -> Mapping[str, Any]:
    """Return the option `layers`, if it is sound."""
    layers = {} if layers is None else layers
    if not isinstance(layers, Mapping) or not all(
        isinstance(key, str) and (isinstance(value, nn.Layer) or callable(value))
        for key, value in layers.items()
    ):
        raise ConfigError(
            "`layers` must map names of Keras's layers or classes to layers, or to functions of a "
            f'config and weights, but got {layers!r}. Write {{"name": nn.Lambda(function)}}.'
        )
    return layers


def rule_for(call: Call) -> Rule | None:
    """The rule that the user has given for a layer's name, or else for its class."""
    spec, mappings = call.spec, call.net.mappings
    keys = [key for key in (spec.name, spec.entry["class_name"], spec.kind) if key in mappings]
    return partial(_add, mappings[keys[0]]) if keys else None


def _add(given: Any, call: Call) -> Flow:
    call.seen |= {*call.spec.config}
    weights = [array for leaf in call.spec.leaves() for array in leaf.weights]
    if not isinstance(given, nn.Layer):
        try:
            given = given(dict(call.spec.config), weights)
        except Exception as error:
            raise ConfigError(
                f"its function in `layers`, called with the config and the weights, raised "
                f"{error!r}. A function of tensors goes in nn.Lambda(function)"
            ) from error
    layer, values = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if not isinstance(layer, nn.Layer):
        raise ConfigError(f"its function in `layers` must return a layer, but gave {layer!r}")
    sources = found_in([call.args, call.kwargs], Flow)
    call.kwargs.clear()
    params = layer.param_specs(*(x.node.kind for x in sources))
    wanted = {key: param.shape for key, param in params.items()}
    shapes = [array.shape for array in weights]
    if values is None and [*wanted.values()] == shapes:
        values = dict(zip(wanted, weights, strict=True))
    if values is None or {key: array.shape for key, array in values.items()} != wanted:
        raise ConfigError(
            f"its layer in `layers` has the parameters {wanted}, and Keras's has weights of the "
            f"shapes {shapes}. Return (layer, {{parameter: array}}) from a function to match them"
        )
    if any(x.mask for x in sources):
        call.note("it gets no mask, and hands none on")
    frozen = layer.frozen or (call.frozen and bool(params))
    return call.add(replace(layer, name=None, frozen=frozen), *sources, **values)
