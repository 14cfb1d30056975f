"""One layer from its Java object and back, by its row."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from samediff import nn
from samediff.errors import ConfigError, UnsupportedError
from samediff.formats.dl4j import dropout, user_classes
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.layers.row import Row
from samediff.formats.dl4j.settings import NN, Json, class_of
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels
from samediff.nn.layers.wrappers import Wrapper

_SUBCLASSES = {"Convolution1D": "Convolution1DLayer", "Convolution2D": "ConvolutionLayer"}
_SUBCLASSES |= {"Pooling1D": "Subsampling1DLayer", "Pooling2D": "SubsamplingLayer"}
_ALIASES = {f"{NN}.conf.layers.{k}": f"{NN}.conf.layers.{v}" for k, v in _SUBCLASSES.items()}


def _full_name(row: Row) -> str:
    if row.java.startswith("ocnn."):
        return f"{NN}.conf.{row.java}"
    return f"{NN}.conf.{'graph' if row.is_vertex else 'layers'}.{row.java}"


def _gather(steps: Iterable[Callable[[], Json]]) -> Json:
    """Join the results of all steps, or list all that they lack."""
    result: Json = {}
    missing = []
    for step in steps:
        try:
            result |= step()
        except UnsupportedError as error:
            missing.append(str(error))
    if missing:
        raise UnsupportedError(", ".join(missing))
    return result


def read_layer(java: Json) -> nn.Layer:
    """Make our layer of a Java one."""
    if (made := user_classes.made_layer(java)) is not None:
        return made
    wanted = _ALIASES.get(java["@class"], java["@class"])
    rows = {cls: row for cls, row in ROWS.items() if _full_name(row) == wanted}
    for cls, row in rows.items():
        if row.when is None or java[row.when[0]] == row.when[1]:
            fields = _gather(partial(codec.read, java) for codec in row.codecs)
            fields |= _read_wrapped(java, row.wrapped) if row.wrapped else {}
            try:
                return cls(**fields)
            except ConfigError as error:
                raise UnsupportedError(str(error).rstrip(".")) from None
    variants = {f" with {row.when[0]}={java[row.when[0]]}" for row in rows.values() if row.when}
    name = class_of(java) if java["@class"].startswith(NN) else java["@class"]
    raise UnsupportedError(name + "".join(variants))


def innermost(java: Json) -> Json:
    """The Java layer inside any wrappers."""
    key = next((key for row in ROWS.values() for key in row.wrapped if key in java), None)
    return java if key is None else innermost(java[key])


def _read_wrapped(java: Json, keys: tuple[str, ...]) -> Json:
    first, *others = (read_layer(java[key] | {"layerName": None}) for key in keys)
    if any(other != first for other in others):
        raise UnsupportedError(f"{class_of(java)} with two different layers")
    return {"layer": first}


def write_layer(node: Node, form: Form, layout: Json) -> Json:
    """The Java object for a layer that gets `form`, which the fields of `layout` tell it."""
    layer, row = node.layer, ROWS[type(node.layer)]
    row.check(layer, node, form)
    dropout.check_form(layer, form)
    java: Json = {"@class": _full_name(row), **dict([row.when] if row.when else [])}
    if isinstance(layer, nn.TimeDistributed):
        step = replace(node, layer=layer.layer, taken=(nn.VectorInput(channels(node.taken[0])),))
        java |= layout | dict.fromkeys(row.wrapped, write_layer(step, Form.VECTORS, {}))
    elif isinstance(layer, Wrapper):
        inner = write_layer(replace(node, layer=layer.layer), form, layout)
        java |= dict.fromkeys(row.wrapped, inner)
    else:
        java |= layout | row.sizes(layer, node)
    fields = vars(layer) | vars(node.settings)
    return java | _gather(partial(codec.write, fields) for codec in row.codecs)
