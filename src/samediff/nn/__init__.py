"""Input types, layers and the networks made of them."""

from samediff.nn.frozen_features import TransferLearningHelper
from samediff.nn.inputs import ImageInput, InputType, SequenceInput, VectorInput, VolumeInput
from samediff.nn.layers.base import Context, Layer, layer
from samediff.nn.layers.convolution import (
    Conv1D,
    Conv2D,
    Conv3D,
    Deconv2D,
    Deconv3D,
    DepthwiseConv2D,
    SeparableConv2D,
)
from samediff.nn.layers.core import Activation, Dense
from samediff.nn.layers.custom import Lambda, LayerWithLoss
from samediff.nn.layers.dropout import Dropout
from samediff.nn.layers.embedding import Embedding, EmbeddingSequence
from samediff.nn.layers.normalization import BatchNorm, LocalResponseNorm
from samediff.nn.layers.output import LossLayer, Output, RnnOutput
from samediff.nn.layers.pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalPool,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    PNormPool1D,
    PNormPool2D,
)
from samediff.nn.layers.recurrent import LSTM, RepeatVector, SimpleRnn
from samediff.nn.layers.resizing import (
    Cropping1D,
    Cropping2D,
    Cropping3D,
    SpaceToDepth,
    Upsampling1D,
    Upsampling2D,
    Upsampling3D,
    ZeroPadding1D,
    ZeroPadding2D,
    ZeroPadding3D,
)
from samediff.nn.layers.scaling import ElementWiseMultiplication, PReLU
from samediff.nn.layers.vertices import ElementWise, Merge, Scale, Shift
from samediff.nn.layers.wrappers import Bidirectional, LastTimeStep
from samediff.nn.network import ComputationGraph, MultiLayerNetwork
from samediff.nn.params import Param

__all__ = [
    "LSTM",
    "Activation",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "BatchNorm",
    "Bidirectional",
    "ComputationGraph",
    "Context",
    "Conv1D",
    "Conv2D",
    "Conv3D",
    "Cropping1D",
    "Cropping2D",
    "Cropping3D",
    "Deconv2D",
    "Deconv3D",
    "Dense",
    "DepthwiseConv2D",
    "Dropout",
    "ElementWise",
    "ElementWiseMultiplication",
    "Embedding",
    "EmbeddingSequence",
    "GlobalPool",
    "ImageInput",
    "InputType",
    "Lambda",
    "LastTimeStep",
    "Layer",
    "LayerWithLoss",
    "LocalResponseNorm",
    "LossLayer",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "Merge",
    "MultiLayerNetwork",
    "Output",
    "PNormPool1D",
    "PNormPool2D",
    "PReLU",
    "Param",
    "RepeatVector",
    "RnnOutput",
    "Scale",
    "SeparableConv2D",
    "SequenceInput",
    "Shift",
    "SimpleRnn",
    "SpaceToDepth",
    "TransferLearningHelper",
    "Upsampling1D",
    "Upsampling2D",
    "Upsampling3D",
    "VectorInput",
    "VolumeInput",
    "ZeroPadding1D",
    "ZeroPadding2D",
    "ZeroPadding3D",
    "layer",
]

from samediff.nn import _functions, _outputs, _recurrent, _spatial, _vertices
from samediff.nn._functions import *  # noqa: F403
from samediff.nn._outputs import *  # noqa: F403
from samediff.nn._recurrent import *  # noqa: F403
from samediff.nn._spatial import *  # noqa: F403
from samediff.nn._vertices import *  # noqa: F403

for _more in (_functions, _outputs, _recurrent, _spatial, _vertices):
    __all__ += _more.__all__
