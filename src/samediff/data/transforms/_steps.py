"""The steps on columns and rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from samediff.config import FLAG, one_of
from samediff.data.transforms import _functions, _sequences
from samediff.data.transforms import _types as types
from samediff.data.transforms._sequences import Formulas, Names, reduced
from samediff.data.transforms._state import State, columns_in
from samediff.data.transforms._types import ROW, SEQUENCE, TEMPORARY, named
from samediff.data.transforms.expressions import Expression, col
from samediff.data.transforms.schema import Column, Schema, check_names, find
from samediff.errors import ConfigError

MAX_ONE_HOT = 10_000
_HOW = one_of("a kind of join", ("inner", "left", "right", "full"))


def with_columns(state: State, *, formulas: Formulas) -> State:
    check_names([name for name, _ in formulas])
    values = {name: state.evaluate(formula) for name, formula in formulas}
    values = {name: types.cast(value, to=value.column) for name, value in values.items()}
    sources = {name: state.sources_of(columns_in(formula)) for name, formula in formulas}
    return state.noting(*dict(formulas).values()).having(
        state.frame.with_columns(value.expr.alias(name) for name, value in values.items()),
        {**state.schema, **{name: value.column for name, value in values.items()}},
        sources={**state.sources, **sources},
    )


def select(state: State, *, columns: Names) -> State:
    check_names(columns)
    kept = {name: find(state.schema, name) for name in columns}
    return state.having(state.frame.select(ROW, *state.groups, *map(named, kept)), kept)


def drop(state: State, *, columns: Names) -> State:
    return select(state, columns=_others(state, columns))


def move(state: State, *, columns: Names, after: str | None) -> State:
    rest = _others(state, columns)
    if after is not None and find(state.schema, after) and after in columns:
        raise ConfigError(f"Column {after!r} cannot come after itself. Name one that stays.")
    at = 0 if after is None else rest.index(after) + 1
    return select(state, columns=(*rest[:at], *columns, *rest[at:]))


def _others(state: State, columns: Names) -> Names:
    left_out = {name for name in columns if find(state.schema, name)}
    return tuple(name for name in state.schema if name not in left_out)


def rename(state: State, *, names: tuple[tuple[str, str], ...]) -> State:
    new = {name: name for name in state.schema}
    new |= {old: name for old, name in names if find(state.schema, old)}
    check_names([*new.values()])
    return state.having(
        state.frame.select(ROW, *state.groups, *(named(old).alias(new[old]) for old in new)),
        {new[old]: column for old, column in state.schema.items()},
        sources={new[old]: state.sources[old] for old in new},
    )


def one_hot(state: State, *, column: str) -> State:
    value, held = state.evaluate(col(column)), state.schema[column]
    value.of("category", "integer")
    labels: Any = held.categories
    if held.type == "category":
        index = _functions.index(value).expr
    elif held.min is None or held.max is None:
        raise ConfigError(
            f"Column {column!r} has no known range. Cast it to Column('integer', min=..., max=...)."
        )
    else:
        labels = range(int(held.min), int(held.max) + 1)
        outside = ~value.expr.is_between(labels.start, labels.stop, closed="left")
        index = types.guarded(value, value, f"from {held.min} to {held.max}", outside).expr
        index -= labels.start
    if labels[MAX_ONE_HOT:]:
        raise ConfigError(f"Column {column!r} has over {MAX_ONE_HOT:,} values. Use `index`.")
    names = [f"{column}[{label}]" for label in labels]
    order = [new for name in state.schema for new in (names if name == column else [name])]
    check_names(order)
    frame = state.frame.with_columns(index.alias(column)).with_columns(
        (named(column) == i).cast(pl.Int64).alias(name) for i, name in enumerate(names)
    )
    state = state.having(
        frame,
        {**state.schema, **dict.fromkeys(names, Column("integer", min=0, max=1))},
        sources={**state.sources, **dict.fromkeys(names, state.sources[column])},
    )
    return select(state, columns=tuple(order))


def filter(state: State, *, condition: Expression) -> State:
    holds = state.evaluate(condition).of("boolean")
    if state.keeps_rows:
        frame = state.frame.filter(holds)
    else:  # Polars would fuse two filters, and raise here for a row that the earlier one drops.
        frame = state.frame.with_columns(holds.alias(TEMPORARY))
        frame = frame.filter(pl.col(TEMPORARY)).drop(TEMPORARY)
    filtering = state.filtering | state.sources_of(columns_in(condition))
    noted = replace(state, tested=state.dropping).noting(condition)
    state = replace(state, dropping=noted.tested, row_by_row=noted.row_by_row)
    return replace(state, frame=frame, filtering=filtering, keeps_rows=False)


def reduce(state: State, *, by: Names, formulas: Formulas) -> State:
    keys = {name: find(state.schema, name) for name in by}
    check_names([*by, *(name for name, _ in formulas)])
    return reduced(state.reshaped(state.frame, by), keys, formulas)


def join(state: State, *, table: str, schema: Schema, on: Names, how: Any) -> State:
    state, other = state.other(table, schema)
    how = _HOW.check(how, "`how`")
    if schema.sequence or (state.groups and how in ("right", "full")):
        raise ConfigError("Sequences take only an inner or left join with a plain table.")
    if not on:
        raise ConfigError("A join needs at least one key. Name a column of both tables in `on`.")
    keys = {}
    for name in on:
        mine, theirs = find(state.schema, name), find(schema, name)
        if types.dtype_of(mine) != types.dtype_of(theirs):
            raise ConfigError(f"The key {name!r} is {mine} here, but {theirs} there. Cast it.")
        both = (types.Value(named(name), column) for column in (mine, theirs))
        keys[name] = types.unified(*both)[1] if how in ("right", "full") else mine
    added = {name: column for name, column in schema.items() if name not in on}
    check_names([*state.schema, *added])
    frame = state.frame.join(
        other.drop(ROW), [*map(named, on)], how, coalesce=True, maintain_order="left_right"
    )
    return state.reshaped(frame, on).having(
        frame,
        {**state.schema, **keys, **added},
        sources={**state.sources, **dict.fromkeys(added, state.sources_of(on))},
    )


def sort(state: State, *, by: Names, descending: bool) -> State:
    FLAG.check(descending, "`descending`")
    return state.reshaped(_sequences.ordered(state, by, descending), by)


STEPS: dict[str, Callable[..., State]] = {
    step.__name__: step
    for step in (with_columns, select, drop, move, rename, one_hot, filter, reduce, join, sort)
} | _sequences.STEPS


def finished(state: State, columns: Names, row_index: str | None) -> pl.LazyFrame:
    extra = {row_index: ROW, state.schema.sequence: SEQUENCE}
    check_names([name for name in (row_index, state.schema.sequence, *columns) if name is not None])
    first = (pl.col(own).alias(name) for name, own in extra.items() if name is not None)
    return state.frame.select(*first, *map(named, columns))
