"""Layers along time and space as DL4J's classes."""

from dataclasses import replace

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers.row import (
    ACTIVATED,
    BIAS,
    NAME,
    WEIGHTED,
    Row,
    Rows,
)
from samediff.formats.dl4j.settings import Codec, field
from samediff.formats.dl4j.shapes import POWER, edges, per_axis, window
from samediff.nn.architecture import Node

_MULTIPLIER = field("multiplier", "depthMultiplier")
_COUNT_PADDING = field("count_padding", "avgPoolIncludePadInDivisor", absent=True)


def _pool(axes: int, kind: str, *codecs: Codec) -> Row:
    java = ("Subsampling1DLayer", "SubsamplingLayer", "Subsampling3DLayer")[axes - 1]
    key = "dataFormat" if axes == 3 else "cnn2dDataFormat"
    return Row(java, (NAME, *window(axes), *codecs), key, ("poolingType", kind))


def _upsampling(axes: int, key: str | None) -> Row:
    return Row(f"Upsampling{axes}D", (NAME, per_axis("size", "size", axes), INPUT_DROPOUT), key)


def _check_volume_average(layer: nn.AvgPool3D, node: Node, form: Form) -> None:
    if layer.count_padding:
        raise UnsupportedError("count_padding=True, which DL4J's Subsampling3DLayer lacks")


ROWS: Rows = {
    nn.Conv1D: Row(
        "Convolution1DLayer", (*WEIGHTED, BIAS, *window(1, causal=True)), "rnnDataFormat"
    ),
    nn.Conv2D: Row("ConvolutionLayer", (*WEIGHTED, BIAS, *window(2)), "cnn2dDataFormat"),
    nn.Conv3D: Row("Convolution3D", (*WEIGHTED, BIAS, *window(3)), "dataFormat"),
    nn.Deconv2D: Row("Deconvolution2D", (*WEIGHTED, BIAS, *window(2)), "cnn2dDataFormat"),
    nn.Deconv3D: Row("Deconvolution3D", (*WEIGHTED, BIAS, *window(3)), "dataFormat"),
    nn.DepthwiseConv2D: Row(
        "DepthwiseConvolution2D",
        (*ACTIVATED, INPUT_DROPOUT, BIAS, *window(2), _MULTIPLIER),
        "cnn2dDataFormat",
    ),
    nn.SeparableConv2D: Row(
        "SeparableConvolution2D", (*WEIGHTED, BIAS, *window(2), _MULTIPLIER), "cnn2dDataFormat"
    ),
    nn.MaxPool1D: _pool(1, "MAX"),
    nn.MaxPool2D: _pool(2, "MAX"),
    nn.MaxPool3D: _pool(3, "MAX", INPUT_DROPOUT),
    nn.AvgPool1D: _pool(1, "AVG", _COUNT_PADDING),
    nn.AvgPool2D: _pool(2, "AVG", _COUNT_PADDING),
    nn.AvgPool3D: replace(_pool(3, "AVG", INPUT_DROPOUT), check=_check_volume_average),
    nn.PNormPool1D: _pool(1, "PNORM", POWER),
    nn.PNormPool2D: _pool(2, "PNORM", POWER),
    nn.Upsampling1D: _upsampling(1, None),
    nn.Upsampling2D: _upsampling(2, "format"),
    nn.Upsampling3D: _upsampling(3, "dataFormat"),
    nn.ZeroPadding1D: Row("ZeroPadding1DLayer", (NAME, edges("padding"))),
    nn.ZeroPadding2D: Row("ZeroPaddingLayer", (NAME, edges("padding")), "dataFormat"),
    nn.ZeroPadding3D: Row("ZeroPadding3DLayer", (NAME, edges("padding"))),
    nn.Cropping1D: Row("convolutional.Cropping1D", (NAME, edges("cropping"))),
    nn.Cropping2D: Row("convolutional.Cropping2D", (NAME, edges("cropping")), "dataFormat"),
    nn.Cropping3D: Row("convolutional.Cropping3D", (NAME, edges("cropping"))),
    nn.SpaceToDepth: Row(
        "SpaceToDepthLayer", (NAME, field("block", "blockSize"), INPUT_DROPOUT), "dataFormat"
    ),
    nn.SpaceToBatch: Row(
        "SpaceToBatchLayer",
        (NAME, field("block", "blocks"), field("padding", "padding"), INPUT_DROPOUT),
        "format",
    ),
}
