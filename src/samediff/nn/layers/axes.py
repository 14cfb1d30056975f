"""What the type rules of vertices share: axes by name, and inputs of one type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from samediff.config import one_of
from samediff.errors import ShapeError, UnsupportedError
from samediff.nn.inputs import InputType, SequenceInput, unify

INNER_AXES = {"features": -1, "channels": -1, "steps": -2, "width": -2, "height": -3, "depth": -4}
"""Where each axis is while a layer computes. "features" and "channels" are the same one."""

AnAxis = Annotated[str, one_of("the name of an axis", INNER_AXES)]


def axis_field(x: InputType, axis: str) -> str:
    """The field of `x` that holds the size of `axis`."""
    if INNER_AXES[axis] == -1:
        return x._fields[0]
    if axis not in x._fields:
        known = ", ".join(map(repr, ("features", *x._fields[1:])))
        raise ShapeError(f"It works along the {axis}, which {x._noun} lack. Set `axis` to {known}.")
    return axis


def size_along(x: InputType, axis: str) -> int | None:
    """The size of an axis."""
    size: int | None = getattr(x, axis_field(x, axis))
    return size


def with_size(x: InputType, axis: str, size: int | None) -> InputType:
    """`x` with another size of one axis."""
    return replace(x, **{axis_field(x, axis): size})


def common(inputs: Sequence[InputType], problem: str) -> InputType:
    """The type that all inputs have, or a `ShapeError` that says `problem`."""
    shared = inputs[0]
    for other in inputs[1:]:
        if (both := unify(shared, other)) is None:
            raise ShapeError(problem)
        shared = both
    return shared


def needs_all_steps(x: InputType) -> dict[str, int]:
    """The `_memory` of a layer that takes a sequence only whole."""
    if isinstance(x, SequenceInput):
        raise UnsupportedError("it needs all steps of a sequence at once")
    return {}
