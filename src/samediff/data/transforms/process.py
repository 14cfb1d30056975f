"""`TransformProcess`: the steps that make one table from another."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from samediff.config import FLAG
from samediff.data.transforms import document
from samediff.data.transforms.expressions import Expression, as_expression, call, col, frozen
from samediff.data.transforms.schema import Schema
from samediff.errors import ConfigError, FormatError, UnsupportedError

if TYPE_CHECKING:
    import polars as pl

Names = str | Sequence[str]
Formulas = Mapping[str, Any] | None


class TransformProcess:
    """A pipeline that is data. Each method checks a step, and returns a process that ends with it.

    >>> import polars as pl
    >>> process = TransformProcess(Schema({"cm": "integer"})).with_columns(m=col("cm") / 100)
    >>> process.apply(pl.DataFrame({"cm": [150]})).collect().rows()
    [(150, 1.5)]
    """

    def __init__(self, schema: Schema) -> None:
        from samediff.data.transforms import _state

        self._input = schema if isinstance(schema, Schema) else Schema(schema)
        self._steps: tuple[document.Step, ...] = ()
        self._state = _state.start(self._input, _state.empty(self._input))

    @property
    def input_schema(self) -> Schema:
        return self._input

    @property
    def schema(self) -> Schema:
        """The schema after the last step."""
        return self._state.schema

    @property
    def row_by_row(self) -> bool:
        """Whether no row affects another, so that a table may be run in pieces. It may filter."""
        return self._state.row_by_row and self._input.sequence is None

    @property
    def keeps_rows(self) -> bool:
        """Whether each row of the input gives one row, in the same place."""
        return self._state.keeps_rows and self._input.sequence is None

    def inputs_for(self, columns: Names | None = None, *, filters: bool = True) -> list[str]:
        """The input columns that `apply` needs when it is given the same arguments."""
        state = self._state
        needed = state.shaping | state.sources_of(
            state.schema if columns is None else _all(columns)
        )
        needed |= state.filtering if FLAG.check(filters, "`filters`") else frozenset()
        return [name for name in self._input if name in needed]

    def apply(
        self,
        table: Any,
        *,
        tables: Mapping[str, Any] | None = None,
        columns: Names | None = None,
        filters: bool = True,
        row_index: str | None = None,
    ) -> pl.LazyFrame:
        """The result, which runs when it is collected. A bad cell then raises a `DataError`.

        `tables` has the tables that steps join or merge, by name. `columns` limits the result, and
        so the inputs needed. `filters=False` skips every `filter`, `drop_missing` and
        `drop_invalid`. `row_index` names a first column, of each row's number in the input.
        """
        from samediff.data.transforms import _intake, _state, _steps, _types

        if {*(tables or ())} != {*self._state.others}:
            raise ConfigError(
                f"`tables` of apply must have the names {[*self._state.others]}, which the steps "
                f"join or merge, but has {[*(tables or ())]}."
            )
        needed = frozenset(self.inputs_for(columns, filters=filters))
        lenient = self._state.tested | (self._state.dropping if filters else frozenset())
        frame, lines = _intake.conformed(table, self._input, needed, lenient, place="The table")
        state = _state.start(self._input, frame, tables or {})
        with _types.placing(lines):
            for name, settings in self._steps:
                if filters or name != "filter":
                    state = _steps.STEPS[name](state, **settings)
        return _steps.finished(state, _all(state.schema if columns is None else columns), row_index)

    def with_columns(self, formulas: Formulas = None, /, **named: Any) -> TransformProcess:
        """Replace columns or add them at the end. Each formula sees the table before this step."""
        return self._then("with_columns", formulas=_formulas(formulas, named))

    def select(self, *columns: str) -> TransformProcess:
        """Keep only these columns, in this order."""
        return self._then("select", columns=columns)

    def drop(self, *columns: str) -> TransformProcess:
        return self._then("drop", columns=columns)

    def move(self, *columns: str, after: str | None = None) -> TransformProcess:
        """Put these columns first, or after another."""
        return self._then("move", columns=columns, after=after)

    def rename(self, names: Mapping[str, str]) -> TransformProcess:
        """Give columns new names: `{old: new}`."""
        return self._then("rename", names=[*_mapping(names).items()])

    def one_hot(self, column: str) -> TransformProcess:
        """Replace a category, or an integer with limits, by columns of 0 and 1: `column[value]`."""
        return self._then("one_hot", column=column)

    def filter(self, condition: Expression) -> TransformProcess:
        """Keep the rows where `condition` holds. (DataVec's filters name those to remove.)"""
        return self._then("filter", condition=as_expression(condition))

    def drop_missing(self, *columns: str) -> TransformProcess:
        """Drop the rows that lack a value in one of these columns, or in any."""
        return self.filter(~call("or", *(col(x).is_missing() for x in columns or self.schema)))

    def drop_invalid(self, *columns: str) -> TransformProcess:
        """Drop the rows with a value that is missing, unreadable or outside its column's limits."""
        return self.filter(call("and", *(col(x).is_valid() for x in columns or self.schema)))

    def sort(self, by: Names, *, descending: bool = False) -> TransformProcess:
        """Sort the table, or each sequence. Ties keep their order, and missing values go last."""
        return self._then("sort", by=_all(by), descending=descending)

    def reduce(self, by: Names = (), formulas: Formulas = None, **named: Any) -> TransformProcess:
        """One row for each value of `by` (within each sequence): the keys, then the formulas."""
        return self._then("reduce", by=_all(by), formulas=_formulas(formulas, named))

    def join(
        self, table: str, schema: Schema, *, on: Names, how: str = "inner"
    ) -> TransformProcess:
        """Add the columns of the table that `apply` gets under the name `table`."""
        return self._then("join", table=table, schema=schema, on=_all(on), how=how)

    def to_sequence(
        self,
        by: Names = (),
        *,
        order_by: Names = (),
        descending: bool = False,
        name: str = "sequence",
    ) -> TransformProcess:
        """Make a sequence of the rows that share `by`. The column `name` numbers the sequences."""
        keys = {"by": _all(by), "order_by": _all(order_by)}
        return self._then("to_sequence", **keys, descending=descending, name=name)

    def from_sequence(self) -> TransformProcess:
        """Make each step a row of a plain table."""
        return self._then("from_sequence")

    def split_sequences(self, where: Expression) -> TransformProcess:
        """Start a new sequence at each step where a condition holds."""
        return self._then("split_sequences", where=as_expression(where))

    def slice_sequences(
        self, start: int | None = None, stop: int | None = None
    ) -> TransformProcess:
        """Keep `sequence[start:stop]` of each."""
        return self._then("slice_sequences", start=start, stop=stop)

    def pad_sequences(self, length: int, values: Formulas = None) -> TransformProcess:
        """Lengthen short sequences with steps of `values`, missing in the other columns."""
        return self._then("pad_sequences", length=length, values=_formulas(values, {}))

    def merge_sequences(self, table: str, *, order_by: Names) -> TransformProcess:
        """Add to each sequence the steps of its namesake in a table that has the present schema."""
        return self._then("merge_sequences", table=table, order_by=_all(order_by))

    def split_text(self, column: str, separator: str = r"\s+") -> TransformProcess:
        """A row for each word between matches of `separator`, or for each character if it is ""."""
        return self._then("split_text", column=column, separator=separator)

    def reduce_windows(
        self,
        time: str,
        formulas: Formulas,
        *,
        size: timedelta | int,
        every: timedelta | int | None = None,
        offset: timedelta | int = 0,
        empty: bool = False,
    ) -> TransformProcess:
        """One row for each window of times or integers: its start, its end, and the formulas.

        Windows start at `offset` plus a multiple of `every`, which defaults to `size`.
        With `empty`, those between a sequence's first and last that hold no row are kept.
        """
        spans = {"size": size, "every": size if every is None else every, "offset": offset}
        pairs = _formulas(formulas, {})
        return self._then("reduce_windows", time=time, **spans, empty=empty, formulas=pairs)

    def to_json(self) -> str:
        return document.write(self._input, self._steps)

    @classmethod
    def from_json(cls, text: str) -> TransformProcess:
        """Undo `to_json`, checking every step again."""
        try:
            schema, steps = document.read(json.loads(text))
            process = cls(schema)
            for name, settings in steps:
                process = process._then(name, **settings)
        except (FormatError, UnsupportedError):
            raise
        except Exception as error:
            raise FormatError(
                f"The JSON of this TransformProcess is damaged ({type(error).__name__}: {error}). "
                "Pass the whole text that `to_json` gave."
            ) from error
        return process

    def _then(self, step: str, /, **given: Any) -> TransformProcess:
        from samediff.data.transforms._steps import STEPS

        settings, longer = {name: frozen(value) for name, value in given.items()}, copy.copy(self)
        try:
            longer._state = STEPS[step](self._state, **settings)
        except ConfigError as error:
            raise ConfigError(f"Step {len(self._steps) + 1} ({step}): {error}") from None
        longer._steps = (*self._steps, (step, settings))
        return longer

    def __copy__(self) -> TransformProcess:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TransformProcess) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __repr__(self) -> str:
        steps = ", ".join(name for name, _ in self._steps)
        return (
            f"<TransformProcess from {[*self._input]} to {[*self.schema]}: {steps or 'no steps'}>"
        )


def _all(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def _mapping(given: Any) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise ConfigError(f"Expected a dictionary by column name, but got {given!r:.100}.")
    return given


def _formulas(given: Formulas, named: Mapping[str, Any]) -> list[tuple[str, Expression]]:
    pairs = [*_mapping({} if given is None else given).items(), *named.items()]
    return [(name, as_expression(formula)) for name, formula in pairs]
