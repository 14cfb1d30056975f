"""DL4J's layer and vertex classes, a row for each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from samediff import nn
from samediff.errors import ConfigError, UnsupportedError
from samediff.formats.dl4j import settings as s
from samediff.formats.dl4j.settings import NN, Codec, Json, class_of, enum, field, fixed
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels


@dataclass(frozen=True)
class Row:
    """One of our layers as a Java class."""

    java: str
    codecs: tuple[Codec, ...]
    format_key: str | None = None
    """The Java field that states the layout of its input."""
    when: tuple[str, str] | None = None
    """A Java field and its value, where several of our layers share a class."""

    @property
    def is_vertex(self) -> bool:
        """Whether it is a graph vertex, which a `MultiLayerNetwork` cannot hold."""
        return self.java.endswith("Vertex")


_NAME = field("name", "layerName", absent=None)
_UPDATED = (_NAME, s.UPDATER, fixed(gradientNormalization="None", constraints=None))
_WEIGHTED = (
    *_UPDATED,
    field("n_out", "nout"),
    s.activation(),
    s.WEIGHT_INIT,
    s.REGULARIZATION,
    s.INPUT_DROPOUT,
    fixed(regularizationBias=[], weightNoise=None),
)
_BIAS = field("bias", "hasBias", absent=True)
_WINDOW = (field("kernel", "kernelSize"), field("stride", "stride"), s.PADDING)
_POOL = (_NAME, *_WINDOW, fixed(dilation=[1, 1]))
# DL4J needs these on every layer that could have parameters, and does not use them on these.
_UNUSED = Codec(
    lambda _: {},
    lambda _: {
        **s.activation().write({"activation": "identity"}),
        **s.WEIGHT_INIT.write({"weight_init": "xavier"}),
        "regularization": [],
        "regularizationBias": [],
    },
)
_NO_UPDATER = Codec(lambda _: {}, s.UPDATER.write)
_ELEMENT_WISE_OPS = ("Add", "Subtract", "Product", "Average", "Max")

ROWS: dict[type[nn.Layer], Row] = {
    nn.Dense: Row("DenseLayer", (*_WEIGHTED, _BIAS, fixed(hasLayerNorm=False))),
    nn.Output: Row("OutputLayer", (*_WEIGHTED, _BIAS, s.LOSS)),
    nn.RnnOutput: Row("RnnOutputLayer", (*_WEIGHTED, _BIAS, s.LOSS), "rnnDataFormat"),
    nn.LSTM: Row(
        "LSTM",
        (
            *_WEIGHTED,
            s.activation("gate_activation", "gateActivationFn"),
            Codec(lambda _: {}, lambda _: {"forgetGateBiasInit": 1.0}),
        ),
        "rnnDataFormat",
    ),
    nn.Conv2D: Row(
        "ConvolutionLayer",
        (*_WEIGHTED, _BIAS, *_WINDOW, field("dilation", "dilation", absent=1)),
        "cnn2dDataFormat",
    ),
    nn.MaxPool2D: Row("SubsamplingLayer", _POOL, "cnn2dDataFormat", ("poolingType", "MAX")),
    nn.AvgPool2D: Row(
        "SubsamplingLayer",
        (*_POOL, field("count_padding", "avgPoolIncludePadInDivisor", absent=True)),
        "cnn2dDataFormat",
        ("poolingType", "AVG"),
    ),
    nn.GlobalPool: Row(
        "GlobalPoolingLayer",
        (
            _NAME,
            enum("mode", "poolingType", {"MAX": "max", "AVG": "avg", "SUM": "sum"}),
            fixed(collapseDimensions=True),
        ),
    ),
    nn.BatchNorm: Row(
        "BatchNormalization",
        (
            *_UPDATED,
            _UNUSED,
            field("decay", "decay"),
            field("eps", "eps"),
            field("log_std", "useLogStd"),
            fixed(lockGammaBeta=False, minibatch=True),
        ),
        "cnn2DFormat",
    ),
    nn.Activation: Row("ActivationLayer", (_NAME, s.activation())),
    nn.Dropout: Row(
        "DropoutLayer",
        (_NAME, _UNUSED, _NO_UPDATER, field("keep", "idropout", s.read_keep, s.write_keep)),
    ),
    nn.Shift: Row("ShiftVertex", (field("amount", "shiftFactor"),)),
    nn.Scale: Row("ScaleVertex", (field("factor", "scaleFactor"),)),
    nn.Merge: Row("MergeVertex", ()),
    nn.ElementWise: Row(
        "ElementWiseVertex", (enum("mode", "op", {op: op.lower() for op in _ELEMENT_WISE_OPS}),)
    ),
}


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
    rows = {cls: row for cls, row in ROWS.items() if _full_name(row) == java["@class"]}
    for cls, row in rows.items():
        if row.when is None or java[row.when[0]] == row.when[1]:
            fields = _gather(partial(codec.read, java) for codec in row.codecs)
            try:
                return cls(**fields)
            except ConfigError as error:
                raise UnsupportedError(str(error).rstrip(".")) from None
    variants = {f" with {row.when[0]}={java[row.when[0]]}" for row in rows.values() if row.when}
    name = class_of(java) if java["@class"].startswith(NN) else java["@class"]
    raise UnsupportedError(name + "".join(variants))


def write_layer(node: Node) -> Json:
    """The Java object for a layer. Nothing is inferred there, so it states every size."""
    if (row := ROWS.get(type(node.layer))) is None:
        raise UnsupportedError("a custom layer")
    if isinstance(node.layer, nn.RnnOutput) and not node.layer.bias:
        raise UnsupportedError("bias=False, on which DL4J's RnnOutputLayer throws")
    fields = vars(node.layer) | vars(node.settings)
    java: Json = {"@class": _full_name(row), **dict([row.when] if row.when else [])}
    if node.params:
        java |= {"nin": channels(node.taken[0]), "nout": channels(node.output_type)}
    return java | _gather(partial(codec.write, fields) for codec in row.codecs)
