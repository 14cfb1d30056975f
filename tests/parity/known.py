"""Every known difference from DL4J, with the layers and the stages that it may explain."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from samediff import nn, train
from samediff.nn.inputs import is_channels_last
from samediff.nn.layers.dropout import Noise
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.order import ancestors
from tests.parity.compare import BUILT, DIRECTIONS, WRITTEN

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
    bound: float | None = None

    def fits(self, mismatch):
        if mismatch.stage not in self.stages or mismatch.direction not in self.directions:
            return False
        if self.message is None:
            return mismatch.kind == "differs" and (not self.bound or mismatch.size <= self.bound)
        return mismatch.kind != "differs" and bool(re.search(self.message, mismatch.detail, re.S))


class Place:
    """A layer in its network, with the batch."""

    def __init__(self, case, node):
        self.case, self.node, self.architecture = case, node, case.architecture
        self.layer, self.settings = unwrapped(node.layer), node.settings
        self.names_before = ancestors(self.architecture.sources, [node.name])
        self.last = is_channels_last(node.given[0]) and len(node.given[0].shape) > 1
        masks = zip(case.net.inputs, case.data.features_mask or (), strict=False)
        self.masked = any(mask is not None and name in self.names_before for name, mask in masks)
        masks = dict(zip(case.net.outputs, case.data.labels_mask or (), strict=False))
        self.labels_mask = masks.get(node.name)

    def is_a(self, *classes):
        return isinstance(self.layer, classes) or isinstance(self.node.layer, classes)

    def activates(self, *names):
        own = (getattr(self.layer, key, None) for key in ("activation", "gate_activation"))
        return any(name and name.startswith(names) for name in own)

    def follows(self, *classes):
        earlier = map(self.architecture.layers.get, self.names_before - {self.node.name})
        return any(isinstance(layer, classes) for layer in earlier)

    def constrained_by(self, test):
        return bool(self.node.params) and any(map(test, self.settings.constraints))


def explain(case, mismatch):
    """The differences that account for a mismatch; none if it is unexplained.

    A faulty gradient accounts only for the parameters of its layer and of those before it.
    """
    places = [Place(case, node) for node in case.architecture.nodes.values()]
    found = {
        difference: set().union(*(place.names_before for place in places if difference.at(place)))
        for difference in KNOWN
        if difference.fits(mismatch)
    }
    found = {difference: names for difference, names in found.items() if names}
    if any("score" in x.stages or x.at is _draws for x in found):  # They change the forward pass.
        return [*found]
    return [*found] if {*mismatch.layers} <= set().union(*found.values()) else []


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

KNOWN = [
    Difference(
        "`gelu`, `precise_gelu`, `hardsigmoid` and `rationaltanh` in float64",
        "DL4J's constants are rounded to float32. The difference stays below 1e-6.",
        lambda p: p.activates("gelu", "precise_gelu", "hardsigmoid", "rationaltanh"),
        OUTPUTS,
        bound=1e-6,
    ),
    Difference(
        "A channels-last `CnnLossLayer`",
        "DL4J scores it, and reads its mask, along the height.",
        lambda p: p.is_a(nn.CnnLossLayer) and p.last,
        SCORE,
    ),
    Difference(
        "Dropout, weight noise and `rrelu`",
        "Each side draws its own random numbers in training.",
        _draws,
        GRADIENT,
    ),
    Difference(
        "`rrelu` in an output layer",
        "DL4J's backward pass throws.",
        lambda p: p.activates("rrelu") and p.node.name in p.architecture.outputs,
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
        "`LocalResponseNorm`",
        "DL4J's gradient is not the derivative.",
        lambda p: p.is_a(nn.LocalResponseNorm),
        GRADIENT,
    ),
    Difference(
        "`MinMaxNorm` with a `rate` below 1",
        "DL4J multiplies the weights by their own norm in part.",
        lambda p: p.constrained_by(lambda x: isinstance(x, train.MinMaxNorm) and x.rate < 1),
        STEPS,
    ),
    Difference(
        "A penalty on `DepthwiseConv2D` or `SeparableConv2D`",
        "DL4J's step applies it to the wrong parameters.",
        lambda p: p.is_a(nn.DepthwiseConv2D, nn.SeparableConv2D) and _is_penalized(p),
        STEPS,
    ),
]
