"""What layers over one, two or three axes share: their settings, geometry and masks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from samediff import ops
from samediff.config import Accepts
from samediff.errors import ConfigError, ShapeError
from samediff.nn.inputs import (
    ImageInput,
    InputType,
    SequenceInput,
    VolumeInput,
    channels,
    extents,
    with_sizes,
)
from samediff.nn.layers.base import Builtin, expect
from samediff.ops.table import Tensor
from samediff.ops.windows import AXES, Sizes, Window, sizes

_TAKES: dict[int, tuple[type[InputType], str]] = {
    1: (SequenceInput, "Declare a SequenceInput, and put it before any GlobalPool."),
    2: (ImageInput, "Declare an ImageInput, and put it before any Dense layer."),
    3: (VolumeInput, "Declare a VolumeInput, and put it before any Dense layer."),
}


@dataclass(frozen=True, kw_only=True)
class Spatial(Builtin):
    """A layer that acts along the steps of sequences, or the space of images or volumes."""

    _axes: ClassVar[int]

    def _settle(self, field: str, accepts: Accepts) -> None:
        self._set(field, accepts.check(getattr(self, field), f"`{field}` of {type(self).__name__}"))

    def _extents(self, x: InputType) -> tuple[int | None, ...]:
        return extents(expect(x, *_TAKES[self._axes]))

    def _is_causal(self) -> bool:
        return self._axes > 1  # It takes no sequences.


def resized(x: InputType, new: Iterable[int | None]) -> InputType:
    """`x` with other extents."""
    return with_sizes(x, (channels(x), *new))


def per_axis(axes: int, least: int = 1, modes: tuple[str, ...] = ()) -> Accepts:
    """Accept a size for each axis, or one of `modes`. One axis keeps a bare number."""
    numbers = sizes(axes, least)

    def tidy(value: Any) -> Any:
        if isinstance(value, str):
            return value.lower()
        return numbers.tidy(value)[0] if axes == 1 else numbers.tidy(value)

    return Accepts(
        ", or ".join([numbers.expected, *(f'"{mode}"' for mode in modes)]),
        lambda v: v.lower() in modes if isinstance(v, str) else numbers.test(v),
        tidy,
    )


class Sliding(Spatial):
    """A layer with a window. Its subclasses make these attributes fields, in their own order."""

    kernel: Sizes
    stride: Sizes | None
    padding: Sizes | str
    dilation: Sizes
    strict: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in ("kernel", "stride", "dilation"):
            self._settle(field, per_axis(self._axes))
        modes = ("same", "causal") if self._axes == 1 else ("same",)
        self._settle("padding", per_axis(self._axes, 0, modes))
        if self.strict and isinstance(self.padding, str):
            raise ConfigError(
                f'{type(self).__name__} got strict=True with padding="{self.padding}", which fits '
                "every size. Leave one of them out."
            )

    def output_type(self, x: InputType) -> InputType:
        window = self._window()
        result = resized(x, (window.positions(*axis) for axis in enumerate(self._extents(x))))
        for axis, size in enumerate(self._extents(x)):
            if self.strict and size:
                self._check_fit(axis, size)
        return result

    def output_mask(self, *masks: Tensor) -> Tensor:
        """A step counts if any step in its window does. As in DL4J, the data is not zeroed."""
        mask, keeps_steps = masks[0], isinstance(self.padding, str)
        if mask is None or (keeps_steps and max(self._window().stride) == 1):
            return mask
        if self._axes == 2:
            return self._image_mask(mask)
        steps = ops.base.expand_dims(mask, axis=-1)
        if not keeps_steps:
            steps = ops.base.pad(steps, padding=((0, 0), (self.padding,) * 2, (0, 0)))
        # DL4J centres the window on the mask even if it is causal on the data.
        settings = self._steps() | {"padding": "same" if keeps_steps else 0}
        pooled = ops.cnn.max_pool1d(steps, kernel=self.kernel, **settings)
        return ops.math.maximum(pooled[..., 0], 0)

    def _is_causal(self) -> bool:
        if self._axes > 1:
            return True
        if self.kernel == 1:
            return self.padding in (0, "same", "causal") and (self.stride == 1 or not self.strict)
        return self.padding == "causal" and self.stride == 1

    def _check_fit(self, axis: int, size: int) -> None:
        window = self._window()
        assert not isinstance(window.padding, str)
        span = size + sum(window.padding[axis]) - window.reach(axis)
        if rest := span % window.stride[axis]:
            raise ShapeError(
                f"It is strict, but its last window misses {rest} of the {AXES[self._axes][axis]} "
                f"of {size}. Change the kernel, stride or padding, or leave `strict` out."
            )

    def _image_mask(self, mask: Tensor) -> Tensor:
        """An axis of size 1 stands for all rows or all columns, and stays so."""

        def along_mask(setting: Any, idle: int) -> tuple[int, ...]:
            pairs = zip(setting, mask.shape[1:], strict=True)
            return tuple(value if size > 1 else idle for value, size in pairs)

        pixels, same = mask[..., None], self.padding == "same"
        if not same:
            margins = ((cells, cells) for cells in along_mask(self.padding, 0))
            pixels = ops.base.pad(pixels, padding=((0, 0), *margins, (0, 0)))
        window = {k: along_mask(getattr(self, k), 1) for k in ("kernel", "stride", "dilation")}
        settings: dict[str, Any] = window | {"padding": "same" if same else 0}
        return ops.math.maximum(
            ops.cnn.max_pool2d(pixels, channels_last=True, **settings)[..., 0], 0
        )

    def _window(self) -> Window:
        assert self.stride is not None
        return Window(self.kernel, self.stride, self.padding, self.dilation, axes=self._axes)

    def _steps(self) -> dict[str, Any]:
        """How the window moves, as the ops of `cnn` take it."""
        settings = {"stride": self.stride, "padding": self.padding, "dilation": self.dilation}
        return settings | {"channels_last": True}

    def _fans(self, n_in: int, n_out: int) -> tuple[float, float]:
        window = self._window()
        cells = math.prod(window.kernel)
        return n_in * cells, n_out * cells / math.prod(window.stride)
