"""One layer from its Java object and back, by its row."""

from collections.abc import Callable, Iterable
from functools import partial

from samediff import nn
from samediff.errors import ConfigError, UnsupportedError
from samediff.formats.dl4j.layers import ROWS, WRAPPED, Row
from samediff.formats.dl4j.settings import NN, Json, class_of
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels
from samediff.nn.layers.wrappers import Wrapper

_SUBCLASSES = {"Convolution1D": "Convolution1DLayer", "Convolution2D": "ConvolutionLayer"}
_SUBCLASSES |= {"Pooling1D": "Subsampling1DLayer", "Pooling2D": "SubsamplingLayer"}
_ALIASES = {f"{NN}.conf.layers.{k}": f"{NN}.conf.layers.{v}" for k, v in _SUBCLASSES.items()}


def _full_name(row: Row) -> str:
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
    wanted = _ALIASES.get(java["@class"], java["@class"])
    rows = {cls: row for cls, row in ROWS.items() if _full_name(row) == wanted}
    for cls, row in rows.items():
        if row.when is None or java[row.when[0]] == row.when[1]:
            fields = _gather(partial(codec.read, java) for codec in row.codecs)
            fields |= _read_wrapped(java, WRAPPED[cls]) if cls in WRAPPED else {}
            try:
                return cls(**fields)
            except ConfigError as error:
                raise UnsupportedError(str(error).rstrip(".")) from None
    variants = {f" with {row.when[0]}={java[row.when[0]]}" for row in rows.values() if row.when}
    name = class_of(java) if java["@class"].startswith(NN) else java["@class"]
    raise UnsupportedError(name + "".join(variants))


def innermost(java: Json) -> Json:
    """The Java layer inside any wrappers."""
    key = next((keys[0] for keys in WRAPPED.values() if keys[0] in java), None)
    return java if key is None else innermost(java[key])


def _read_wrapped(java: Json, keys: tuple[str, ...]) -> Json:
    first, *others = (read_layer(java[key] | {"layerName": None}) for key in keys)
    if any(other != first for other in others):
        raise UnsupportedError(f"{class_of(java)} with two different layers")
    return {"layer": first}


def write_layer(node: Node, layout: Json) -> Json:
    """The Java object for a layer, with the fields of `layout`, which tell it its input's form."""
    return _write(node.layer, node, layout)


def _write(layer: nn.Layer, node: Node, layout: Json) -> Json:
    row = ROWS[type(layer)]
    if isinstance(layer, nn.RnnOutput) and not layer.bias:
        raise UnsupportedError("bias=False, on which DL4J's RnnOutputLayer throws")
    if isinstance(layer, nn.AvgPool3D) and layer.count_padding:
        raise UnsupportedError("count_padding=True, which DL4J's Subsampling3DLayer lacks")
    if isinstance(layer, nn.Bidirectional) and isinstance(layer.layer, nn.LastTimeStep):
        raise UnsupportedError("a LastTimeStep inside, for which DL4J cannot restore an updater")
    java: Json = {"@class": _full_name(row), **dict([row.when] if row.when else [])}
    if isinstance(layer, Wrapper):
        java |= dict.fromkeys(WRAPPED[type(layer)], _write(layer.layer, node, layout))
    else:
        java |= layout | _sizes(layer, node)
    fields = vars(layer) | vars(node.settings)
    return java | _gather(partial(codec.write, fields) for codec in row.codecs)


def _sizes(layer: nn.Layer, node: Node) -> Json:
    """DL4J infers nothing when it loads, so the file states every size."""
    if not node.params:
        return {}
    sizes = {"nin": channels(node.taken[0]), "nout": channels(layer.output_type(*node.taken))}
    return sizes | ({"inputShape": node.params["W"].shape} if isinstance(layer, nn.PReLU) else {})
