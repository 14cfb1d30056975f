"""How many rows the output of each layer has, since a few layers change their number."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from samediff.errors import ShapeError, UnsupportedError
from samediff.nn.inputs import InputType, flat_size
from samediff.nn.layers.base import Layer
from samediff.nn.layers.reshaping import JoinFrames, Reshape, SplitFrames
from samediff.nn.layers.stacking import Stack, Unstack


class Rows(NamedTuple):
    """The rows for each example of the network's input."""

    times: Fraction | None = Fraction(1)
    """None while it depends on a free size."""
    frames: bool = False
    """Whether there are that many for each step."""

    def __str__(self) -> str:
        count = "some" if self.times is None else self.times
        return f"{count} for each {'step' if self.frames else 'example'}"


ONE_EACH = Rows()


def rows_after(layer: Layer, kinds: Sequence[InputType], given: Sequence[Rows]) -> Rows:
    """The rows of a layer's output, or an error if those of its inputs do not go together."""
    first, counts = given[0], [rows.times for rows in given]
    if isinstance(layer, JoinFrames):
        if not first.frames or given[1].frames or len({*counts} - {None}) > 1:
            raise ShapeError("It takes the frames of its second source. Put SplitFrames before it.")
        return given[1]
    unequal = len({*counts} - {None}) > 1 and not isinstance(layer, Stack)
    if unequal or len({rows.frames for rows in given}) > 1:
        raise ShapeError(
            f"Its inputs differ in their rows: {' and '.join(map(str, given))}. Undo Stack with "
            "Unstack, and SplitFrames with JoinFrames, before it."
        )
    if isinstance(layer, SplitFrames):
        if first.frames:
            raise ShapeError("Its rows are frames already. Put JoinFrames before it.")
        return Rows(first.times, frames=True)
    known = [count for count in counts if count is not None]
    if len(known) < len(counts):
        return Rows(None, first.frames)
    if isinstance(layer, Stack):
        return Rows(sum(known, Fraction()), first.frames)
    if isinstance(layer, Unstack):
        return Rows(known[0] / layer.parts, first.frames)
    if isinstance(layer, Reshape) and layer.across_examples:
        before, after = flat_size(kinds[0]), flat_size(layer.output_type(kinds[0]))
        return Rows(known[0] * before / after if before and after else None, first.frames)
    return first


def check_scored(rows: Rows, title: str) -> None:
    """Raise unless an output layer has a row for each row of labels."""
    if rows != ONE_EACH:
        raise UnsupportedError(
            f"{title} cannot be scored, since labels have one row for each example, and it has "
            f"{rows}. Undo Stack with Unstack, and SplitFrames with JoinFrames, before it."
        )
