"""A layer as a user of DL4J would build it."""

import numpy as np

from samediff import nn
from samediff.nn.inputs import channels, extents, is_channels_last
from samediff.nn.layers.base import Updated
from samediff.nn.layers.dropout import Noise
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.recurrent import Recurrent
from samediff.nn.layers.spatial import Spatial
from tests.parity import java
from tests.parity.java import builder, new

_FORMATS = {2: ("NCW", "NWC"), 3: ("NCHW", "NHWC"), 4: ("NCDHW", "NDHWC")}
_ON_SAMEDIFF = (
    *(nn.LocallyConnected1D, nn.LocallyConnected2D, nn.PrimaryCapsules, nn.Capsule),
    *(nn.SelfAttention, nn.RecurrentAttention),
)
_CLASSES = {
    "Conv1D": "Convolution1DLayer",
    "Conv2D": "ConvolutionLayer",
    "Conv3D": "Convolution3D",
    "Deconv2D": "Deconvolution2D",
    "Deconv3D": "Deconvolution3D",
    "DepthwiseConv2D": "DepthwiseConvolution2D",
    "SeparableConv2D": "SeparableConvolution2D",
    "BatchNorm": "BatchNormalization",
    "LocalResponseNorm": "LocalResponseNormalization",
    "GlobalPool": "GlobalPoolingLayer",
    "ZeroPadding2D": "ZeroPaddingLayer",
    "AutoEncoder": "AutoEncoder",
    "VariationalAutoencoder": "variational.VariationalAutoencoder",
    "SimpleRnn": "recurrent.SimpleRnn",
    "RepeatVector": "misc.RepeatVector",
    "OCNNOutput": "ocnn.OCNNOutputLayer",
    "Yolo2Output": "objdetect.Yolo2OutputLayer",
    "ElementWiseMultiplication": "misc.ElementWiseMultiplicationLayer",
    **{f"Cropping{n}D": f"convolutional.Cropping{n}D" for n in (1, 2, 3)},
    **{
        f"{kind}Pool{n}D": f"Subsampling{'' if n == 2 else f'{n}D'}Layer"
        for kind in ("Max", "Avg", "PNorm")
        for n in (1, 2, 3)
    },
}
_SAME_NAME = ("LSTM", "Layer", "Upsampling", "LocallyConnected", "PrimaryCapsules")
_METHODS = {
    "n_in": "nIn",
    "n_out": "nOut",
    "bias": "hasBias",
    "multiplier": "depthMultiplier",
    "forget_bias": "forgetGateBiasInit",
    "count_padding": "avgPoolIncludePadInDivisor",
    "log_std": "useLogStd",
    "lock_gamma_beta": "lockGammaBeta",
    "p": "pnorm",
    "gamma_init": "gamma",
    "beta_init": "beta",
    "lambda_": "lambda",
    "heads": "nHeads",
    "hidden_size": "hiddenLayerSize",
    "initial_r": "initialRValue",
    "head_size": "headSize",
    "corruption": "corruptionLevel",
    "window_size": "windowSize",
    "lambda_coord": "lambdaCoord",
    "lambda_no_obj": "lambdaNoObj",
    **{name: name for name in ("decay", "eps", "k", "alpha", "beta", "nu")},
}
"""The builders' methods that take a field of ours as it is."""


def format_of(kind):
    return _FORMATS[len(kind.shape)][is_channels_last(kind)]


def axis_of(name, kind):
    space = {1: (), 2: ("steps",), 3: ("height", "width"), 4: ("depth", "height", "width")}
    names = space[len(kind.shape)]
    names = (*names, "features") if is_channels_last(kind) else ("features", *names)
    return 1 + names.index("features" if name == "channels" else name)


def _start(layer, x):
    """The layer's builder, with what its constructor must be given."""
    ours = type(layer).__name__
    name = _CLASSES.get(ours, ours if any(part in ours for part in _SAME_NAME) else f"{ours}Layer")
    match layer:
        case Noise():
            return builder("DropoutLayer", java.noise(layer))
        case nn.Cnn3DLossLayer():
            return builder(name, format_of(x))
        case nn.SpaceToDepth():
            return builder(name, layer.block, format_of(x))
        case nn.SpaceToBatch():
            return builder(name, layer.block, layer.padding)
        case nn.PrimaryCapsules():
            start = builder(name, layer.dimensions, layer.channels)
            return start.useLeakyReLU(layer.leak) if layer.relu else start
        case nn.Capsule():
            return builder(name, layer.capsules, layer.dimensions, layer.routings)
    if ours.startswith(("ZeroPadding", "Cropping")):
        edges = layer.padding if ours.startswith("Zero") else layer.cropping
        return builder(name, np.ravel(edges).tolist())
    if ours.startswith("Upsampling"):
        return builder(name).size(layer.size)
    if name.startswith("Subsampling"):
        return builder(name).poolingType(ours.partition("Pool")[0].upper())
    return builder(name)


def _windowed(start, layer, x):
    def sized(sizes):
        sizes = np.broadcast_to(sizes, len(x.shape) - 1).tolist()
        return sizes[0] if len(sizes) == 1 else sizes

    start = start.kernelSize(sized(layer.kernel)).stride(sized(layer.stride))
    if isinstance(layer.padding, str):
        start = start.convolutionMode(layer.padding.title())
    else:
        mode = "Strict" if layer.strict else "Truncate"
        start = start.convolutionMode(mode)
        if start["class"] != "Subsampling1DLayer$Builder":
            start = start.padding(sized(layer.padding))
    if np.max(layer.dilation) == 1 or len(x.shape) == 2:
        return start
    if isinstance(layer, nn.MaxPool3D | nn.AvgPool3D):
        return start.dilation(*sized(layer.dilation))
    return start.dilation(sized(layer.dilation))


def _formatted(start, layer, x, infers):
    name = start["class"].removesuffix("$Builder")
    if isinstance(layer, nn.RepeatVector):
        return start.repetitionFactor(layer.n).dataFormat(_FORMATS[2][layer.channels_last])
    if isinstance(layer, nn.EmbeddingSequence):
        return start.outputDataFormat(format_of(x)).inputLength(x.steps)
    if isinstance(layer, nn.CnnLossLayer):
        return start.format(format_of(x))
    if name.startswith(
        ("Convolution3D", "Deconvolution3D", "Subsampling3D", "Upsampling3D", "Rnn")
    ):
        return start.dataFormat(format_of(x))
    has_format = isinstance(layer, Recurrent) or (
        len(x.shape) == 3 and isinstance(layer, Spatial | nn.BatchNorm | nn.LocalResponseNorm)
    )
    has_format &= not isinstance(layer, nn.PrimaryCapsules)
    return start.dataFormat(format_of(x)) if has_format and not infers else start


def _sized(start, layer, x):
    """What `setInputType` would have told the builder."""
    match layer:
        case nn.PReLU():
            return start.inputShape(x.shape)
        case nn.Capsule():
            return start.inputShape(x.shape)
        case nn.PrimaryCapsules():
            return start.capsules(channels(layer.output_type(x)))
        case nn.BatchNorm():
            return start.nIn(channels(x)).nOut(channels(x))
        case nn.LocallyConnected1D():
            start = start.setInputSize(x.steps)
        case nn.LocallyConnected2D():
            start = start.setInputSize(extents(x))
    takes_size = isinstance(layer, Updated) and not isinstance(layer, Lookup)
    return start.nIn(channels(x)) if takes_size else start


def _finished(built, layer, x, infers):
    """The settings for which only the layer has a method, and not its builder."""
    if len(x.shape) == 2 and (dilation := int(np.max(getattr(layer, "dilation", 1)))) > 1:
        built = built.setDilation([dilation, 1])
    if built["class"] == "Subsampling1DLayer$Builder" and not isinstance(layer.padding, str):
        built = built.setPadding([int(np.max(layer.padding)), 0])  # The builder's would be (n, 1).
    match None if infers else layer:
        case nn.LocallyConnected1D() | nn.LocallyConnected2D():
            return built.computeOutputSize()
        case nn.PrimaryCapsules():
            return built.setInputChannels(channels(x))
        case nn.Yolo2Output():
            return built.setFormat(format_of(x))
        case nn.RecurrentAttention():
            return built.setTimeSteps(x.steps)
    return built


def _particular(start, layer, x, dtype):
    match layer:
        case nn.Dense(layer_norm=True):
            return start.hasLayerNorm(True).gainInit(layer.gain_init)
        case nn.VariationalAutoencoder():
            start = start.encoderLayerSizes(layer.encoder).decoderLayerSizes(layer.decoder)
            name = f"variational.{type(layer.distribution).__name__}Distribution"
            start = start.reconstructionDistribution(new(name))
            return start.pzxActivationFn(java.activation(layer.latent_activation))
        case nn.PReLU() if layer.shared_axes:
            return start.sharedAxes(layer.shared_axes)
        case nn.ElementWiseMultiplication():
            return start.nOut(channels(x))
        case nn.OCNNOutput():  # Or else DL4J would reset the radius as it loads.
            return start.configureR(False)
        case nn.LocalResponseNorm():
            return start.n(float(layer.n))
        case nn.SelfAttention() | nn.RecurrentAttention():
            return start.projectInput(bool(layer.n_out)).nOut(layer.n_out or channels(x))
        case nn.GlobalPool():
            start = start.poolingType(layer.mode.upper()).collapseDimensions(not layer.keepdims)
            if not (layer.over or is_channels_last(x)):
                return start
            return start.poolingDimensions(
                sorted(axis_of(n, x) for n in layer._pooled(len(x.shape)))
            )
        case nn.Yolo2Output():
            start = start.boundingBoxPriors(np.array(layer.priors, dtype))
            start = start.lossPositionScale(java.loss(layer.position_loss, dtype))
            return start.lossClassPredictions(java.loss(layer.class_loss, dtype))
    return start


def built_layer(layer, x, dtype, infers):
    """The calls for a layer that gets `x`. With `infers`, they leave its sizes to DL4J."""
    match layer:
        case nn.Bidirectional():
            mode = "MUL" if layer.mode == "product" else layer.mode.upper()
            return new("recurrent.Bidirectional", mode, built_layer(layer.layer, x, dtype, infers))
        case nn.LastTimeStep():
            return new("recurrent.LastTimeStep", built_layer(layer.layer, x, dtype, infers))
        case nn.TimeDistributed():
            return new(
                "recurrent.TimeDistributed",
                built_layer(layer.layer, x, dtype, infers),
                format_of(x),
            )
        case nn.MaskZero():
            return new(
                "util.MaskZeroLayer", built_layer(layer.layer, x, dtype, infers), layer.value
            )
        case nn.MaskLayer():
            return new("util.MaskLayer")
    start, own = _start(layer, x), {k: v for k, v in vars(layer).items() if v is not None}
    if isinstance(layer, nn.AvgPool3D):
        del own["count_padding"]
    if isinstance(layer, _ON_SAMEDIFF):  # Their builders have no methods for these.
        own = {k: v for k, v in own.items() if k not in ("gradient_normalization", "weight_noise")}
    for name in (name for name in _METHODS if name in own):
        start = start.call(_METHODS[name], own[name])
    if name := own.get("activation"):
        on_samediff = isinstance(layer, _ON_SAMEDIFF)
        start = start.activation(name.upper() if on_samediff else java.activation(name))
    if "gate_activation" in own:
        start = start.gateActivationFunction(java.activation(layer.gate_activation))
    if "loss" in own and not isinstance(layer, nn.AutoEncoder):
        start = start.lossFunction(java.loss(layer.loss, dtype))
    if "kernel" in own:
        start = _windowed(start, layer, x)
    start = _particular(_formatted(start, layer, x, infers), layer, x, dtype)
    start = start if infers else _sized(start, layer, x)
    return _finished(java.trained(start, own).build(), layer, x, infers)
