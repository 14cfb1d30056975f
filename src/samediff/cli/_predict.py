"""`samediff predict`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import compress
from typing import TYPE_CHECKING, Annotated

import typer

from samediff.cli._arguments import DayFirst, Decimal, Header, Label, ModelPath, Paths, check_out
from samediff.files import replacing

if TYPE_CHECKING:
    import polars as pl

    from samediff.arrays import Array
    from samediff.cli._data import Data
    from samediff.cli._model import Model


def predict(
    model: ModelPath,
    data: Paths,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    label: Label = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    header: Header = None,
) -> None:
    """Write MODEL's predictions for DATA as CSV, a row for each example."""
    from samediff.cli._data import Data
    from samediff.cli._model import open_model
    from samediff.data.tables import csv_bytes

    if out is not None:
        check_out(out, model, *data)
    tables = _tables(open_model(model), Data(data, label, day_first, decimal, header))
    first = next(tables)
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as file:
        file.write(csv_bytes(first))
        for table in tables:
            file.write(csv_bytes(table, header=False))
        file.flush()


def _tables(predictor: "Model", data: "Data") -> Iterator["pl.DataFrame"]:
    """The output, a part at a time."""
    import numpy as np
    import polars as pl

    from samediff.cli import _data, _images, _reading

    if data.kind == _data.IMAGES:
        for images, files in _images.loose(data, predictor):
            # A file's name need not be valid Unicode.
            names = [file.encode(errors="backslashreplace").decode() for file in files]
            yield _table(predictor.outputs(images), predictor).with_columns(file=pl.Series(names))
        return
    done = 0
    for dataset in _reading.parts(predictor, data, labelled=False):
        values, done = predictor.outputs(dataset, done), done + len(dataset)
        if predictor.per_step:
            mask = dataset.features_mask
            kept = np.ones(values.shape[:2], bool) if mask is None else mask != 0
            example, step = np.nonzero(kept)
            yield _table(values[kept], predictor).with_columns(example=example, step=step)
        else:
            yield _table(values, predictor)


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
        chosen = pl.Series("prediction", texts)
    else:
        chosen = pl.Series("prediction", class_names).gather(values.argmax(1))
    table = pl.DataFrame(values, [f"p_{name}" for name in class_names], orient="row")
    return table.insert_column(0, chosen)
