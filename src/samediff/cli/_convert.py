"""`samediff convert`."""

from typing import TYPE_CHECKING, Annotated

import typer

import samediff
from samediff.cli._arguments import ModelPath, check_out
from samediff.cli._console import say
from samediff.errors import NumericalError, UnsupportedError

if TYPE_CHECKING:
    from samediff import ComputationGraph, SameDiff
    from samediff.arrays import Array

_EXAMPLES = 8


def convert(
    model: ModelPath,
    out: Annotated[
        str,
        typer.Argument(metavar="OUT", help="Where to save: .samediff, or .zip or .fb for DL4J."),
    ],
) -> None:
    """Save MODEL in another format, reload it and compare the outputs."""
    from samediff import formats
    from samediff.formats import content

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
    copy = samediff.load(out)
    if isinstance(net, samediff.SameDiff) and formats.detect(out) == content.NATIVE:
        _compare_graphs(net, copy, out)
        return
    if (results := _results(net, copy)) is None:
        say("Random inputs do not suit this graph, so its outputs were not compared.")
        return
    difference, agree = _compare(*results)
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


def _results(
    original: "ComputationGraph | SameDiff", copy: "ComputationGraph | SameDiff"
) -> "list[list[Array]] | None":
    """The outputs of both on the same random inputs; None if the original cannot take those."""
    import numpy as np

    from samediff.cli._sizes import example_shapes
    from samediff.formats.dl4j.java_lines import final_names

    rng = np.random.default_rng(0)
    feeds: dict[str, Array] = {}
    if isinstance(original, samediff.SameDiff):
        names = final_names(original)
        for variable in original.variables():
            if variable.kind == "placeholder":
                shape = [_EXAMPLES if size is None else size for size in variable.shape or ()]
                feeds[variable.name] = np.asarray(rng.random(shape)).astype(variable.dtype)
    else:
        names = [*original.outputs]
        for name, sizes in example_shapes(original._architecture).items():
            feeds[name] = rng.standard_normal((_EXAMPLES, *sizes), np.float32)

    def run(model: "ComputationGraph | SameDiff") -> "list[Array]":
        if isinstance(model, samediff.SameDiff):
            return [*model.output(feeds, *names).values()]
        outputs = model.output(*feeds.values())
        return outputs if isinstance(outputs, list) else [outputs]

    try:
        before = run(original)
    except samediff.SameDiffError:
        if isinstance(original, samediff.SameDiff):
            return None
        raise
    return [before, run(copy)]


def _compare(*results: "list[Array]") -> tuple[float, bool]:
    """Return the largest difference between the outputs, and whether it is only rounding."""
    import numpy as np

    before, after = (np.concatenate(outputs, axis=None, dtype=float) for outputs in results)
    return float(abs(before - after).max()), bool(np.allclose(before, after, rtol=1e-4, atol=1e-4))
