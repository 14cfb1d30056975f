"""Input types, layers and the networks made of them."""

from samediff.initializers import (
    BinomialDistribution,
    ConstantDistribution,
    LogNormalDistribution,
    NormalDistribution,
    OrthogonalDistribution,
    ScaledIdentity,
    TruncatedNormalDistribution,
    UniformDistribution,
    VarianceScaling,
)
from samediff.nn.detection import DetectedObject, non_max_suppression
from samediff.nn.distributions import (
    BernoulliReconstruction,
    CompositeReconstruction,
    ExponentialReconstruction,
    GaussianReconstruction,
    LossReconstruction,
)
from samediff.nn.frozen_features import TransferLearningHelper
from samediff.nn.inputs import ImageInput, InputType, SequenceInput, VectorInput, VolumeInput
from samediff.nn.layers.attention import (
    Attention,
    LearnedSelfAttention,
    RecurrentAttention,
    SelfAttention,
)
from samediff.nn.layers.autoencoders import AutoEncoder, VariationalAutoencoder
from samediff.nn.layers.base import Context, Layer, layer
from samediff.nn.layers.capsules import Capsule, CapsuleStrength, PrimaryCapsules
from samediff.nn.layers.center_loss import CenterLossOutput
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
from samediff.nn.layers.distances import L2Distance, L2Normalize
from samediff.nn.layers.dropout import (
    AlphaDropout,
    Dropout,
    GaussianDropout,
    GaussianNoise,
    SpatialDropout,
)
from samediff.nn.layers.embedding import Embedding, EmbeddingSequence
from samediff.nn.layers.global_pool import GlobalPool
from samediff.nn.layers.local import LocallyConnected1D, LocallyConnected2D
from samediff.nn.layers.multi_head import MultiHeadAttention
from samediff.nn.layers.normalization import BatchNorm, LayerNorm, LocalResponseNorm
from samediff.nn.layers.one_class import OCNNOutput
from samediff.nn.layers.output import (
    Cnn3DLossLayer,
    CnnLossLayer,
    LossLayer,
    Output,
    RnnLossLayer,
    RnnOutput,
)
from samediff.nn.layers.pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    PNormPool1D,
    PNormPool2D,
)
from samediff.nn.layers.recurrent import (
    GRU,
    LSTM,
    GravesBidirectionalLSTM,
    GravesLSTM,
    RepeatVector,
    SimpleRnn,
)
from samediff.nn.layers.reshaping import Flatten, JoinFrames, Permute, Reshape, SplitFrames
from samediff.nn.layers.resizing import (
    Cropping1D,
    Cropping2D,
    Cropping3D,
    SpaceToBatch,
    SpaceToDepth,
    Upsampling1D,
    Upsampling2D,
    Upsampling3D,
    ZeroPadding1D,
    ZeroPadding2D,
    ZeroPadding3D,
)
from samediff.nn.layers.scaling import ElementWiseMultiplication, PReLU
from samediff.nn.layers.stacking import Stack, Unstack
from samediff.nn.layers.time_series import DuplicateToTimeSeries, LastStep, ReverseTimeSeries
from samediff.nn.layers.vertices import ElementWise, Merge, Scale, Shift, Subset
from samediff.nn.layers.wrappers import (
    Bidirectional,
    LastTimeStep,
    MaskLayer,
    MaskZero,
    TimeDistributed,
)
from samediff.nn.layers.yolo import Yolo2Output
from samediff.nn.losses import FMeasureLoss, Loss, MixtureDensityLoss
from samediff.nn.network import ComputationGraph, MultiLayerNetwork
from samediff.nn.params import Param
from samediff.nn.weight_noise import DropConnect, WeightNoise

__all__ = [
    "GRU",
    "LSTM",
    "Activation",
    "AlphaDropout",
    "Attention",
    "AutoEncoder",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "BatchNorm",
    "BernoulliReconstruction",
    "Bidirectional",
    "BinomialDistribution",
    "Capsule",
    "CapsuleStrength",
    "CenterLossOutput",
    "Cnn3DLossLayer",
    "CnnLossLayer",
    "CompositeReconstruction",
    "ComputationGraph",
    "ConstantDistribution",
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
    "DetectedObject",
    "DropConnect",
    "Dropout",
    "DuplicateToTimeSeries",
    "ElementWise",
    "ElementWiseMultiplication",
    "Embedding",
    "EmbeddingSequence",
    "ExponentialReconstruction",
    "FMeasureLoss",
    "Flatten",
    "GaussianDropout",
    "GaussianNoise",
    "GaussianReconstruction",
    "GlobalPool",
    "GravesBidirectionalLSTM",
    "GravesLSTM",
    "ImageInput",
    "InputType",
    "JoinFrames",
    "L2Distance",
    "L2Normalize",
    "Lambda",
    "LastStep",
    "LastTimeStep",
    "Layer",
    "LayerNorm",
    "LayerWithLoss",
    "LearnedSelfAttention",
    "LocalResponseNorm",
    "LocallyConnected1D",
    "LocallyConnected2D",
    "LogNormalDistribution",
    "Loss",
    "LossLayer",
    "LossReconstruction",
    "MaskLayer",
    "MaskZero",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "Merge",
    "MixtureDensityLoss",
    "MultiHeadAttention",
    "MultiLayerNetwork",
    "NormalDistribution",
    "OCNNOutput",
    "OrthogonalDistribution",
    "Output",
    "PNormPool1D",
    "PNormPool2D",
    "PReLU",
    "Param",
    "Permute",
    "PrimaryCapsules",
    "RecurrentAttention",
    "RepeatVector",
    "Reshape",
    "ReverseTimeSeries",
    "RnnLossLayer",
    "RnnOutput",
    "Scale",
    "ScaledIdentity",
    "SelfAttention",
    "SeparableConv2D",
    "SequenceInput",
    "Shift",
    "SimpleRnn",
    "SpaceToBatch",
    "SpaceToDepth",
    "SpatialDropout",
    "SplitFrames",
    "Stack",
    "Subset",
    "TimeDistributed",
    "TransferLearningHelper",
    "TruncatedNormalDistribution",
    "UniformDistribution",
    "Unstack",
    "Upsampling1D",
    "Upsampling2D",
    "Upsampling3D",
    "VarianceScaling",
    "VariationalAutoencoder",
    "VectorInput",
    "VolumeInput",
    "WeightNoise",
    "Yolo2Output",
    "ZeroPadding1D",
    "ZeroPadding2D",
    "ZeroPadding3D",
    "layer",
    "non_max_suppression",
]
