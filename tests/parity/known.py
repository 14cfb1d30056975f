"""Every known difference from DL4J, with the layers and the stages that it may explain."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from samediff import nn, train
from samediff.nn.inputs import is_channels_last
from samediff.nn.labels import labels_type
from samediff.nn.layers.dropout import Noise
from samediff.nn.layers.output import Scored
from samediff.nn.layers.wrappers import Wrapper, unwrapped
from samediff.nn.order import ancestors
from tests.parity.batches import loss_name
from tests.parity.compare import BUILT, DIRECTIONS

STEPS = ("training",)
GRADIENT = ("gradient", *STEPS)
SCORE = ("score", *GRADIENT)
OUTPUTS = ("outputs", *SCORE)


@dataclass(frozen=True)
class Difference:
    case: str
    reason: str
    at: Callable
    """Whether a `Place` has it."""
    stages: tuple
    message: str | None = None
    """A pattern for what DL4J throws or we raise. Without one, it explains only other numbers."""
    directions: tuple = DIRECTIONS
    bound: float = math.inf
    only: str | None = None
    """The one quantity of a stage that it changes, if it leaves the others."""
    everywhere: bool = False
    """Whether it changes the gradients of later layers too."""

    def fits(self, mismatch):
        if mismatch.stage not in self.stages or mismatch.direction not in self.directions:
            return False
        if self.message is None:
            return mismatch.kind == "differs"
        return mismatch.kind != "differs" and bool(re.search(self.message, mismatch.detail, re.S))

    def covers(self, place, stage, quantity, error):
        if error > self.bound or self.only not in (None, quantity):
            return False
        if stage != "gradient" or quantity == "all" or self.everywhere or "score" in self.stages:
            return True
        return quantity.rpartition("_")[0] in place.names_before


class Place:
    """A layer in its network, with the batch."""

    def __init__(self, case, node):
        self.case, self.node, self.architecture = case, node, case.architecture
        self.layer, self.settings = unwrapped(node.layer), node.settings
        self.names_before = ancestors(self.architecture.sources, [node.name])
        self.last = is_channels_last(node.given[0]) and len(node.given[0].shape) > 1
        masks = zip(case.net.inputs, case.data.features_mask or (), strict=False)
        masks = [mask for name, mask in masks if mask is not None and name in self.names_before]
        self.masked = bool(masks)
        self.gaps = any((mask[:, 1:] > mask[:, :-1]).any() for mask in masks)
        self.is_output = node.name in self.architecture.outputs
        masks = dict(zip(case.net.outputs, case.data.labels_mask or (), strict=False))
        self.labels_mask = masks.get(node.name)

    def is_a(self, *classes):
        layer = self.node.layer
        while isinstance(layer, Wrapper) and not isinstance(layer, classes):
            layer = layer.layer
        return isinstance(layer, classes)

    def drops_with(self, *classes):
        return isinstance(getattr(self.layer, "dropout", None), classes)

    def earlier(self):
        return [*filter(None, map(self.architecture.nodes.get, self.names_before))]

    def activates(self, *names):
        own = (getattr(self.layer, key, None) for key in ("activation", "gate_activation"))
        return any(name and name.startswith(names) for name in own)

    def follows_trained(self):
        return any(not node.frozen for node in self.earlier())

    def constrained_by(self, test):
        return bool(self.node.params) and any(map(test, self.settings.constraints))


def explain(case, mismatch):
    """The differences that account for all of a mismatch; none if it is unexplained."""
    places = [Place(case, node) for node in case.architecture.nodes.values()]
    found = [(x, place) for x in KNOWN if x.fits(mismatch) for place in places if x.at(place)]
    errors = mismatch.errors if mismatch.kind == "differs" else {}
    used = [
        [x for x, place in found if x.covers(place, mismatch.stage, *error)]
        for error in errors.items() or [("all", math.inf)]
    ]
    return [*{x: None for some in used for x in some}] if all(used) else []


def _draws(p):
    noisy = p.is_a(Noise) or getattr(p.layer, "dropout", None) or p.activates("rrelu")
    return noisy or (p.node.params and p.settings.weight_noise)


def _is_penalized(p):
    return any(p.architecture.rules[key].penalizes for key in _trained(p))


def _trained(p):
    return [key for key in map(p.node.key, p.node.params) if key in p.architecture.rules]


_ON_SAMEDIFF = (
    *(nn.LocallyConnected1D, nn.LocallyConnected2D, nn.PrimaryCapsules, nn.Capsule),
    *(nn.CapsuleStrength, nn.SelfAttention, nn.RecurrentAttention, nn.Attention),
)

_BARE_LOSSES = (nn.LossLayer, nn.RnnLossLayer, nn.CnnLossLayer, nn.Cnn3DLossLayer)
_AUTOENCODERS = (nn.AutoEncoder, nn.VariationalAutoencoder)
_LSTMS = (nn.LSTM, nn.GravesLSTM, nn.GravesBidirectionalLSTM)
_NORMS = (nn.PNormPool1D, nn.PNormPool2D, nn.CapsuleStrength)
_CROPS = (nn.Cropping1D, nn.Cropping2D, nn.Cropping3D)
_RESIZES = (nn.Upsampling1D, nn.ZeroPadding1D, nn.Cropping1D, nn.LocallyConnected1D)
_MISFIT = "[Mm]ask|Mismatched shapes|Shapes do not match|shapes of this and other"


def _keeps_old_mask(p):
    along_steps = p.is_a(nn.Merge, nn.Subset) and p.layer.axis == "steps"
    reshapes = p.is_a(nn.Flatten, nn.Reshape, nn.Permute, nn.L2Distance)
    return p.masked and (along_steps or reshapes or p.is_a(*_RESIZES))


def _meets_masked_gradient(p):
    heeds = p.node.layer is not p.layer or p.is_a(nn.GravesBidirectionalLSTM)
    two_ways = "Bidirectional" in repr(p.node.layer)
    return p.is_a(*_LSTMS) and heeds and (p.gaps or (p.masked and two_ways) or p.is_a(nn.MaskZero))


def _renormalizes_nothing(p):
    if not (p.is_output and p.is_a(Scored) and loss_name(p.layer) == "fmeasure"):
        return False
    labels = p.case.data.labels[p.architecture.outputs.index(p.node.name)]
    used = (node.settings.gradient_normalization for node in p.architecture.nodes.values())
    positives = labels[:, -1] * (1 if p.labels_mask is None or labels.ndim > 2 else p.labels_mask.T)
    return not positives.any() and any(isinstance(x, train.Renormalize) for x in used)


def _binds_all(p):
    return any(
        x.params == "all" for x in p.layer.constraints or p.architecture.defaults.constraints
    )


def _masks_outputs_last(p):
    return p.is_a(nn.RnnOutput) and p.last and np.ndim(p.labels_mask) == 3


def _drops_last(p):
    return p.is_a(nn.Conv2D, nn.SimpleRnn) and p.last


def _lost_its_schedule(updater):
    return isinstance(updater, train.AdaGrad) and isinstance(updater.lr, train.Schedule)


def _is_no_swap(p):
    axes = p.layer.axes if p.is_a(nn.Permute) else ()
    return any(axes[axis - 1] != place for place, axis in enumerate(axes, 1))


def _decays_both_ways(p):
    pairs = (
        (getattr(p.layer, name, None), getattr(p.architecture.defaults, name))
        for name in ("weight_decay", "bias_weight_decay")
    )
    return any(
        own and shared.coefficient and own.apply_lr != shared.apply_lr for own, shared in pairs
    )


KNOWN = [
    # Random numbers and rounding
    Difference(
        "Dropout, weight noise and `rrelu`",
        "Each side draws its own random numbers in training.",
        _draws,
        GRADIENT,
        everywhere=True,
    ),
    Difference(
        "`rrelu` in an output layer: the score",
        "DL4J's losses draw its slopes outside training too.",
        lambda p: p.activates("rrelu") and p.is_output,
        ("score",),
    ),
    Difference(
        "`gelu`, `precise_gelu`, `hardsigmoid` and `rationaltanh` in float64",
        "DL4J's constants are rounded to float32. The difference stays below 1e-5.",
        lambda p: p.activates("gelu", "precise_gelu", "hardsigmoid", "rationaltanh"),
        OUTPUTS,
        bound=1e-5,
    ),
    Difference(
        "`leakyrelu` in float64",
        "DL4J's backward pass rounds `alpha` to float32. The difference stays below 1e-6.",
        lambda p: p.activates("leakyrelu"),
        GRADIENT,
        bound=1e-6,
    ),
    Difference(
        "`Renormalize` with `fmeasure` on a batch without positives",
        "The gradient is 0, and its rounding errors are scaled up to length 1.",
        _renormalizes_nothing,
        STEPS,
    ),
    Difference(
        "A bias just before `BatchNorm`, in float32",
        "Its gradient is 0, but for rounding errors, which stay below 1e-3.",
        lambda p: p.is_a(nn.BatchNorm) and p.architecture.dtype == "float32",
        ("gradient",),
        bound=1e-3,
    ),
    # Outputs and scores
    Difference(
        "A mask through `Upsampling1D`, `ZeroPadding1D`, `Cropping1D`, `LocallyConnected1D`, a "
        "reshape, `L2Distance`, or `Merge` or `Subset` along the steps: results",
        "DL4J hands the mask on as it was, so it marks other steps.",
        _keeps_old_mask,
        OUTPUTS,
    ),
    Difference(
        "The same: exceptions",
        "DL4J throws where the old mask does not fit.",
        _keeps_old_mask,
        OUTPUTS,
        _MISFIT + "|GlobalPoolingLayer.java:activate",
    ),
    Difference(
        "`L2Vertex` on sequences, images or volumes",
        "DL4J pairs the wrong values if its two arrays lie differently in memory.",
        lambda p: p.is_a(nn.L2Distance) and len(p.node.given[0].shape) > 1,
        OUTPUTS,
        directions=(BUILT,),
    ),
    Difference(
        "The same: NaN",
        "It can also return NaN then.",
        lambda p: p.is_a(nn.L2Distance) and len(p.node.given[0].shape) > 1,
        OUTPUTS,
        "not finite",
        directions=(BUILT,),
    ),
    Difference(
        "A mask in `TimeDistributed`",
        "DL4J reads the mask in the wrong order, and zeroes other steps.",
        lambda p: p.is_a(nn.TimeDistributed) and p.masked,
        OUTPUTS,
    ),
    Difference(
        "A channels-last `CnnLossLayer`",
        "DL4J scores it, and reads its mask, along the height.",
        lambda p: p.is_a(nn.CnnLossLayer) and p.last,
        SCORE,
    ),
    Difference(
        '`reduction="sum"` in an output layer without parameters',
        "DL4J divides the score by the batch size all the same, but not its gradient.",
        lambda p: p.is_a(*_BARE_LOSSES, nn.Yolo2Output) and p.settings.reduction == "sum",
        ("score", *STEPS),
    ),
    Difference(
        "A frozen output layer in a graph",
        "DL4J's `score` does not take it for an output layer, and returns 0.",
        lambda p: p.is_output and p.node.frozen and not p.architecture.chain,
        ("score",),
    ),
    Difference(
        "The score that a step reports, with `LossLayer` or `RnnLossLayer`",
        "DL4J computes it after its backward pass has overwritten the layer's input.",
        lambda p: p.is_a(nn.LossLayer, nn.RnnLossLayer),
        STEPS,
        only="scores",
    ),
    # Gradients and steps
    Difference(
        "`precise_gelu`, and `elu` with another `alpha`",
        "DL4J's gradient is not the derivative.",
        lambda p: p.activates("precise_gelu", "elu("),
        GRADIENT,
    ),
    Difference(
        "Attention, capsule and locally connected layers",
        "DL4J doubles the gradient that passes through each.",
        lambda p: p.is_a(*_ON_SAMEDIFF),
        GRADIENT,
    ),
    Difference(
        "`LocalResponseNorm`, and the layers before `OCNNOutput`",
        "DL4J's gradient is not the derivative.",
        lambda p: p.is_a(nn.LocalResponseNorm, nn.OCNNOutput),
        GRADIENT,
    ),
    Difference(
        "An LSTM that heeds a mask, if a gradient reaches a masked step",
        "DL4J's backward pass goes through the state that the mask has cleared.",
        _meets_masked_gradient,
        GRADIENT,
    ),
    Difference(
        "`AutoEncoder` on masked sequences",
        "DL4J's forward pass keeps the masked steps, but its backward pass drops them.",
        lambda p: p.is_a(nn.AutoEncoder) and p.masked,
        GRADIENT,
    ),
    Difference(
        "`SpaceToBatch`",
        "DL4J's gradient is that of its score times the block's size.",
        lambda p: p.is_a(nn.SpaceToBatch) and p.architecture.defaults.reduction == "mean",
        GRADIENT,
        everywhere=True,
    ),
    Difference(
        "A `PermutePreprocessor` that is not its own inverse: results",
        "DL4J's backward pass repeats it to undo it. samediff writes it as swaps.",
        _is_no_swap,
        GRADIENT,
        directions=(BUILT,),
    ),
    Difference(
        "The same: exceptions",
        "The gradient then has a shape on which DL4J throws.",
        _is_no_swap,
        GRADIENT,
        "backprop|doBackward",
        directions=(BUILT,),
    ),
    Difference(
        "`MinMaxNorm` with a `rate` below 1",
        "DL4J multiplies the weights by their own norm in part.",
        lambda p: p.constrained_by(lambda x: isinstance(x, train.MinMaxNorm) and x.rate < 1),
        STEPS,
    ),
    Difference(
        "`constrainAllParameters` on `BatchNorm`",
        "DL4J binds the running statistics too.",
        lambda p: p.is_a(nn.BatchNorm) and _binds_all(p),
        STEPS,
        directions=(BUILT,),
    ),
    Difference(
        "A constraint on the parameters that only pretraining uses",
        "DL4J binds them in supervised training too.",
        lambda p: p.is_a(*_AUTOENCODERS) and p.constrained_by(bool),
        STEPS,
        only="parameters",
    ),
    Difference(
        "A penalty on `DepthwiseConv2D` or `SeparableConv2D`",
        "DL4J's step applies it to the wrong parameters.",
        lambda p: p.is_a(nn.DepthwiseConv2D, nn.SeparableConv2D) and _is_penalized(p),
        STEPS,
    ),
    Difference(
        "`FrozenLayerWithBackprop`",
        "DL4J goes on applying its momentum and penalties. samediff's zips give it none.",
        lambda p: p.node.frozen and (p.is_output or p.follows_trained()),
        STEPS,
        directions=(BUILT,),
    ),
    # One side throws
    Difference(
        "`rrelu` in an output layer: training",
        "DL4J's backward pass throws.",
        lambda p: p.activates("rrelu") and p.is_output,
        GRADIENT,
        "backpropGradient.*from is marked non-null",
    ),
    Difference(
        "`rrelu` in a recurrent layer",
        "samediff refuses to train it.",
        lambda p: p.activates("rrelu") and "RW" in "".join(p.node.params),
        GRADIENT,
        "UnsupportedError.*rrelu",
    ),
    Difference(
        "Cropping as the first layer of a `MultiLayerNetwork`",
        "Its result is a view of the caller's array, on which DL4J throws in training, and in "
        "inference if the next layer works in place.",
        lambda p: p.is_a(*_CROPS) and p.architecture.chain and p.node.name == "0",
        OUTPUTS,
        "validateArrayWorkspaces",
    ),
    Difference(
        "`Capsule` after a layer whose result is a transposed view",
        "DL4J's `expand_dims` can throw.",
        lambda p: p.is_a(nn.Capsule),
        OUTPUTS,
        "expand_dims",
    ),
    Difference(
        "A mask for the queries of `Attention`, if they are channels-last or have passed a `Dense`",
        "DL4J's `expand_dims` throws.",
        lambda p: p.is_a(nn.Attention) and p.masked,
        OUTPUTS,
        "expand_dims",
    ),
    Difference(
        "`SpatialDropout` on masked sequences",
        "DL4J throws.",
        lambda p: p.is_a(nn.SpatialDropout) and p.masked,
        OUTPUTS,
        "DropoutLayer.java:activate.*Mismatched shapes",
    ),
    Difference(
        "A mixture far from its labels",
        "DL4J's densities underflow, and its score is not finite.",
        lambda p: isinstance(getattr(p.layer, "loss", None), nn.MixtureDensityLoss),
        SCORE,
        "not finite",
    ),
    Difference(
        "A channels-last `CnnLossLayer` with a labels mask, or a loss that counts the channels",
        "DL4J takes the height for the channels, and throws.",
        lambda p: p.is_a(nn.CnnLossLayer) and p.last,
        SCORE,
        "CnnLossLayer.java:(computeScore|backpropGradient)",
    ),
    Difference(
        "A features mask in `VariationalAutoencoder`",
        "DL4J throws.",
        lambda p: p.is_a(nn.VariationalAutoencoder) and p.masked,
        OUTPUTS,
        "VariationalAutoencoder.java:feedForwardMaskArray",
    ),
    Difference(
        "A labels mask of single outputs in a channels-last `RnnOutput`",
        "DL4J takes the mask for channels-first, and throws.",
        _masks_outputs_last,
        SCORE,
        "applyMask",
    ),
    Difference(
        "A p-norm pool or `CapsuleStrength` over zeros",
        "DL4J's gradient is NaN.",
        lambda p: p.is_a(*_NORMS) or getattr(p.layer, "mode", "") == "pnorm",
        GRADIENT,
        "not finite",
    ),
    Difference(
        "`PReLU` with one slope for all of an image",
        "DL4J's backward pass throws.",
        lambda p: p.is_a(nn.PReLU) and len(p.layer.shared_axes) == len(p.node.given[0].shape),
        GRADIENT,
        "prelu_bp",
    ),
    Difference(
        "Dropout in `OCNNOutput`, or in a channels-last `Conv2D` or `SimpleRnn`",
        "DL4J's backward pass throws.",
        lambda p: p.drops_with(Noise) and (p.is_a(nn.OCNNOutput) or _drops_last(p)),
        GRADIENT,
        "backpropDropOutIfPresent",
    ),
    Difference(
        "`SpatialDropout` in `RnnOutput`",
        "DL4J's backward pass throws.",
        lambda p: p.is_a(nn.RnnOutput) and p.drops_with(nn.SpatialDropout),
        GRADIENT,
        "Cannot apply spatial dropout",
    ),
    Difference(
        "A frozen `BatchNorm` after a layer that is trained",
        "DL4J's backward pass throws.",
        lambda p: p.is_a(nn.BatchNorm) and p.node.frozen and p.follows_trained(),
        GRADIENT,
        "BatchNormalization.java:backpropGradient FrozenLayerWithBackprop",
    ),
    Difference(
        "`LastTimeStep` around `MaskZero`, if a sequence is all zeros",
        "DL4J throws.",
        lambda p: p.is_a(nn.LastTimeStep) and p.is_a(nn.MaskZero),
        OUTPUTS,
        "entirely masked out",
    ),
    Difference(
        "`AdaGrad` with a schedule",
        "DL4J's builders drop the schedule, and it trains at the rate NaN. samediff opens that zip "
        "with a warning, and DL4J keeps the schedule in samediff's zips.",
        lambda p: any(_lost_its_schedule(p.architecture.rules[key].updater) for key in _trained(p)),
        STEPS,
        "not finite",
        directions=(BUILT,),
    ),
    Difference(
        "`L2NormalizeVertex` on volumes, without its dimensions",
        "DL4J throws. samediff's zips state them.",
        lambda p: p.is_a(nn.L2Normalize) and len(p.node.given[0].shape) == 4,
        OUTPUTS,
        "getDimensions",
        directions=(BUILT,),
    ),
    Difference(
        "`L2NormalizeVertex` along one axis of a sequence",
        "DL4J divides along the batch whatever the axis, so samediff refuses the zip.",
        lambda p: p.is_a(nn.L2Normalize) and p.layer.axis,
        ("load",),
        "L2NormalizeVertex with these settings",
        directions=(BUILT,),
    ),
    Difference(
        "`GlobalPool` on images or volumes, with no layer before it that has parameters",
        "DL4J's zip does not tell the input's rank, and samediff takes it for sequences.",
        lambda p: p.is_a(nn.GlobalPool) and not any(node.params for node in p.earlier()),
        OUTPUTS,
        "expected sequences",
        directions=(BUILT,),
    ),
    Difference(
        "`Permute` of volumes, with `setInputType`",
        "DL4J's zip states the sizes as if nothing had moved, so samediff infers a wrong input.",
        lambda p: p.is_a(nn.Permute) and len(p.layer.axes) == 4,
        OUTPUTS,
        "expected volumes",
        directions=(BUILT,),
    ),
    Difference(
        "`Merge` of volumes",
        "DL4J's backward pass throws.",
        lambda p: p.is_a(nn.Merge) and len(p.node.output_type.shape) == 4,
        GRADIENT,
        "MergeVertex.java:doBackward",
    ),
    Difference(
        "`CnnLossLayer` or `Cnn3DLossLayer` with sparse labels or a mixture",
        "DL4J's backward pass throws unless the labels have the output's shape.",
        lambda p: p.is_a(*_BARE_LOSSES[2:]) and labels_type(p.node) != p.node.output_type,
        GRADIENT,
        "do not have same shape",
    ),
    Difference(
        "A locked `BatchNorm` with gradient normalization",
        "DL4J's step throws.",
        lambda p: p.is_a(nn.BatchNorm) and p.layer.lock_gamma_beta,
        STEPS,
        "preApply.*leaked workspace",
    ),
    Difference(
        "A layer's weight decay and the network's, if only one applies the learning rate",
        "DL4J applies both. samediff refuses the zip.",
        _decays_both_ways,
        ("load",),
        "WeightDecay twice",
        directions=(BUILT,),
    ),
]
