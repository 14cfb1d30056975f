"""`samediff predict`."""

import re
import sys
from itertools import compress
from typing import TYPE_CHECKING, Annotated

import typer

from samediff.cli._arguments import Data, Label, ModelPath, check_out
from samediff.files import replacing

if TYPE_CHECKING:
    import polars as pl

    from samediff.arrays import Array
    from samediff.cli._model import Model


def predict(
    model: ModelPath,
    data: Data,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    label: Label = None,
) -> None:
    """Write MODEL's predictions for DATA as CSV, a row for each example."""
    import numpy as np

    from samediff.cli._model import open_model

    if out is not None:
        check_out(out, model, data)
    predictor = open_model(model)
    dataset = predictor.dataset(predictor.read(data, label, labelled=False))
    values = predictor.outputs(dataset)
    if predictor.per_step:
        mask = dataset.features_mask
        kept = np.ones(values.shape[:2], bool) if mask is None else mask != 0
        example, step = np.nonzero(kept)
        table = _table(values[kept], predictor).with_columns(example=example, step=step)
    else:
        table = _table(values, predictor)

    content = table.write_csv().encode()
    if out is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        with replacing(out) as file:
            file.write(content)


def _table(values: "Array", predictor: "Model") -> "pl.DataFrame":
    """Lay out `(rows, outputs)`: the class and its probabilities, or the quantities."""
    import numpy as np
    import polars as pl

    if (class_names := predictor.class_names) is None:
        names = [f"prediction_{index}" for index in range(values.shape[1])]
        return pl.DataFrame(values, names if len(names) > 1 else ["prediction"], orient="row")
    if values.shape[1] == 1:
        values = np.hstack([1 - values, values])
    if predictor.multi_label:
        texts = (";".join(compress(class_names, row)) for row in values > 0.5)
        chosen = pl.Series("prediction", map(_as_text, texts))
    else:
        chosen = pl.Series("prediction", map(_as_text, class_names)).gather(values.argmax(1))
    table = pl.DataFrame(values, [f"p_{name}" for name in class_names], orient="row")
    return table.insert_column(0, chosen)


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running `name` as a formula.

    >>> [_as_text(name) for name in ["=1+1", "-1", "-x", "cat"]]
    ["'=1+1", '-1', "'-x", 'cat']
    """
    is_number = re.fullmatch(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", name)
    return f"'{name}" if re.match(r"\s*[-+=@]|[\t\r]", name) and not is_number else name
