"""Tables for the command: which columns are the features, and which is the label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from samediff import DataSet, nn
from samediff.cli._console import note
from samediff.cli._data import Data
from samediff.cli._model import Model
from samediff.data.encoding import fitting
from samediff.data.encoding.encoder import TableEncoder
from samediff.data.encoding.label import Label
from samediff.data.encoding.names import listing
from samediff.data.encoding.rows import is_named, located, opened
from samediff.data.tables import Table
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import DataError, ShapeError, UnsupportedError
from samediff.nn.inputs import flat_size, shape_text


def fit_encoder(
    data: Data, kinds: Mapping[str, str], task: str | None
) -> tuple[TableEncoder, Table]:
    """Learn the columns of a table, and say what is done with each."""
    table = _open(data, [data.label] if data.label and not data.label.isdecimal() else [])
    label = data.label or _guess_label(table, table.names[-1])
    encoder = TableEncoder(*fitting.fit(table, label, None, kinds, task, note))
    alike: dict[str, list[str]] = {}
    for column in encoder._columns:
        alike.setdefault(column.description, []).append(column.name)
    for description, names in alike.items():
        note(f"Column{'s' * (len(names) > 1)} {listing([*map(repr, names)])}: {description}.")
    return encoder, table


class Reader:
    """A table as `model` takes it. Labels are read only if `labelled`."""

    def __init__(self, model: Model, data: Data, table: Table | None = None, *, labelled: bool):
        self._model, self._labelled, net = model, labelled, model.net
        if isinstance(net.preprocessing, Tokenizer):
            raise UnsupportedError(
                "The model takes texts, which this command does not read from a table. "
                "Use `samediff serve`, or the model's `predict` in Python."
            )
        if isinstance(encoder := net.preprocessing, TableEncoder):
            self._table = table or _open(data, encoder._needed(labels=False))
            self._encoder, self._found = self._with_saved(encoder, data.label)
        else:
            self._table = table or _open(data, net.feature_names or [])
            self._encoder, self._found = self._with_numbers(data.label)
        if not table and is_named(self._table.names):
            known = {*map(self._table.find, [*self._encoder._header, net.label_name or ""])}
            known |= {*self._found.values(), data.label and self._table.column(data.label)}
            if unused := [self._table.title(x) for x in self._table.names if x not in known]:
                note(f"The model does not use {listing(unused)}.")

    def parts(self, *, remarks: bool = False) -> Iterator[DataSet]:
        """The examples in order. With `remarks`, say at the end which cells were new."""
        surprises = dict[str, tuple[str, int]]() if remarks else None
        for part in self._encoder._parts(
            self._table, labels=self._labelled, found=self._found, surprises=surprises
        ):
            yield replace(part, features=self._model.shaped(part.features, self._table.path))
        for column in self._encoder._columns if surprises else ():
            if surprises and column.name in surprises:
                first, count = surprises[column.name]
                cells = f"this cell and {count - 1:,} more are" if count > 1 else "the cell is"
                note(f"{first}: {cells} {column.surprising}.")

    def _with_saved(
        self, saved: TableEncoder, label: str | None
    ) -> tuple[TableEncoder, dict[str, str]]:
        table, name = self._table, saved.label_name
        if self._labelled and name is not None and (label is None or saved.process):
            encoder = replace(saved, _label=self._label(name))
            if label is not None and table.find(label) != table.find(name):
                raise DataError(
                    f"The model's process gives the label, {name!r}. Leave out --label."
                )
            return encoder, encoder._locate(table, labels=True)
        target = None if label is None else table.column(label)
        found = saved._locate(table, labels=False, without=target)
        if not self._labelled:
            return saved, found
        if saved.process:
            raise DataError(
                "The model's encoder has a process but no label, so the command cannot tell what "
                "to compare with. Fit the encoder with a `label`."
            )
        return self._labelling(saved, found, target or self._named_label(found))

    def _with_numbers(self, label: str | None) -> tuple[TableEncoder, dict[str, str]]:
        """For a model without an encoder, every feature is a column of numbers."""
        table, names = self._table, self._model.net.feature_names
        target = None if label is None else table.column(label)
        if names and is_named(table.names):
            found = located(table, names, [names])
            target = target or (self._named_label(found) if self._labelled else None)
        else:
            features, target = self._by_position(target)
            found = {name: name for name in features}
        encoder = TableEncoder._plain([*found])
        return self._labelling(encoder, found, target) if self._labelled else (encoder, found)

    def _named_label(self, found: Mapping[str, str]) -> str | None:
        if (saved := self._model.net.label_name) is not None:
            return self._table.column(saved)
        others = [name for name in self._table.names if name not in found.values()]
        return _guess_label(self._table, others[0]) if len(others) == 1 else None

    def _by_position(self, target: str | None) -> tuple[list[str], str | None]:
        table, source, saved = self._table, self._model.source, self._model.net.label_name
        if isinstance(source, nn.SequenceInput):
            raise ShapeError(
                f"The model takes sequences, {shape_text(source)}, but {table.path} is a table. "
                "Save them in that shape, in an .npz."
            )
        count = flat_size(source) or len(table.names) - 1
        if target is None and len(table.names) == count + 1:
            is_known = saved and (saved.isdecimal() or table.find(saved))
            target = table.column(saved or "") if is_known else _guess_label(table, table.names[-1])
        if len(features := [name for name in table.names if name != target]) != count:
            raise DataError(
                f"The model takes {count} features, but {table.path} has {len(table.names)} "
                "columns. Give it the features in the model's order, and at most one label column."
            )
        return features, target

    def _labelling(
        self, encoder: TableEncoder, found: dict[str, str], target: str | None
    ) -> tuple[TableEncoder, dict[str, str]]:
        table = self._table
        if target is None:
            raise DataError(f"{table.path} has no label column. Add one, or name it with --label.")
        if target in found.values():
            raise DataError(
                f"The model takes {table.title(target)} as a feature, not as the label."
            )
        return replace(encoder, _label=self._label(_LABEL)), found | {_LABEL: target}

    def _label(self, name: str) -> Label:
        classes = self._model.class_names
        if classes is None:
            self._model.check_label_size(1, self._table.path)
        return Label(name, None if classes is None else tuple(classes))


_LABEL = "\0label"  # No feature has this name.


def _open(data: Data, expected: Sequence[str]) -> Table:
    table = opened(
        data.paths, expected, day_first=data.day_first, decimal=data.decimal, header=data.header
    )
    table.notes.report(note)
    return table


def _guess_label(table: Table, column: str) -> str:
    which = "the last column" if column == table.names[-1] else "the remaining column"
    name = f" ({column!r})" if table.has_header else ""
    note(f"Taking {which}{name} as the label; --label chooses another.")
    return column
