"""The geometry of a window that slides along one to three axes, for ops and layers alike."""

import functools
from typing import Any, TypeAlias

from samediff.config import Accepts, is_whole
from samediff.errors import ConfigError, ShapeError

Sizes: TypeAlias = int | tuple[int, ...]
"""One number for all axes, or one for each."""
Border: TypeAlias = int | tuple[int | tuple[int, int], ...] | str
"""Padding as ops take it: a number, a number or `(before, after)` for each axis, or a mode."""
Margins: TypeAlias = tuple[tuple[int, int], ...]
"""The cells before and after each axis."""

AXES = {1: ("length",), 2: ("height", "width"), 3: ("depth", "height", "width")}
_EACH = {1: "", 2: ", or a pair (height, width)", 3: ", or a triple (depth, height, width)"}


def _each(value: Any, axes: int) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,) * axes


def _are_whole(value: Any, axes: int, least: int) -> bool:
    items = _each(value, axes)
    return len(items) == axes and all(is_whole(item, least) for item in items)


def pair(value: Any) -> tuple[int, int]:
    """Return `(height, width)` from a pair, or from one number for both."""
    height, width = _each(value, 2)
    return int(height), int(width)


@functools.cache
def sizes(axes: int, least: int = 1) -> Accepts:
    """Accept `Sizes`, and make them one for each axis."""
    return Accepts(
        f"a whole number of at least {least}{_EACH[axes]}",
        lambda v: _are_whole(v, axes, least),
        lambda v: tuple(map(int, _each(v, axes))),
    )


@functools.cache
def border(axes: int, modes: tuple[str, ...] = ()) -> Accepts:
    """Accept a `Border`, and make it `Margins` unless it is one of `modes`.

    >>> border(2).check((1, (0, 2)), "`padding`"), border(1).check((0, 2), "`padding`")
    (((1, 1), (0, 2)), ((0, 2),))
    """

    def per_axis(value: Any) -> tuple[Any, ...]:
        items = _each(value, axes)
        return (items,) if (axes, len(items)) == (1, 2) else items

    def test(value: Any) -> bool:
        if isinstance(value, str):
            return value.lower() in modes
        items = per_axis(value)
        return len(items) == axes and all(_are_whole(item, 2, 0) for item in items)

    forms = f"a number or a pair (before, after) for each of ({', '.join(AXES[axes])})"
    return Accepts(
        ", or ".join(["a whole number (0 for none)", forms, *(f'"{mode}"' for mode in modes)]),
        test,
        lambda v: v.lower() if isinstance(v, str) else tuple(map(pair, per_axis(v))),
    )


PAIR = sizes(2)


class Window:
    """A kernel with its stride, padding and dilation, each with an item for each of `axes`.

    Every mode of padding gives `ceil(size / stride)` positions. "same" puts an odd cell last,
    "same_lower" puts it first, and "causal", for one axis, pads only the start, so that no output
    sees a later step. With `ceil_mode` a last window may hang over the end.
    """

    def __init__(
        self,
        kernel: Sizes,
        stride: Sizes,
        padding: Border,
        dilation: Sizes = 1,
        *,
        axes: int = 2,
        ceil_mode: bool = False,
    ) -> None:
        modes = ("same", "same_lower", "causal") if axes == 1 else ("same", "same_lower")
        self.axes, self.ceil_mode = axes, ceil_mode
        self.kernel: tuple[int, ...] = sizes(axes).check(kernel, "`kernel`")
        self.stride: tuple[int, ...] = sizes(axes).check(stride, "`stride`")
        self.dilation: tuple[int, ...] = sizes(axes).check(dilation, "`dilation`")
        self.padding: Margins | str = border(axes, modes).check(padding, "`padding`")
        if ceil_mode and isinstance(self.padding, str):
            raise ConfigError(f"padding={padding!r} already rounds up. Leave `ceil_mode` out.")

    def margins(self, *lengths: int) -> Margins:
        """The cells of padding before and after each axis, with any that `ceil_mode` adds."""
        return tuple(self._margin(axis, size) for axis, size in enumerate(lengths))

    def positions(self, axis: int, size: int | None) -> int | None:
        """How many times the window fits along `axis`; None if `size` is not known.

        >>> Window(5, 2, 0).positions(0, 28), Window(5, 2, "same").positions(0, 27)
        (12, 14)
        """
        if size is None:
            return None
        return (size + sum(self._margin(axis, size)) - self.reach(axis)) // self.stride[axis] + 1

    def spread(self, axis: int, positions: int) -> int:
        """The size that a deconvolution makes of `positions` along `axis`.

        >>> Window(5, 2, 0).spread(0, 12), Window(5, 2, "same").spread(0, 14)
        (27, 28)
        """
        if isinstance(self.padding, str):
            return positions * self.stride[axis]
        full, cut = (positions - 1) * self.stride[axis] + self.reach(axis), sum(self.padding[axis])
        if cut >= full:
            raise ShapeError(
                f"Its padding cuts {cut} cells from a {AXES[self.axes][axis]} of only {full}. "
                "Pad less."
            )
        return full - cut

    def reach(self, axis: int) -> int:
        """The cells that the dilated kernel spans along `axis`."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def _margin(self, axis: int, size: int) -> tuple[int, int]:
        reach, stride = self.reach(axis), self.stride[axis]
        if self.padding == "causal":
            return reach - 1, 0
        if isinstance(self.padding, str):
            total = max((size - 1) // stride * stride + reach - size, 0)
            before = total // 2 if self.padding == "same" else total - total // 2
            return before, total - before
        before, after = self.padding[axis]
        if self.ceil_mode:
            overhang = (reach - before - size - after) % stride
            last_start = size + after + overhang - reach
            after += overhang if last_start < size else 0
        if before + size + after < reach:
            what, cells = ("sequence", "steps") if self.axes == 1 else ("image", "pixels")
            raise ShapeError(
                f"Its window spans {reach} cells, but the {AXES[self.axes][axis]} of the {what} is "
                f"only {before + size + after}. "
                f'Use a smaller kernel, padding="same" or more {cells}.'
            )
        return before, after
