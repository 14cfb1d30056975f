"""From a request's records to features, through a model's table encoder."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.data.encoding.encoder import TableEncoder
from samediff.data.encoding.names import listing
from samediff.data.tables import name_key
from samediff.errors import DataError
from samediff.serve._limits import check_count
from samediff.serve._tensors import shown

_LARGEST = float(np.finfo(np.float32).max)
_MOMENTS = ("date", "datetime", "time")
_ADVICE_FOR_FILES = re.compile(r",? (or )?(remove the row|pass `(day_first|decimal)`).*")


class Records:
    """Each request is encoded by itself: how a date is read depends on the rest of its column."""

    def __init__(self, encoder: TableEncoder) -> None:
        self._encoder = encoder
        needed, process = {*encoder._needed(labels=False)}, encoder.process
        kinds = encoder._kinds(False)
        if process is not None:
            kinds = {name: column.type for name, column in process.input_schema.items()}
        names = dict.fromkeys(name for name in (*encoder._header, *kinds) if name in needed)
        self.kinds = {name: kinds[name] for name in names}
        """The columns that are read, in the order of training, and what each holds."""
        self.numeric = {x for x in names if kinds[x] in ("number", "integer", "boolean")}
        self._is_plain = encoder._is_plain and encoder.feature_names == [*names]

    def columns(self, records: Sequence[Any]) -> dict[str, list[Any]]:
        """The cells that the model reads, of objects by column or of lists in order."""
        check_count(len(records), self._encoder.shape)
        rows = [self._row(record, f"records[{index}]") for index, record in enumerate(records)]
        return dict(zip(self.kinds, map(list, zip(*rows, strict=True)), strict=True))

    def features(self, columns: Mapping[str, list[Any]]) -> tuple[Array, list[str]]:
        """The features, and a remark on each column with cells unlike those of training."""
        check_count(len(next(iter(columns.values()))), self._encoder.shape)
        cells = [columns[name] for name in self.kinds]
        if self._is_plain and all(type(x) in (int, float) for column in cells for x in column):
            features = np.array(cells, np.float64).T
            if (np.abs(features) <= _LARGEST).all():
                return features, []
        for name in (name for name, kind in self.kinds.items() if kind in _MOMENTS):
            # Polars would take true as a microsecond after 1970.
            columns = {**columns, name: [str(x) if type(x) is bool else x for x in columns[name]]}
        surprises: dict[str, tuple[str, int]] = {}
        found = {name: name for name in self.kinds}
        try:
            parts = self._encoder._parts(columns, labels=False, found=found, surprises=surprises)
            features = np.concatenate([part.features for part in parts])
        except DataError as error:
            raise DataError(_in_our_words(str(error))) from None
        remarks = []
        for column in (column for column in self._encoder._columns if column.name in surprises):
            first, count = surprises[column.name]
            cells_are = f"this and {count - 1} more values are" if count > 1 else "the value is"
            remarks.append(f"{_in_our_words(first)}: {cells_are} {column.surprising}.")
        return features, remarks

    def _row(self, record: Any, field: str) -> list[Any]:
        if isinstance(record, dict):
            row = self._by_name(record, field)
        elif isinstance(record, list) and len(record) == len(self.kinds):
            row = record
        else:
            raise DataError(
                f"{field} must be an object by column, or a list of these {len(self.kinds)} "
                f"values: {listing([*self.kinds])}. It is {shown(record)}."
            )
        for name, cell in zip(self.kinds, row, strict=True):
            if isinstance(cell, list | dict):
                raise DataError(
                    f"{field}, column {name!r}: expected a number, text or null, but got "
                    f"{shown(cell)}. For several records, send a list of objects."
                )
        return row

    def _by_name(self, record: dict[str, Any], field: str) -> list[Any]:
        if record.keys() >= self.kinds.keys():
            return [record[name] for name in self.kinds]
        spellings: dict[str, list[str]] = {}
        for key in record.keys() - self.kinds.keys():
            spellings.setdefault(name_key(key), []).append(key)
        row = []
        for name in self.kinds:
            keys = [name] if name in record else spellings.get(name_key(name), [])
            if not keys:
                raise DataError(
                    f"{field} lacks {name!r}. The model reads {listing([*self.kinds])}. "
                    "Send null for a value that is missing."
                )
            if len(keys) > 1:
                raise DataError(f"{field} has {len(keys)} keys that mean {name!r}. Keep one.")
            row.append(record[keys[0]])
        return row


def _in_our_words(message: str) -> str:
    """A table counts its rows from 1, and JSON its records from 0."""
    message = _ADVICE_FOR_FILES.sub(".", message)
    return re.sub(r"^The table, row (\d+)", lambda row: f"records[{int(row[1]) - 1}]", message)
