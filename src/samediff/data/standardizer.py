"""Scaling to mean 0 and deviation 1."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from samediff.arrays import Array
from samediff.config import one_of
from samediff.data.scalers import Fitted, Line
from samediff.data.statistics import SMALLEST_SPREAD, Moments

_IMAGENET_RGB = (123.68, 116.779, 103.939)
_ORDER = one_of("an order of channels", ("rgb", "bgr"))


@dataclass(eq=False, kw_only=True)
class Standardizer(Fitted):
    """Shift and scale each feature to mean 0 and deviation 1: DL4J's `NormalizerStandardize`.

    Images are pooled per channel and sequences over time; masked steps are left out, and become 0.
    With `labels=True` the labels are standardized too, as suits regression.

    >>> rows = [[7.0, 1.0], [7.0, 3.0]]
    >>> Standardizer().fit(rows).transform(rows).tolist()
    [[0.0, -1.0], [0.0, 1.0]]
    """

    labels: bool = False
    channels_last: bool = False
    mean: Array | None = dataclasses.field(default=None, init=False)
    std: Array | None = dataclasses.field(default=None, init=False)
    label_mean: Array | None = dataclasses.field(default=None, init=False)
    label_std: Array | None = dataclasses.field(default=None, init=False)

    _names = ("mean", "std")
    _gatherer = Moments

    def _line(self, first: Array, second: Array) -> Line:
        return Line(first, np.maximum(second, SMALLEST_SPREAD))


class VGG16Scaler(Standardizer):
    """Subtract ImageNet's mean from each channel: DL4J's `VGG16ImagePreProcessor`.

    It needs no `fit`. Files hold it as the `Standardizer` that it is, with deviations of 1.
    """

    def __init__(self, *, channel_order: str = "bgr", channels_last: bool = False) -> None:
        super().__init__(channels_last=channels_last)
        step = 1 if _ORDER.check(channel_order, "`channel_order` of VGG16Scaler") == "rgb" else -1
        self.mean, self.std = np.array(_IMAGENET_RGB[::step]), np.ones(3)

    def _fitting(self) -> None:
        return None
