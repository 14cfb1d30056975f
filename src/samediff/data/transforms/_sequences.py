"""The steps on sequences. A sequence is a run of rows that share a number in `SEQUENCE`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from samediff.config import FLAG, whole
from samediff.data.transforms import _text
from samediff.data.transforms import _types as types
from samediff.data.transforms._reductions import STEPS as WHOLE
from samediff.data.transforms._reductions import position
from samediff.data.transforms._state import State, columns_in, evaluate, is_reduced
from samediff.data.transforms._types import EDGES, ROW, SEQUENCE, TEMPORARY, named
from samediff.data.transforms.expressions import Expression, col
from samediff.data.transforms.schema import Column, check_names, find
from samediff.errors import ConfigError

Names = tuple[str, ...]
Formulas = tuple[tuple[str, Expression], ...]

MAX_WINDOWS = 10_000
_WINDOW = "\0window"


def _require_sequences(state: State) -> None:
    if not state.groups:
        raise ConfigError("Expected sequences, but the rows are a plain table. Add `to_sequence`.")


def _first_seen(state: State, keys: list[pl.Expr]) -> pl.LazyFrame:
    """With `TEMPORARY` rising in the order in which the keys first appear."""
    first = pl.col(TEMPORARY).min().over(keys)
    return state.frame.with_row_index(TEMPORARY).with_columns(first)


def ordered(state: State, by: Names, descending: bool = False) -> pl.LazyFrame:
    """A stable sort of each sequence or of the table, with missing values last."""
    keys = [state.evaluate(col(name)).present for name in by]
    downward = [descending] * len(keys)
    if not state.groups:
        if not keys:
            raise ConfigError("Expected a column to sort by, but got none.")
        return state.frame.sort(keys, descending=downward, nulls_last=True, maintain_order=True)
    frame = _first_seen(state, [pl.col(SEQUENCE)]).sort(
        TEMPORARY, *keys, descending=[False, *downward], nulls_last=True, maintain_order=True
    )
    return frame.drop(TEMPORARY)


def reduced(
    state: State, keys: Mapping[str, Column], formulas: Formulas, real: pl.Expr | None = None
) -> State:
    """A row for each value of the keys in each sequence, in the order of first appearance."""
    values = {name: evaluate(formula, state.schema, real) for name, formula in formulas}
    for name, formula in formulas:
        if not is_reduced(formula):
            raise ConfigError(
                f"{name!r} must be one value for a group, but {formula} has one for each row. "
                "End it with a reduction, such as `.mean()` or `.first()`."
            )
    exprs = [pl.col(ROW).first(), *(value.expr.alias(name) for name, value in values.items())]
    by = [*map(named, (*state.groups, *keys))]
    frame = state.frame.group_by(by, maintain_order=True).agg(exprs) if by else None
    sources = {name: state.sources_of(columns_in(formula)) for name, formula in formulas}
    return state.noting(*dict(formulas).values()).having(
        state.frame.select(exprs) if frame is None else frame,
        {**keys, **{name: value.column for name, value in values.items()}},
        sources={**state.sources, **sources},
    )


def to_sequence(state: State, *, by: Names, order_by: Names, descending: bool, name: str) -> State:
    if FLAG.check(descending, "`descending`") and not order_by:
        raise ConfigError("`descending` needs a column to order by. Give `order_by`.")
    state = state.reshaped(state.frame, (*by, *order_by))
    if by:
        number = pl.col(TEMPORARY).rank("dense").cast(pl.Int64) - 1
        frame = _first_seen(state, [*map(named, by)]).with_columns(number.alias(SEQUENCE))
        frame = frame.drop(TEMPORARY)
    else:
        frame = state.frame.with_columns(pl.lit(0, pl.Int64).alias(SEQUENCE))
    check_names([name])
    state = state.having(frame, state.schema, sequence=name)
    return replace(state, frame=ordered(state, order_by, descending))


def from_sequence(state: State) -> State:
    _require_sequences(state)
    return state.having(state.frame.drop(SEQUENCE), state.schema, sequence=None)


def split_sequences(state: State, *, where: Expression) -> State:
    _require_sequences(state)
    starts = state.evaluate(where).of("boolean").fill_null(False)
    frame = state.frame.with_columns(starts.alias(TEMPORARY))
    new = pl.col(TEMPORARY) | pl.col(SEQUENCE).is_first_distinct()
    frame = frame.with_columns((new.cum_sum().cast(pl.Int64) - 1).alias(SEQUENCE))
    return state.noting(where).reshaped(frame.drop(TEMPORARY), columns_in(where))


def slice_sequences(state: State, *, start: int | None, stop: int | None) -> State:
    _require_sequences(state)

    def edge(at: int, name: str) -> pl.Expr:
        return pl.len().cast(pl.Int64) + at if WHOLE.check(at, name) < 0 else pl.lit(at)

    inside = position() >= edge(0 if start is None else start, "`start`")
    inside = inside if stop is None else inside & (position() < edge(stop, "`stop`"))
    return state.reshaped(state.frame.filter(state.within(inside)))


def pad_sequences(state: State, *, length: int, values: Formulas) -> State:
    _require_sequences(state)
    length = whole(1).check(length, "`length`")
    padding = state.frame.group_by(SEQUENCE, maintain_order=True).agg(pl.len().alias(TEMPORARY))
    lacking = pl.int_ranges(pl.col(TEMPORARY), length)
    padding = padding.filter(pl.col(TEMPORARY) < length).with_columns(lacking).explode(TEMPORARY)
    fillers = []
    for name, formula in values:
        if not (value := evaluate(formula, state.schema)).constant:
            raise ConfigError(f"The padding of {name!r} must be a constant, but got {formula}.")
        fillers.append(types.cast(value, to=find(state.schema, name)).expr.alias(name))
    frame = pl.concat([state.frame, padding.select(SEQUENCE, *fillers)], how="diagonal")
    return state.reshaped(ordered(replace(state, frame=frame), ()))


def merge_sequences(state: State, *, table: str, order_by: Names) -> State:
    _require_sequences(state)
    state, other = state.other(table, state.schema)
    frame = pl.concat(
        [state.frame, other.with_columns(pl.lit(None).alias(ROW))], how="diagonal_relaxed"
    )
    return state.reshaped(ordered(replace(state, frame=frame), order_by), order_by)


def split_text(state: State, *, column: str, separator: str) -> State:
    words = _text.words(state.evaluate(col(column)), separator).alias(TEMPORARY)
    frame = state.frame.with_columns(words).filter(pl.col(TEMPORARY).list.len() > 0)
    frame = frame.explode(TEMPORARY).with_columns(pl.col(TEMPORARY).alias(column)).drop(TEMPORARY)
    return state.reshaped(frame, [column]).having(frame, {**state.schema, column: types.TEXT})


def reduce_windows(
    state: State, *, time: str, size: int, every: int, offset: int, empty: bool, formulas: Formulas
) -> State:
    value = state.evaluate(col(time))
    size, every = whole(1).check(size, "`size`"), whole(1).check(every, "`every`")
    if size > MAX_WINDOWS * every:
        raise ConfigError(f"A row may be in {MAX_WINDOWS:,} windows at most. Raise `every`.")
    check_names([*state.schema, *EDGES])
    check_names([*EDGES, *(name for name, _ in formulas)])
    value.of("datetime", "integer")
    clock = types.cast(value, to=types.INT)
    clock = types.guarded(clock, value, "present, to be in a window", clock.expr.is_null())
    moment = clock.expr - WHOLE.check(offset, "`offset`")
    windows = pl.int_ranges((moment - size) // every + 1, moment // every + 1).alias(_WINDOW)
    frame = state.frame.with_columns(windows).filter(pl.col(_WINDOW).list.len() > 0)
    frame, keys = frame.explode(_WINDOW), [*state.groups, _WINDOW]
    if FLAG.check(empty, "`empty`"):
        first, last = pl.col(_WINDOW).min(), pl.col(_WINDOW).max()
        spans = frame.group_by(state.groups or pl.lit(0), maintain_order=True)
        span = pl.int_ranges(_WINDOW, pl.col(TEMPORARY) + 1)
        every_window = spans.agg(first, last.alias(TEMPORARY)).select(*state.groups, span)
        every_window = every_window.explode(_WINDOW, keep_nulls=False)
        marked = frame.with_columns(pl.lit(True).alias(TEMPORARY))
        frame = every_window.join(
            marked, keys, "left", maintain_order="left_right", nulls_equal=True
        )
    edge = Column(value.type, zone=value.column.zone)
    start = pl.col(_WINDOW) * every + offset
    frame = frame.with_columns(
        types.cast(types.Value(at, types.INT), to=edge, strict=False).expr.alias(name)
        for name, at in zip(EDGES, (start, start + size), strict=True)
    )
    edges = dict.fromkeys(EDGES, edge)
    sources = {**state.sources, **dict.fromkeys(EDGES, state.sources[time])}
    state = state.reshaped(frame, [time]).having(frame, {**state.schema, **edges}, sources=sources)
    state = reduced(state, edges, formulas, pl.col(TEMPORARY) if empty else None)
    return replace(state, frame=ordered(state, EDGES[:1]))


STEPS: dict[str, Callable[..., State]] = {
    step.__name__: step
    for step in (
        to_sequence,
        from_sequence,
        split_sequences,
        slice_sequences,
        pad_sequences,
        merge_sequences,
        split_text,
        reduce_windows,
    )
}
