"""From a layer's settings to the rule by which each of its parameters is trained."""

from collections.abc import Mapping
from dataclasses import replace

from samediff.errors import ConfigError, choices
from samediff.nn.layers.base import Builtin, Layer, Weighted
from samediff.nn.layers.wrappers import Bidirectional, unwrapped
from samediff.nn.params import Param
from samediff.nn.settings import Defaults, nested
from samediff.train.constraints import Constraint
from samediff.train.regularization import WeightDecay
from samediff.train.rule import Rule


def is_bias(layer: Layer, param: Param) -> bool:
    """Whether the settings for biases apply. Batch norm has neither weights nor biases."""
    inner = unwrapped(layer)
    has_biases = isinstance(inner, Weighted) or not isinstance(inner, Builtin)
    return has_biases and param.trainable and not param.regularize and param._may_be_bias


def rule(layer: Layer, name: str, param: Param, own: Defaults) -> Rule:
    """The rule of a trainable parameter. Its constraints count the axes as they are declared."""
    inner = unwrapped(layer)
    common = Rule(
        own.updater,
        constraints=tuple(
            _fitted(constraint, name, param)
            for constraint in own.constraints
            if _inner_name(layer, name) in constraint.params
        ),
        ascends=own.maximize,
        scored=not isinstance(inner, Weighted) or inner._scores_penalties,
        idle=isinstance(inner, Builtin) and inner._is_for_pretraining(name),
    )
    assert isinstance(own.weight_decay, WeightDecay)
    assert isinstance(own.bias_weight_decay, WeightDecay)
    if is_bias(layer, param):
        updater = own.bias_updater or own.updater
        return replace(
            common, updater=updater, l1=own.bias_l1, l2=own.bias_l2, decay=own.bias_weight_decay
        )
    if param.regularize:
        return replace(common, l1=own.l1, l2=own.l2, decay=own.weight_decay)
    return common


def in_computed_layout(rule: Rule, param: Param) -> Rule:
    """The rule for the parameter as a network's step holds it."""
    if (order := param.axes) is None:
        return rule
    constraints = (
        replace(x, axes=tuple(map(order.index, x.axes))) if hasattr(x, "axes") else x  # type: ignore[call-arg]
        for x in rule.constraints
    )
    return replace(rule, constraints=tuple(constraints))


def with_named_constraints(layer: Layer, params: Mapping[str, Param], own: Defaults) -> Defaults:
    """The settings with each constraint naming its parameters, and without those that bind none."""
    if not own.constraints:
        return own
    trained = {_inner_name(layer, k): param for k, param in params.items() if param.trainable}
    groups = {
        "all": [*trained],
        "weights": [name for name, param in trained.items() if param.regularize],
        "biases": [name for name, param in trained.items() if is_bias(layer, param)],
    }
    is_own = getattr(unwrapped(layer), "constraints", None) is not None
    named = []
    for constraint in own.constraints:
        wanted = groups.get(constraint.params, constraint.params)
        if is_own and (missing := [name for name in wanted if name not in trained]):
            raise ConfigError(
                f"Its {type(constraint).__name__} binds {missing[0]!r}, which it does not train. "
                + choices(missing[0], trained)
            )
        if names := [name for name in wanted if name in trained]:
            named.append(replace(constraint, params=names))
            for name in names:
                _fitted(constraint, name, trained[name])
    return replace(own, constraints=named)


def _inner_name(layer: Layer, name: str) -> str:
    """The name that the innermost layer has for a parameter."""
    return name[any(isinstance(x, Bidirectional) for x in nested(layer)) :]


def _fitted(constraint: Constraint, name: str, param: Param) -> Constraint:
    axes, rank = getattr(constraint, "axes", ()), len(param.shape)
    if rank == 1 and max(axes, default=0) == 1:  # DL4J has also held biases as rows.
        return replace(constraint, axes=0)  # type: ignore[call-arg]
    if max(axes, default=-1) >= rank:
        raise ConfigError(
            f"{type(constraint).__name__} has axes={axes}, but the parameter {name!r} has the "
            f"shape {param.shape}. Give this layer `constraints` of its own that fit."
        )
    return constraint
