"""From a data file to examples: which columns are the features, and which is the label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.cli._console import listing, note
from samediff.data._csv import read_csv
from samediff.data._npz import Arrays, read_npz
from samediff.data._table import Table
from samediff.errors import DataError
from samediff.files import open_to_read


@dataclass(frozen=True)
class Examples:
    """The content of a data file, in its own units."""

    path: str
    features: Array
    labels: Array | None
    """Numbers, or text if any label is not a number."""
    label_place: Callable[[int], str]
    """What a message calls the label of an example."""
    features_mask: Array | None = None
    labels_mask: Array | None = None
    feature_names: list[str] | None = None
    label_name: str | None = None
    from_table: bool = False


@dataclass(frozen=True)
class Columns:
    """What a trained model expects of a table."""

    count: int | None
    names: Sequence[str] | None
    label: str | None


def read_examples(
    path: str, label: str | None, columns: Columns | None = None, *, labelled: bool = True
) -> list[Examples]:
    """Return the file's examples, then its test examples if it keeps those apart.

    `columns` are those of a trained model. Labels are read only if `labelled`.
    """
    with open_to_read(path) as file:
        content = file.read()
    if content.startswith((b"PK\3\4", b"PK\5\6")):
        first, *tests = read_npz(content, path, label=label, remark=note)
        if labelled and tests and tests[0].labels is None:
            note(f"Not using the test examples of {path}, which have no labels.")
            tests = []
        return [_from_arrays(part, path, labelled) for part in (first, *tests)]
    expected = (columns and columns.names) or ([label] if label and not label.isdecimal() else [])
    table = read_csv(content, path, expected=expected)
    for remark in table.notes:
        note(remark)
    if columns and columns.names and table.names:
        features, target = _by_name(table, label, columns.names, columns.label, labelled)
    else:
        features, target = _by_position(table, label, columns)
    return [_from_table(table, features, target, labelled)]


def _by_name(
    table: Table, label: str | None, names: Sequence[str], saved_label: str | None, labelled: bool
) -> tuple[list[int], int | None]:
    found = [table.find(name) for name in names]
    if missing := [repr(name) for name, at in zip(names, found, strict=True) if at is None]:
        raise DataError(
            f"{table.path} lacks columns that the model needs: {listing(missing)}. "
            f"Its header has: {listing(table.names or [])}."
        )
    features = [column for column in found if column is not None]
    if len(set(features)) < len(features):
        raise DataError(f"Spell the columns of {table.path} as the model does: {listing(names)}.")
    others = sorted(set(range(table.cells.width)) - set(features))
    if label is not None:
        target: int | None = table.column(label)
    elif saved_label is not None:
        target = table.column(saved_label) if labelled else table.find(saved_label)
    else:
        target = _guess_label(table, others[0]) if labelled and len(others) == 1 else None
    if unused := [table.title(column) for column in others if column != target]:
        note(f"The model does not use {listing(unused)}.")
    return features, target


def _by_position(
    table: Table, label: str | None, columns: Columns | None
) -> tuple[list[int], int | None]:
    width = table.cells.width
    count = width - 1 if columns is None or columns.count is None else columns.count
    saved_label = columns.label if columns else None
    if label is not None:
        target = table.column(label)
    elif width != count + 1:
        target = None
    elif saved_label and (saved_label.isdecimal() or table.find(saved_label) is not None):
        target = table.column(saved_label)
    else:
        target = _guess_label(table, width - 1)
    features = [column for column in range(width) if column != target]
    if not features:
        raise DataError(
            f"{table.path} has one column, but needs features beside the label. "
            "Separate the columns with commas, semicolons or tabs."
        )
    if len(features) != count:
        raise DataError(
            f"The model takes {count} features, but {table.path} has {width} columns. "
            "Give it the features in the model's order, and at most one label column."
        )
    return features, target


def _guess_label(table: Table, column: int) -> int:
    which = "the last column" if column == table.cells.width - 1 else "the remaining column"
    name = f" ({table.names[column]!r})" if table.names else ""
    note(f"Taking {which}{name} as the label; --label chooses another.")
    return column


def _from_table(table: Table, features: list[int], target: int | None, labelled: bool) -> Examples:
    names = [table.names[column] for column in features] if table.names else None
    for name in names or []:
        table.find(name)  # Refuses a name that two columns share.
    values = table.numbers(features)
    if not labelled:
        return Examples(table.path, values, None, str, feature_names=names, from_table=True)
    if target is None:
        raise DataError(f"{table.path} has no label column. Add one, or name it with --label.")
    if target in features:
        raise DataError(f"The model takes {table.title(target)} as a feature, not as the label.")
    return Examples(
        table.path,
        values,
        _table_labels(table, target),
        lambda row: table.place(row, target),
        feature_names=names,
        label_name=table.names[target] if table.names else str(target + 1),
        from_table=True,
    )


def _table_labels(table: Table, column: int) -> Array:
    """Return numbers if the column is nothing else; codes like 007 and words like true are text."""
    texts, numbers = table.texts(column), table.parse([column])[:, 0]
    is_text = table.cells.to_series(column).str.contains(r"^(0\d+|\d{16,}|\p{L}+)$").to_numpy()
    is_text = is_text | ~np.isfinite(numbers)
    if not is_text.any():
        return numbers
    return np.where(is_text, texts, [number_name(number) for number in numbers])


def number_name(number: Any) -> str:
    """Write a number as a class name, so that 1 and 1.0 are one class."""
    return np.format_float_positional(number + 0.0, trim="-")


def _from_arrays(arrays: Arrays, path: str, labelled: bool) -> Examples:
    if labelled and arrays.labels is None:
        raise DataError(
            f"{path} has no labels for {arrays.features_key!r}. "
            "Save them as 'labels', or name their array with --label."
        )
    return Examples(
        path,
        arrays.features[:, None] if arrays.features.ndim == 1 else arrays.features,
        arrays.labels if labelled else None,
        lambda row: f"{path}, array {arrays.labels_key!r}, example {row}",
        arrays.features_mask,
        arrays.labels_mask,
    )
