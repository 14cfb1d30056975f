"""Users' own Java classes, as the Python layers, activations and losses that they are mapped to.

`resolve` goes over a configuration before it is read, and leaves what it made in the layers' JSON.
"""

import copy
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from samediff import nn
from samediff.errors import ConfigError, UnsupportedError
from samediff.formats.dl4j.activations import read_activation, write_activation
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers.mapped import read_settings
from samediff.formats.dl4j.losses import read_loss, write_loss
from samediff.formats.dl4j.settings import Json, class_of
from samediff.nn.architecture import Node
from samediff.nn.inputs import InputType
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.convolution import Filtering
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.mapped import Activated, ActivatedOutput, MappedLayer, mapped_class
from samediff.nn.layers.output import Scored
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.losses import LossFunction
from samediff.nn.settings import OWN_SETTINGS, with_own

Classes = Mapping[str, Callable[[Json], Any]]

_HOLDERS = ("layer", "underlying", "fwd", "bwd")
_ACTIVATION, _LOSS = "activationFn", "lossFn"
_LOSS_KEYS = (_LOSS, "lossFunction", "lossPositionScale", "lossClassPredictions")
_HEADS = (nn.Output, nn.RnnOutput, nn.LossLayer, nn.RnnLossLayer)
_ENDS_WITH_ACTIVATION = (nn.Dense, nn.Activation, nn.ElementWiseMultiplication, Filtering, Lookup)


class _Made(NamedTuple):
    """What a user's function made of a Java object. No file can hold one of these."""

    java: Json
    value: Any


def check(classes: Any) -> None:
    """Raise unless `classes` has functions by name."""
    if not isinstance(classes, Mapping) or not all(
        isinstance(name, str) and callable(make) for name, make in classes.items()
    ):
        raise ConfigError(
            f"`classes` must have a function for each Java class, but got {classes!r}. "
            'Write classes={"com.example.MyLayer": lambda java: MyLayer(java["nout"])}.'
        )


def resolve(config: Json, classes: Classes) -> Json:
    """The configuration with all that `classes` maps put in."""
    return _Resolver(classes).holder(config) if classes else config


class _Resolver(NamedTuple):
    classes: Classes

    def holder(self, java: Json) -> Json:
        found, functions = {}, {}
        for key, value in java.items():
            if (made := self._mapped(key, value)) is None:
                found[key] = self._within(value)
            elif key in _HOLDERS:
                found[key] = made.java | {"@layer": made}
            elif callable(made.value):
                functions[key] = made
                found[key] = write_loss("mse") if key == _LOSS else write_activation("identity")
            else:
                found[key] = (write_loss if key in _LOSS_KEYS else write_activation)(made.value)
        return found | {f"@{key}": made for key, made in functions.items()}

    def _within(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._within(item) for item in value]
        return self.holder(value) if isinstance(value, dict) else value

    def _full_name(self, java: Any) -> str | None:
        """Old files, and the list of what is missing, have names without a package."""
        if not isinstance(java, dict) or not isinstance(name := java.get("@class"), str):
            return None
        longer = (known for known in self.classes if known.rpartition(".")[2] == name)
        return next((x for x in (name, *longer, class_of(java)) if x in self.classes), None)

    def _mapped(self, key: str, java: Any) -> _Made | None:
        if (name := self._full_name(java)) is None:
            return None
        java = java | {"@class": max(name, java["@class"], key=len)}
        argument = {k: self._in_our_terms(k, v) for k, v in java.items()}
        try:
            value = self.classes[name](argument)
        except Exception as error:  # It is the user's code, and must not pass for a damaged file.
            raise UnsupportedError(
                f"the function for {name} in `classes` raised {type(error).__name__}: {error}. "
                f"It was given the fields {', '.join(java)}."
            ) from error
        _check_result(key, name, value)
        return _Made(java, value)

    def _in_our_terms(self, key: str, value: Any) -> Any:
        if not isinstance(value, dict) or "@class" not in value:
            return copy.deepcopy(value)
        if self._full_name(value):
            made = self._mapped(_LOSS if "loss" in key.lower() else _ACTIVATION, value)
            return made and made.value
        for read in (read_activation, read_loss):
            with suppress(UnsupportedError):
                return read(value)
        return copy.deepcopy(value)


def _check_result(key: str, name: str, value: Any) -> None:
    if key in _HOLDERS:
        expected, fits = "a layer", isinstance(value, nn.Layer)
    elif key in _LOSS_KEYS:
        expected, fits = "a loss of samediff's", isinstance(value, str | LossFunction)
    elif key.lower().endswith(("activationfn", "activationfunction")):
        expected, fits = "the name of an activation", isinstance(value, str)
    else:
        raise UnsupportedError(
            f"`classes` maps layers, activations and losses, but {name} is the file's {key!r}."
        )
    takes_function = key in (_ACTIVATION, _LOSS)
    place = f"the function for {name} in `classes` must return {expected}"
    if not fits and not (takes_function and callable(value)):
        also = ", or a function," if takes_function else ""
        raise UnsupportedError(f"{place}{also} for the {key!r} there, but it gave {value!r}.")
    try:
        if isinstance(value, str):
            (write_loss if key in _LOSS_KEYS else write_activation)(value)
    except ConfigError as error:
        raise UnsupportedError(f"{place}. {error}") from None


def made_layer(java: Json) -> nn.Layer | None:
    """The layer for a user's Java layer, with the settings of training that it leaves open."""
    if not isinstance(made := java.get("@layer"), _Made):
        return None
    layer = made.value
    own = {name: getattr(unwrapped(layer), name, None) for name in OWN_SETTINGS}
    settings = read_settings(made.java) | {k: x for k, x in own.items() if x is not None}
    settings.pop("name", None)
    if isinstance(layer, Builtin):
        if getattr(unwrapped(layer), "dropout", None):
            settings.pop("dropout", None)
        return replace(with_own(layer, **settings), name=java.get("layerName"))
    stored, name = json.dumps(made.java), java.get("layerName")
    return mapped_class(layer)(layer=layer, stored=stored, name=name, **settings)


def placed(layer: nn.Layer, java: Json, given: InputType, form: Form) -> nn.Layer:
    """The layer that runs in place of one that was read, now that its input is known."""
    if isinstance(layer, MappedLayer):
        by_step = form == Form.STEPS and isinstance(given, nn.SequenceInput)
        if by_step and isinstance(layer, nn.LayerWithLoss):
            raise UnsupportedError(f"the output layer {class_of(java)} on {form}")
        return replace(layer, steps=given) if by_step else layer  # type: ignore[arg-type]
    # DL4J also copies the network's activation to layers that never apply one.
    if not (functions := _functions(java)) or not hasattr(unwrapped(layer), "activation"):
        return layer
    is_sparse = getattr(layer, "loss", None) == "sparse_mcxent"
    if is_sparse or not isinstance(layer, (*_HEADS, *_ENDS_WITH_ACTIVATION)):
        names = " and ".join(class_of(made.java) for made in functions.values())
        raise UnsupportedError(f"{names} as a function, and not a name, in this {class_of(java)}")
    activation, loss = (key in functions and functions[key].value for key in (_ACTIVATION, _LOSS))
    inner = Activated(plain=layer, given=given, activation=activation or None)
    if isinstance(layer, Scored):
        inner = ActivatedOutput(
            plain=layer, given=given, activation=inner.activation, loss=loss or None
        )
    settings: Json = {name: getattr(layer, name, None) for name in ("name", *OWN_SETTINGS)}
    return mapped_class(inner)(
        layer=inner,
        stored=json.dumps({key: made.java for key, made in functions.items()}),
        plain=layer,
        **settings,
    )


def _functions(java: Json) -> dict[str, _Made]:
    """The activation and the loss of a layer, or of one that it wraps, that are functions."""
    found = {k: made for k in (_ACTIVATION, _LOSS) if isinstance(made := java.get(f"@{k}"), _Made)}
    inner = next((java[key] for key in _HOLDERS if isinstance(java.get(key), dict)), None)
    return found if inner is None else found | _functions(inner)


def as_written(node: Node) -> tuple[Node, Json]:
    """Undo `placed`: the node that has a row, and the Java fields that replace some of its own."""
    if not isinstance(layer := node.layer, MappedLayer) or (plain := layer.plain) is None:
        return node, {}
    taken = tuple(map(plain._accept, node.given))
    plain = replace(plain, name=layer.name)
    return replace(node, layer=plain, taken=taken), json.loads(layer.stored)
