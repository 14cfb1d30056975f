"""DL4J's layer and vertex classes, a row for each."""

from dataclasses import dataclass

from samediff import nn
from samediff.formats.dl4j import settings as s
from samediff.formats.dl4j.settings import Codec, enum, field, fixed
from samediff.formats.dl4j.shapes import POWER, constant, edges, per_axis, window


@dataclass(frozen=True)
class Row:
    """One of our layers as a Java class."""

    java: str
    """Its name within `conf.layers` or `conf.graph`."""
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
_REGULARIZED = (*_UPDATED, s.REGULARIZATION, fixed(regularizationBias=[], weightNoise=None))
_ACTIVATED = (*_REGULARIZED, s.activation(), s.WEIGHT_INIT)
_N_OUT = field("n_out", "nout")
_WEIGHTED = (*_ACTIVATED, _N_OUT, s.INPUT_DROPOUT)
_NO_DROPOUT = fixed(idropout=None)
_BIAS = field("bias", "hasBias", absent=True)
_MULTIPLIER = field("multiplier", "depthMultiplier")
_LOOKUP = (*_ACTIVATED, field("n_in", "nin"), _N_OUT)  # DL4J never drops out ids.
_COUNT_PADDING = field("count_padding", "avgPoolIncludePadInDivisor", absent=True)
# DL4J needs these on every layer that could have parameters, and does not use them on these.
_IDLE = s.activation().write({"activation": "identity"})
_IDLE |= s.WEIGHT_INIT.write({"weight_init": "xavier"})
_UNUSED = constant(**_IDLE, regularization=[], regularizationBias=[])
_NO_UPDATER = Codec(lambda _: {}, s.UPDATER.write)
_ELEMENT_WISE_OPS = ("Add", "Subtract", "Product", "Average", "Max")
_CHANNELS_LAST = Codec(
    lambda java: {"channels_last": java.get("dataFormat") == "NWC"},
    lambda fields: {"dataFormat": "NWC" if fields["channels_last"] else "NCW"},
)
_JOINS = {"CONCAT": "concat", "ADD": "add", "MUL": "product", "AVERAGE": "average"}
WRAPPED: dict[type[nn.Layer], tuple[str, ...]] = {
    nn.LastTimeStep: ("underlying",),
    nn.Bidirectional: ("fwd", "bwd"),
}
"""The Java fields in which a wrapper holds its layer."""


def _pool(axes: int, kind: str, *codecs: Codec) -> Row:
    java = ("Subsampling1DLayer", "SubsamplingLayer", "Subsampling3DLayer")[axes - 1]
    key = "dataFormat" if axes == 3 else "cnn2dDataFormat"
    return Row(java, (_NAME, *window(axes), *codecs), key, ("poolingType", kind))


def _upsampling(axes: int, key: str | None) -> Row:
    return Row(f"Upsampling{axes}D", (_NAME, per_axis("size", "size", axes), _NO_DROPOUT), key)


ROWS: dict[type[nn.Layer], Row] = {
    nn.Dense: Row("DenseLayer", (*_WEIGHTED, _BIAS, fixed(hasLayerNorm=False))),
    nn.Output: Row("OutputLayer", (*_WEIGHTED, _BIAS, s.LOSS)),
    nn.RnnOutput: Row("RnnOutputLayer", (*_WEIGHTED, _BIAS, s.LOSS), "rnnDataFormat"),
    nn.LSTM: Row(
        "LSTM",
        (
            *_WEIGHTED,
            s.activation("gate_activation", "gateActivationFn"),
            constant(forgetGateBiasInit=1.0),
        ),
        "rnnDataFormat",
    ),
    nn.SimpleRnn: Row(
        "recurrent.SimpleRnn", (*_WEIGHTED, fixed(hasLayerNorm=False)), "rnnDataFormat"
    ),
    nn.LastTimeStep: Row("recurrent.LastTimeStep", (_NAME,)),
    nn.Bidirectional: Row("recurrent.Bidirectional", (_NAME, enum("mode", "mode", _JOINS))),
    nn.RepeatVector: Row(
        "misc.RepeatVector",
        (
            *(_NAME, _UNUSED, _NO_UPDATER, _NO_DROPOUT, field("n", "n")),
            _CHANNELS_LAST,
        ),
    ),
    nn.Embedding: Row("EmbeddingLayer", (*_LOOKUP, _BIAS)),
    nn.EmbeddingSequence: Row(
        "EmbeddingSequenceLayer",
        (*_LOOKUP, field("bias", "hasBias", absent=False), constant(inferInputLength=True)),
        "outputFormat",
    ),
    nn.PReLU: Row(
        "PReLULayer",
        (
            *(*_REGULARIZED, s.INPUT_DROPOUT, constant(**_IDLE)),
            field("shared_axes", "sharedAxes", lambda axes: axes or (), lambda a: a or None),
        ),
    ),
    nn.ElementWiseMultiplication: Row(
        "misc.ElementWiseMultiplicationLayer", (*_ACTIVATED, _NO_DROPOUT)
    ),
    nn.LossLayer: Row("LossLayer", (_NAME, _UNUSED, _NO_UPDATER, s.activation(), s.LOSS)),
    nn.Conv1D: Row(
        "Convolution1DLayer", (*_WEIGHTED, _BIAS, *window(1, causal=True)), "rnnDataFormat"
    ),
    nn.Conv2D: Row("ConvolutionLayer", (*_WEIGHTED, _BIAS, *window(2)), "cnn2dDataFormat"),
    nn.Conv3D: Row("Convolution3D", (*_WEIGHTED, _BIAS, *window(3)), "dataFormat"),
    nn.Deconv2D: Row("Deconvolution2D", (*_WEIGHTED, _BIAS, *window(2)), "cnn2dDataFormat"),
    nn.Deconv3D: Row("Deconvolution3D", (*_WEIGHTED, _BIAS, *window(3)), "dataFormat"),
    nn.DepthwiseConv2D: Row(
        "DepthwiseConvolution2D",
        (*_ACTIVATED, s.INPUT_DROPOUT, _BIAS, *window(2), _MULTIPLIER),
        "cnn2dDataFormat",
    ),
    nn.SeparableConv2D: Row(
        "SeparableConvolution2D", (*_WEIGHTED, _BIAS, *window(2), _MULTIPLIER), "cnn2dDataFormat"
    ),
    nn.MaxPool1D: _pool(1, "MAX"),
    nn.MaxPool2D: _pool(2, "MAX"),
    nn.MaxPool3D: _pool(3, "MAX"),
    nn.AvgPool1D: _pool(1, "AVG", _COUNT_PADDING),
    nn.AvgPool2D: _pool(2, "AVG", _COUNT_PADDING),
    nn.AvgPool3D: _pool(3, "AVG"),
    nn.PNormPool1D: _pool(1, "PNORM", POWER),
    nn.PNormPool2D: _pool(2, "PNORM", POWER),
    nn.Upsampling1D: _upsampling(1, None),
    nn.Upsampling2D: _upsampling(2, "format"),
    nn.Upsampling3D: _upsampling(3, "dataFormat"),
    nn.ZeroPadding1D: Row("ZeroPadding1DLayer", (_NAME, edges("padding"))),
    nn.ZeroPadding2D: Row("ZeroPaddingLayer", (_NAME, edges("padding")), "dataFormat"),
    nn.ZeroPadding3D: Row("ZeroPadding3DLayer", (_NAME, edges("padding"))),
    nn.Cropping1D: Row("convolutional.Cropping1D", (_NAME, edges("cropping"))),
    nn.Cropping2D: Row("convolutional.Cropping2D", (_NAME, edges("cropping")), "dataFormat"),
    nn.Cropping3D: Row("convolutional.Cropping3D", (_NAME, edges("cropping"))),
    nn.SpaceToDepth: Row(
        "SpaceToDepthLayer", (_NAME, field("block", "blockSize"), _NO_DROPOUT), "dataFormat"
    ),
    nn.LocalResponseNorm: Row(
        "LocalResponseNormalization",
        (_NAME, field("n", "n", int), *(field(name, name) for name in ("k", "alpha", "beta"))),
        "dataFormat",
    ),
    nn.GlobalPool: Row(
        "GlobalPoolingLayer",
        (
            _NAME,
            enum("mode", "poolingType", {k: k.lower() for k in ("MAX", "AVG", "SUM", "PNORM")}),
            POWER,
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
