"""Input types, layers and the networks made of them."""

from samediff.nn.inputs import ImageInput, InputType, SequenceInput, VectorInput
from samediff.nn.layers.base import Context, Layer, layer
from samediff.nn.layers.convolution import Conv2D
from samediff.nn.layers.core import Activation, Dense, Dropout
from samediff.nn.layers.custom import Lambda, LayerWithLoss
from samediff.nn.layers.normalization import BatchNorm
from samediff.nn.layers.output import Output, RnnOutput
from samediff.nn.layers.pooling import AvgPool2D, GlobalPool, MaxPool2D
from samediff.nn.layers.recurrent import LSTM
from samediff.nn.layers.vertices import ElementWise, Merge, Scale, Shift
from samediff.nn.network import ComputationGraph, MultiLayerNetwork
from samediff.nn.params import Param

__all__ = [
    "LSTM",
    "Activation",
    "AvgPool2D",
    "BatchNorm",
    "ComputationGraph",
    "Context",
    "Conv2D",
    "Dense",
    "Dropout",
    "ElementWise",
    "GlobalPool",
    "ImageInput",
    "InputType",
    "Lambda",
    "Layer",
    "LayerWithLoss",
    "MaxPool2D",
    "Merge",
    "MultiLayerNetwork",
    "Output",
    "Param",
    "RnnOutput",
    "Scale",
    "SequenceInput",
    "Shift",
    "VectorInput",
    "layer",
]
