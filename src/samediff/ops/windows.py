"""The geometry of a window that slides over an image, for ops and layers alike."""

from typing import Annotated, Any

from samediff.config import Accepts, is_whole
from samediff.errors import ShapeError


def _is_pair(value: Any, least: int) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == 2 and all(is_whole(item, least) for item in value)
    return is_whole(value, least)


def pair(value: Any) -> tuple[int, int]:
    """Return `(height, width)` from a pair, or from one number for both."""
    height, width = value if isinstance(value, list | tuple) else (value, value)
    return int(height), int(width)


def _is_same(value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "same"


PAIR = Accepts(
    "a whole number of at least 1, or a pair (height, width)", lambda v: _is_pair(v, 1), pair
)
PADDING = Accepts(
    'a whole number (0 for none), a pair (height, width), or "same"',
    lambda v: _is_same(v) or _is_pair(v, 0),
    lambda v: "same" if _is_same(v) else pair(v),
)
Pair = Annotated[int | tuple[int, int], PAIR]
Padding = Annotated[int | tuple[int, int] | str, PADDING]


class Window:
    """A kernel with its stride, padding and dilation, each as `(height, width)`."""

    def __init__(self, kernel: Pair, stride: Pair, padding: Padding, dilation: Pair = 1) -> None:
        self.kernel: tuple[int, int] = PAIR.check(kernel, "`kernel`")
        self.stride: tuple[int, int] = PAIR.check(stride, "`stride`")
        self.dilation: tuple[int, int] = PAIR.check(dilation, "`dilation`")
        self.padding: tuple[int, int] | str = PADDING.check(padding, "`padding`")

    def margins(self, height: int, width: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """The cells of padding before and after each axis."""
        return self._margin(0, height), self._margin(1, width)

    def positions(self, axis: int, size: int | None) -> int | None:
        """How many times the window fits along `axis`; None if `size` is not known.

        >>> Window(5, 2, 0).positions(0, 28), Window(5, 2, "same").positions(0, 27)
        (12, 14)
        """
        if size is None:
            return None
        return (size + sum(self._margin(axis, size)) - self._reach(axis)) // self.stride[axis] + 1

    def _reach(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def _margin(self, axis: int, size: int) -> tuple[int, int]:
        reach, stride = self._reach(axis), self.stride[axis]
        if isinstance(self.padding, str):
            total = max((size - 1) // stride * stride + reach - size, 0)
            return total // 2, total - total // 2
        cells = self.padding[axis]
        if size + 2 * cells < reach:
            raise ShapeError(
                f"Its window spans {reach} cells, but the {('height', 'width')[axis]} of the image "
                f'is only {size + 2 * cells}. Use a smaller kernel, padding="same" or more pixels.'
            )
        return cells, cells
