"""A table between two steps, and the meaning of a formula on it.

Each step is one function from state to state. Run on an empty table, it is also the step's check.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from samediff.data.transforms import _functions, _text
from samediff.data.transforms import _types as types
from samediff.data.transforms._intake import conformed
from samediff.data.transforms._reductions import ALONG_ROWS, REDUCTIONS
from samediff.data.transforms._types import EDGES, SEQUENCE, Value, named
from samediff.data.transforms.expressions import Expression
from samediff.data.transforms.schema import Column, Schema, find
from samediff.errors import ConfigError

FUNCTIONS = {**_functions.FUNCTIONS, **_text.FUNCTIONS, **REDUCTIONS, **ALONG_ROWS}
Sources = frozenset[str]


@dataclass(frozen=True)
class State:
    frame: pl.LazyFrame
    schema: Schema
    sources: Mapping[str, Sources]
    """For each column, the inputs that its values come from."""
    shaping: Sources = frozenset()
    """The inputs that group, order or join the rows."""
    filtering: Sources = frozenset()
    tested: Sources = frozenset()
    """The inputs whose validity a step tests, in which an unreadable cell is no error."""
    dropping: Sources = frozenset()
    """Likewise for filters, which `apply` may skip."""
    row_by_row: bool = True
    keeps_rows: bool = True
    tables: Mapping[str, Any] | None = None
    """The other tables by name, or None while steps are only checked."""
    others: Mapping[str, Schema] = field(default_factory=dict)

    @property
    def groups(self) -> list[str]:
        return [] if self.schema.sequence is None else [SEQUENCE]

    def within(self, expr: pl.Expr) -> pl.Expr:
        """`expr` on each sequence by itself."""
        return expr.over(SEQUENCE) if self.groups else expr

    def sources_of(self, names: Iterable[str]) -> Sources:
        names = [name for name in names if find(self.schema, name)]
        return frozenset().union(*(self.sources[name] for name in names))

    def having(self, frame: pl.LazyFrame, columns: Mapping[str, Column], **changes: Any) -> "State":
        schema = Schema(columns, sequence=changes.pop("sequence", self.schema.sequence))
        return replace(self, frame=frame, schema=schema, **changes)

    def reshaped(self, frame: pl.LazyFrame, by: Iterable[str] = ()) -> "State":
        """After a step whose rows are not the input's, one for one and in order."""
        shaping = self.shaping | self.sources_of(by)
        return replace(self, frame=frame, shaping=shaping, row_by_row=False, keeps_rows=False)

    def noting(self, *formulas: Expression) -> "State":
        """With what these formulas do recorded."""
        tests = [part for formula in formulas for part in parts(formula) if part._op == "is_valid"]
        tested = self.tested.union(*(self.sources_of(columns_in(test)) for test in tests))
        row_by_row = self.row_by_row and not any(map(mixes_rows, formulas))
        return replace(self, tested=tested, row_by_row=row_by_row)

    def evaluate(self, formula: Expression) -> Value:
        """A value for each row."""
        value = evaluate(formula, self.schema)
        return replace(value, expr=self.within(value.expr)) if mixes_rows(formula) else value

    def other(self, name: str, schema: Schema) -> tuple["State", pl.LazyFrame]:
        """The table that `apply` gets under `name`."""
        if not isinstance(name, str) or not isinstance(schema, Schema):
            raise ConfigError(
                f"Expected a name for the other table and its Schema, but got {name!r:.80} and "
                f"{schema!r:.80}. The table itself goes to `apply`."
            )
        frame = empty(schema) if self.tables is None else self.tables[name]
        frame, _ = conformed(frame, schema, frozenset(schema), place=f"The table {name!r}")
        return replace(self, others={**self.others, name: schema}), frame


def parts(formula: Expression) -> list[Expression]:
    return [formula, *(part for operand in formula._operands for part in parts(operand))]


def columns_in(formula: Expression) -> list[str]:
    return [part._options["name"] for part in parts(formula) if part._op == "col"]


def mixes_rows(formula: Expression) -> bool:
    return any(part._op in REDUCTIONS or part._op in ALONG_ROWS for part in parts(formula))


def is_reduced(formula: Expression) -> bool:
    """Whether it gives one value for a group."""
    if formula._op in REDUCTIONS:
        return True
    return formula._op not in ("col", *ALONG_ROWS) and all(map(is_reduced, formula._operands))


def evaluate(formula: Expression, schema: Schema, real: pl.Expr | None = None) -> Value:
    """Where `real` fails, a row stands in for an empty window, and only its edges are reduced."""
    op, options = formula._op, formula._options
    if op == "constant":
        return types.constant(**options)
    if op == "col":
        column = find(schema, **options)
        return Value(named(options["name"]), column, f"column {options['name']!r}")
    operands = [evaluate(operand, schema, real) for operand in formula._operands]
    if real is not None and op in REDUCTIONS and not {*columns_in(formula)} <= {*EDGES}:
        operands = [x if x.reduced else replace(x, expr=x.expr.filter(real)) for x in operands]
    value = FUNCTIONS[op](*operands, **options)
    label = next((x.label for x in operands if not x.constant), "constants")
    return replace(
        value,
        label=label if label.startswith("a value from ") else f"a value from {label}",
        constant=all(x.constant for x in operands) and not mixes_rows(formula),
        reduced=is_reduced(formula),
    )


def empty(schema: Schema) -> pl.LazyFrame:
    dtypes = {name: types.dtype_of(column) for name, column in schema.items()}
    return pl.LazyFrame(schema=dtypes | ({schema.sequence: pl.Int64()} if schema.sequence else {}))


def start(schema: Schema, frame: pl.LazyFrame, tables: Mapping[str, Any] | None = None) -> State:
    return State(frame, schema, {name: frozenset({name}) for name in schema}, tables=tables)
