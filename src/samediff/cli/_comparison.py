"""Comparing the results of a model with those of its copy."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from samediff.arrays import Array
from samediff.cli._console import note, say
from samediff.cli._runners import Results, Runner
from samediff.cli._samples import Feeds
from samediff.errors import NumericalError, SameDiffError

_TOLERANCE, _HALF_TOLERANCE = 1e-4, 1e-2


class Check(NamedTuple):
    """What `source` gives for `feeds`, which `inputs` describes."""

    source: Runner
    feeds: Feeds
    expected: Results
    inputs: str

    def run(self, copy: Runner, where: str = "", *, same_names: bool = True) -> None:
        """Print the largest difference, and raise if it is more than rounding.

        `same_names` is whether a layer of the copy stands for what has its name in the source.
        """
        found = copy.outputs(self.feeds, [*self.expected])
        largest = max(_difference(x, found[name]) for name, x in self.expected.items())
        say(f"Largest difference in outputs{where}, on {self.inputs}: {largest:.3g}")
        wrong = [name for name, x in self.expected.items() if not _agree(x, found[name])]
        if not wrong:
            return
        first, shapes = wrong[0], {self.expected[wrong[0]].shape, found[wrong[0]].shape}
        with suppress(SameDiffError):  # Not every result on the way can be asked for.
            before, after = self.source.layers(self.feeds), copy.layers(self.feeds)
            differing = _by_name if same_names else _by_values
            first = next(iter(differing(before | self.feeds, after)), first)
        sizes = f", and {wrong[0]!r} has the shapes {sorted(shapes)}" if len(shapes) > 1 else ""
        raise NumericalError(
            f"The converted model does not give the outputs of its source{where}{sizes}. "
            f"The first layer that differs is {first!r}. Nothing was saved; keep using the source."
        )

    def note_gaps(self) -> None:
        """Say so if part of the comparison shows nothing."""
        if gaps := [name for name, x in self.expected.items() if not np.isfinite(x).all()]:
            note(
                f"The source gives NaN or infinity in {gaps[0]!r}, where the copy can only be "
                "shown to do the same. If the inputs are the cause, pass your own with --inputs."
            )


def _by_name(before: Results, after: Results) -> Iterable[str]:
    return (name for name, x in before.items() if name in after and not _agree(x, after[name]))


def _by_values(before: Results, after: Results) -> Iterable[str]:
    """The layers whose values the source has nowhere, in any layout."""
    known = [np.sort(x, axis=None) for x in before.values()]
    for name, y in after.items():
        values = np.sort(y, axis=None)
        if not any(_agree(x, values) for x in known):
            yield name


def _difference(x: Array, y: Array) -> float:
    if x.shape != y.shape:
        return np.inf
    x, y = (array.astype(complex if x.dtype.kind == "c" else float) for array in (x, y))
    differs = (x != y) & ~(np.isnan(x) & np.isnan(y))
    return float(
        np.nan_to_num(abs(x[differs] - y[differs]), nan=np.inf, posinf=np.inf).max(initial=0)
    )


def _agree(x: Array, y: Array) -> bool:
    """Rounding goes by the largest value of an array, and whole numbers have none."""
    if x.dtype.kind in "biu":
        return _difference(x, y) == 0
    scale = float(abs(x[np.isfinite(x)]).max(initial=1))
    return _difference(x, y) <= scale * (_HALF_TOLERANCE if x.itemsize == 2 else _TOLERANCE)
