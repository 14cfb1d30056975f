"""The compiled loss, as an output layer for each output."""

import math
from dataclasses import fields
from typing import Any

from samediff import nn
from samediff.formats.keras.assembly import Assembly, Call, Flow, Node
from samediff.formats.keras.description import Json, Spec
from samediff.formats.keras.files import Saved
from samediff.formats.keras.links import Wiring
from samediff.nn.inputs import channels, extents, is_channels_last
from samediff.nn.logit_loss import LogitLoss
from samediff.nn.loss_formulas import FORMULAS

_LOSSES = {
    "categoricalcrossentropy": "mcxent",
    "sparsecategoricalcrossentropy": "sparse_mcxent",
    "binarycrossentropy": "xent",
    "bce": "xent",
    "meansquarederror": "mse",
    "meanabsoluteerror": "mae",
    "meanabsolutepercentageerror": "mape",
    "meansquaredlogarithmicerror": "msle",
    "kldivergence": "kld",
    "kullbackleiblerdivergence": "kld",
    "squaredhinge": "squared_hinge",
    "cosinesimilarity": "cosine_proximity",
    "cosineproximity": "cosine_proximity",
    "cosine": "cosine_proximity",
} | {name: name for name in ("mse", "mae", "mape", "msle", "kld", "poisson", "hinge")}
_OF_ONE_CLASS = ("mcxent", "sparse_mcxent")
_OF_WHOLE_ROWS = (*_OF_ONE_CLASS, "kld", "cosine_proximity")
"""Keras sums these over the last axis, and averages the others."""
_USUAL = {"softmax": "mcxent", "sigmoid": "xent"}
_WITHOUT_WEIGHTS = (nn.LossLayer, nn.RnnLossLayer, nn.CnnLossLayer, nn.Cnn3DLossLayer)
_KERAS_CLIP = 1e-7
_MOST_WEIGHTS = 1 << 20


def with_losses(net: Assembly, saved: Saved, outputs: list[Flow], used: list[Node]) -> list[Node]:
    """Make each output an output layer, or add one after it."""
    keys = [[y.node.name] for y in outputs]
    if saved.model.kind == "Functional":
        wiring = Wiring(saved.model, net.origin)
        keys = [[link.layer] for link in wiring.outputs]
        for own, key in zip(keys, wiring.output_keys, strict=False):
            own.insert(0, key)
    readers = [source for node in used for source in node.sources] + [y.node for y in outputs]
    ends = []
    for place, y in enumerate(outputs):
        loss, weight = (
            _for_output(saved.compiled.get(key), place, keys[place])
            for key in ("loss", "loss_weights")
        )
        if loss is None and saved.compiled.get("loss"):
            weight = 0  # Keras does not score an output that has no loss.
        call = Call(net, Spec("loss", {"name": f"{y.node.name}_loss"}, {}), [y], {})
        ends.append(_head(call, loss, 1 if weight is None else weight, readers.count(y.node) == 1))
    return ends


def _for_output(stated: Any, place: int, keys: list[str]) -> Any:
    if isinstance(stated, list):
        return stated[place]
    if isinstance(stated, dict) and "class_name" not in stated:
        return next((stated[key] for key in keys if key in stated), None)
    return stated


def _head(call: Call, stated: Any, weight: float, is_last: bool) -> Node:
    y = call.x
    activation = getattr(y.node.layer, "activation", "identity")
    name, options = _named(call, stated, _USUAL.get(activation, "mse"))
    if y.node.holds_ids or not y.shape[-1 if is_channels_last(y.node.kind) else 0]:
        call.note("an output whose number of features is free has no loss")
        return y.node
    if name in _OF_WHOLE_ROWS and y.shape[-1]:
        y = call.laid_out(y, options.pop("axis", -1) != 1 or y.rank == 1)
    if y.mask is not None and stated is not None:
        call.note("it counts masked steps too, unless you pass a labels mask")
    from_logits = options.pop("from_logits", False) and activation not in _USUAL
    if name in _OF_ONE_CLASS and not from_logits and activation != "softmax":
        call.note("it takes the outputs as they are, where Keras divides them by their sum")
    loss = _loss(call, y, name, weight, from_logits, options, exact=stated is not None)

    node, layer = y.node, y.node.layer
    settings: Json = {"loss": loss, "validate": False}
    if is_last and type(layer) is nn.Dense and not layer.layer_norm:
        head = nn.Output if y.rank == 1 else nn.RnnOutput
        shared = {field.name for field in fields(head)} & vars(layer).keys()
        node.layer = head(**{key: getattr(layer, key) for key in shared}, **settings)
        return node
    plain = _WITHOUT_WEIGHTS[y.rank - 1]
    if is_last and type(layer) is nn.Activation:
        node.layer = plain(activation=layer.activation, **settings)
        return node
    return call.add(plain(activation="identity", **settings), y).node


def _named(call: Call, stated: Any, usual: str) -> tuple[str, Json]:
    """Our name for a loss, and Keras's options."""
    if stated is None:
        return usual, {}
    name, options = stated, {}
    if isinstance(stated, dict):
        is_function = stated["class_name"] == "function"
        name = stated["config"] if is_function else stated["class_name"]
        options = {} if is_function else dict(stated["config"])
    if (ours := _LOSSES.get(str(name).replace("_", "").lower())) is None:
        call.note(f"DL4J has no loss like {name!r}, so it is {usual!r}")
        return usual, {}
    for key in ("label_smoothing", "ignore_class"):
        if options.get(key) is not None and (options[key] or key == "ignore_class"):
            call.note(f"it lacks {key}={options[key]}")
    if "hinge" in ours:
        call.note("it needs labels of -1 and 1, where Keras also takes 0 and 1")
    return ours, options


def _loss(
    call: Call, y: Flow, name: str, weight: float, from_logits: bool, options: Json, exact: bool
) -> nn.Loss:
    """DL4J adds up steps and pixels, and mostly the outputs too. Weights make that Keras's mean."""
    formula, width = FORMULAS[name], channels(y.node.kind) or 1
    factor = weight
    if exact:
        factor /= math.prod(size or 1 for size in extents(y.node.kind))
        factor /= 1 if formula.averaged or name in _OF_WHOLE_ROWS else width
        if not all(y.shape):
            call.note("it adds up the steps or pixels, where Keras takes their mean")
        if options.get("reduction") in ("sum", "none"):
            call.note(f"it is a mean, where Keras has reduction={options['reduction']!r}")
    settings: Json = {"clip_eps": _KERAS_CLIP} if name == "xent" and not from_logits else {}
    if factor != 1 and formula.weighted and width <= _MOST_WEIGHTS:
        settings["weights"] = (factor,) * width
    elif factor != 1:
        call.note(f"Keras's is {factor:g} times this one, which DL4J cannot scale")
    return (LogitLoss if from_logits and formula.fitting else nn.Loss)(name, **settings)
