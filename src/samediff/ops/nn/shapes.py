"""A check on shapes that several ops share."""

from jax import Array

from samediff.errors import ShapeError


def check_broadcasts(name: str, part: Array, shape: tuple[int, ...]) -> None:
    """Refuse a `part` that does not broadcast to `shape`, or that would enlarge it."""
    pairs = zip(reversed(part.shape), reversed(shape), strict=False)
    if part.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in pairs):
        raise ShapeError(f"`{name}` must broadcast to {shape}, but has the shape {part.shape}.")
