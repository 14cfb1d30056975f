"""`TableEncoder`: from a table's raw rows to features and labels."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from samediff import config
from samediff.arrays import Array
from samediff.data.dataset import DataSet
from samediff.data.encoding import fitting
from samediff.data.encoding.classes import as_integers
from samediff.data.encoding.columns import Column, Number, Plain
from samediff.data.encoding.label import Label
from samediff.data.encoding.rows import Rows, located, opened, walk
from samediff.data.preprocessing import Encoder
from samediff.data.standardizer import Standardizer
from samediff.data.tables import Table
from samediff.data.tables.names import cells_of
from samediff.data.transforms import TransformProcess
from samediff.errors import FormatError

_VALUES_AT_A_TIME = 1 << 22


@dataclass(frozen=True, repr=False)
class TableEncoder(Encoder):
    """Turns numbers, categories, text and dates into features. `TableEncoder.fit` makes one.

    A table is anything that `read_table` takes or returns, records as dictionaries, or rows.

    >>> rows = {"size": [1.0, None, 3.0], "colour": ["red", "blue", "red"], "sold": ["y", "n", "y"]}
    >>> encoder = TableEncoder.fit(rows, label="sold")
    >>> encoder.feature_names
    ['size', 'size is missing', 'colour = blue', 'colour = red']
    >>> encoder.transform({"Colour": "green", "Size": None}, labels=False).features.tolist()
    [[2.0, 1.0, 0.0, 0.0]]
    """

    _header: tuple[str, ...]
    _columns: tuple[Column, ...]
    _label: Label | None = None
    _rows: int = 0
    process: TransformProcess | None = None

    @classmethod
    def fit(
        cls,
        table: Any,
        *,
        label: str | None = None,
        process: TransformProcess | None = None,
        kinds: Mapping[str, str] | None = None,
        task: str | None = None,
    ) -> Self:
        """Learn the encoding in one pass over `table`, which need not fit in memory.

        Args:
            label: The column to predict. All others are features.
            process: Steps that come first. The names of `label` and `kinds` are of its result.
            kinds: For any column, "number", "category", "text", "date", "time" or "ignore".
            task: "classification" or "regression". By default, the labels decide.
        """
        named = [label] if isinstance(label, str) and not label.isdecimal() else []
        source = opened(table, named, mix_numbers=process is None, zones=process is not None)
        source.notes.report()
        return cls(*fitting.fit(source, label, process, kinds, task, source.notes.add), process)

    @cached_property
    def shape(self) -> tuple[int]:
        """The number of features, as in `nn.VectorInput(*encoder.shape)`."""
        return (len(self.feature_names),)

    @property
    def feature_names(self) -> list[str]:
        """What each feature stands for."""
        return [name for column in self._columns for name in column.features]

    @property
    def label_name(self) -> str | None:
        return self._label.name if self._label else None

    @property
    def class_names(self) -> list[Any] | None:
        return as_integers(self._label.classes) if self._label and self._label.classes else None

    def summary(self) -> str:
        """A line for each column, which says what is done with it."""
        return "\n".join(f"{column.name}: {column.description}" for column in self._columns)

    def standardizer(self) -> Standardizer:
        """A normalizer for the numbers and dates, and for a label that is a quantity.

        It has the statistics of the table that was fitted on, and leaves the other features alone.
        """
        label = self._label if self._label and self._label.classes is None else None
        scaler = Standardizer(labels=label is not None)
        scaler.mean, scaler.std = np.zeros(self.shape), np.ones(self.shape)
        for column, span in self._spans:
            if isinstance(column, Number):
                scaler.mean[span.start], scaler.std[span.start] = column.mean, column.std
        if label is not None:
            scaler.label_mean, scaler.label_std = np.array([label.mean]), np.array([label.std])
        return scaler

    def transform(self, table: Any, *, labels: bool = True) -> DataSet:
        """Encode all of `table` in memory. Classes are indices into `class_names`.

        With `labels=False` it is read as `predict` reads it: the label need not be there, and no
        filter of the process drops a row.
        """
        return joined([*self._parts(table, labels=config.FLAG.check(labels, "`labels`"))])

    def __repr__(self) -> str:
        label = f", label {self.label_name!r}" if self._label else ""
        return f"<TableEncoder: {len(self._columns)} columns, {self.shape[0]:,} features{label}>"

    # Reading

    def _features(self, raw: Any) -> Iterator[Array]:
        return (part.features for part in self._parts(raw, labels=False))

    def _parts(
        self,
        raw: Any,
        *,
        labels: bool,
        found: Mapping[str, str] | None = None,
        surprises: dict[str, tuple[str, int]] | None = None,
    ) -> Iterator[DataSet]:
        """Yield at least one part.

        For a column with cells unlike any fitted, `surprises` gets the first's place and a count.
        """
        table, label = self._open(raw), self._label if labels else None
        found = found or self._locate(table, labels=labels)
        size, is_empty = max(_VALUES_AT_A_TIME // self.shape[0], 1), True
        for rows in walk(table, found, self._kinds(labels), self.process, filters=labels):
            truths = label.encode(rows) if label else None
            for column, _ in self._spans:
                if isinstance(column, Plain):
                    rows.require(column.name)
                elif surprises is not None:
                    name = column.name
                    if len(new := column.surprises(rows.cells(name)).arg_true()):
                        first, count = surprises.get(name) or (rows.place(new[0], name), 0)
                        surprises[name] = first, count + len(new)
            for start in range(0, rows.frame.height, size):
                is_empty, part = False, slice(start, start + size)
                yield DataSet(self._encode(rows, part), None if truths is None else truths[part])
        if is_empty:
            truths = np.zeros(0, np.int32) if self.class_names else np.zeros((0, 1))
            yield DataSet(np.zeros((0, *self.shape)), truths if label else None)

    def _encode(self, rows: Rows, part: slice) -> Array:
        frame = rows.frame[part]
        features = np.zeros((frame.height, *self.shape))
        for column, span in self._spans:
            column.encode(cells_of(frame, column.name), features[:, span])
        return features

    def _open(self, raw: Any, **options: Any) -> Table:
        table = opened(raw, self._needed(labels=False), zones=self.process is not None, **options)
        table.notes.report()
        return table

    def _locate(self, table: Table, *, labels: bool, without: str | None = None) -> dict[str, str]:
        """Without names, a table is as the fitted one, perhaps less what is not needed."""
        unlabelled = [name for name in self._header if name != self.label_name]
        needed = self._needed(labels=labels)
        labelled = [self._needed(labels=True)] if without is None else []
        layouts = [self._header] * (without is None) + [unlabelled, *labelled, needed]
        return located(table, needed, layouts, without)

    def _needed(self, *, labels: bool) -> list[str]:
        """The raw columns that are read."""
        kinds = self._kinds(labels)
        if self.process is not None:
            return self.process.inputs_for([*kinds], filters=labels)
        return [name for name in self._header if name in kinds]

    def _kinds(self, labels: bool) -> dict[str, str]:
        label = {self._label.name: self._label.kind} if self._label and labels else {}
        return {column.name: column.kind for column, _ in self._spans} | label

    @cached_property
    def _spans(self) -> list[tuple[Column, slice]]:
        """The columns that give features, and where those are."""
        ends = np.cumsum([len(column.features) for column in self._columns]).tolist()
        spans = zip(self._columns, [0, *ends], ends, strict=False)
        return [(column, slice(start, end)) for column, start, end in spans if start < end]

    # In a model

    @classmethod
    def _plain(cls, names: Sequence[str]) -> Self:
        """For a model that has only the names of its features."""
        return cls(tuple(names), tuple(map(Plain, names)))

    @property
    def _is_plain(self) -> bool:
        are_numbers = all(type(x) is Number and not x.gaps for x, _ in self._spans)
        return self.process is None and are_numbers

    def _unlabelled(self) -> Self:
        return replace(self, _label=None)

    def _to_json(self) -> dict[str, Any]:
        parts = {"header": self._header, "columns": self._columns, "label": self._label}
        process = self.process and json.loads(self.process.to_json())
        return {**config.to_json(parts), "rows": self._rows, "process": process}

    @classmethod
    def _from_json(cls, stored: Mapping[str, Any]) -> Self:
        header, columns, label = config.from_json(
            [stored[k] for k in ("header", "columns", "label")]
        )
        process = stored["process"] and TransformProcess.from_json(json.dumps(stored["process"]))
        known = fitting.check_process(process).schema if process else header
        is_sound = (
            isinstance(header, tuple)
            and all(isinstance(name, str) for name in header)
            and all(isinstance(x, Column) and x.name in known for x in columns)
            and any(x.features for x in columns)
            and (label is None or (isinstance(label, Label) and label.name in known))
        )
        if not is_sound:
            raise FormatError("the columns of its table encoder are not those of its table")
        rows = config.whole(0).check(stored["rows"], "`rows`")
        return cls(header, columns, label, rows, process or None)


def joined(parts: Sequence[DataSet]) -> DataSet:
    """The examples of `parts`, which have no masks, in order."""
    features = np.concatenate([part.features for part in parts])
    labelled = parts[0].labels is not None
    return DataSet(features, np.concatenate([part.labels for part in parts]) if labelled else None)
