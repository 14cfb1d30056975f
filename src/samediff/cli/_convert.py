"""`samediff convert`."""

from typing import TYPE_CHECKING, Annotated

import typer

import samediff
from samediff.cli._arguments import ModelPath, check_out
from samediff.cli._console import say
from samediff.errors import NumericalError, UnsupportedError

if TYPE_CHECKING:
    from samediff import ComputationGraph, SameDiff

_EXAMPLES = 8
_OPEN_SIZE = 32  # For a height, width or length that the model leaves open.


def convert(
    model: ModelPath,
    out: Annotated[
        str, typer.Argument(metavar="OUT", help="Where to save: .samediff, or .zip for DL4J.")
    ],
) -> None:
    """Save MODEL in another format, reload it and compare the outputs."""
    from samediff import formats

    formats.check_suffix(out)
    check_out(out, model)
    net = samediff.load(model)
    if not isinstance(net, samediff.ComputationGraph | samediff.SameDiff):
        raise UnsupportedError(
            f"This command converts a model, but {model} is in the format "
            f"{formats.detect(model)!r}. Use samediff.load in Python."
        )
    net.save(out)
    say(f"Saved: {out} ({formats.detect(out)})")
    if isinstance(net, samediff.SameDiff):
        _compare_graphs(net, samediff.load(out), out)
        return
    difference, agree = _compare(net, samediff.load(out))
    say(f"Largest difference in outputs, on {_EXAMPLES} random inputs: {difference:.3g}")
    if not agree:
        raise NumericalError(
            f"{out} does not give the outputs of {model}, or they are NaN. Keep using {model}."
        )


def _compare_graphs(original: "SameDiff", copy: "SameDiff", out: str) -> None:
    """Random inputs need not suit a graph, so compare what it is made of."""
    before, after = original.__getstate__(), copy.__getstate__()
    contents = [{key: x.tobytes() for key, x in saved.arrays.items()} for saved in (before, after)]
    if before.data != after.data or contents[0] != contents[1]:
        raise NumericalError(f"{out} does not hold the same graph. Keep using the original.")
    say("The ops and arrays are the same.")


def _compare(original: "ComputationGraph", copy: "ComputationGraph") -> tuple[float, bool]:
    """Return the largest difference between the outputs, and whether it is only rounding."""
    import numpy as np

    rng = np.random.default_rng(0)
    inputs = [
        rng.standard_normal((_EXAMPLES, *(size or _OPEN_SIZE for size in source.shape)), np.float32)
        for source in original.inputs.values()
    ]
    before, after = (
        np.concatenate(list(net.output(*inputs)), axis=None) for net in (original, copy)
    )
    return float(abs(before - after).max()), bool(np.allclose(before, after, rtol=1e-4, atol=1e-4))
