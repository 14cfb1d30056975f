"""The two passes behind `analyze`: counts and statistics, then histograms."""

from typing import Any

import polars as pl

from samediff.config import Accepts, is_whole
from samediff.data.transforms import _intake
from samediff.data.transforms import _types as types
from samediff.data.transforms._functions import divide, is_valid
from samediff.data.transforms._types import SEQUENCE, Value, named
from samediff.data.transforms.analysis import ColumnAnalysis, DataAnalysis
from samediff.data.transforms.schema import Column, Schema

_COMMONEST = 10
_BINS = Accepts("a whole number from 1 to 1,000", lambda v: is_whole(v, 1) and v <= 1000, int)


def survey(table: Any, schema: Schema | None, bins: int) -> DataAnalysis:
    bins, table = _BINS.check(bins, "`bins` of analyze"), _intake.opened(table)
    schema = Schema.infer(table) if schema is None else schema
    schema = schema if isinstance(schema, Schema) else Schema(schema)
    names = frozenset(schema)
    frame, _ = _intake.as_lazy(table, schema, names, names)
    dtypes = frame.collect_schema()
    typed, _ = _intake.conformed(frame, schema, names, names, place="The table")
    found = _intake.matched([*schema], schema, [*dtypes], "The table")
    blanks = frame.select(_is_blank(found[x], dtypes[found[x]]).sum().alias(x) for x in schema)
    results = pl.collect_all([blanks, *(_facts(typed, x, schema[x]) for x in schema)])
    facts = {x: result.row(0, named=True) for x, result in zip(schema, results[1:], strict=True)}
    counts = pl.collect_all([_binned(typed, x, schema[x], facts[x], bins) for x in schema])
    columns = {
        name: _described(column, facts[name], results[0][name].item(), binned, bins)
        for (name, column), binned in zip(schema.items(), counts, strict=True)
    }
    rows = next(iter(facts.values()))["rows"]
    if schema.sequence is None:
        return DataAnalysis(rows, columns)
    lengths = typed.group_by(SEQUENCE).len().select("len").collect()
    return DataAnalysis(rows, columns, survey(lengths, None, bins).columns["len"])


def _is_blank(name: str, dtype: pl.DataType) -> pl.Expr:
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return named(name).cast(pl.String).fill_null("").str.strip_chars() == ""
    return named(name).is_null()


def _measure(x: pl.Expr, column: Column) -> pl.Expr:
    """The number that statistics describe."""
    measures = {
        "integer": x,
        "number": pl.when(x.is_finite()).then(x),
        "datetime": x.dt.epoch("ms"),
        "text": x.str.len_chars(),
        "vector": x.list.len(),
        "bytes": x.bin.size(),
    }
    return measures.get(column.type, pl.repeat(None, pl.len())).cast(pl.Float64)


def _facts(frame: pl.LazyFrame, name: str, column: Column) -> pl.LazyFrame:
    x = named(name)
    if column.type in types.TEXTS:
        x = pl.when(x.str.strip_chars() != "").then(x)
    value, number = Value(x, column), _measure(x, column)
    held = x if column.nan else value.present
    tally = x.drop_nulls().sort().rle()  # Unlike `value_counts`, in the same order at each use.
    ranked = tally.sort_by(tally.struct["len"], descending=True, maintain_order=True)
    is_label = column.type in (*types.TEXTS, "boolean")
    return frame.select(
        rows=pl.len(),
        read=x.count(),
        held=held.count(),
        valid=is_valid(value).expr.sum(),
        distinct=held.drop_nulls().n_unique(),
        commonest=ranked.head(_COMMONEST).implode() if is_label else None,
        **{key: getattr(number, key)() for key in ("min", "median", "max", "mean", "std")},
    )


def _bins(column: Column, facts: dict[str, Any], most: int) -> tuple[int, float]:
    """How many, and how wide. Whole numbers get bins of a whole width, so that none is favoured."""
    span = (facts["max"] or 0) - (facts["min"] or 0)
    if column.type in ("number", "datetime"):
        return (most, span / most) if span else (1, 1)
    width = span // most + 1
    return int(span // width) + 1, width


def _binned(
    frame: pl.LazyFrame, name: str, column: Column, facts: dict[str, Any], bins: int
) -> pl.LazyFrame:
    if facts["min"] is None:
        return pl.LazyFrame()
    x, (count, width) = named(name), _bins(column, facts, bins)
    x = pl.when(x.str.strip_chars() != "").then(x) if column.type == "text" else x
    at = (
        divide(_measure(x, column) - facts["min"], pl.lit(float(width)))
        .fill_nan(0)
        .clip(0, count - 1)
    )
    return frame.group_by(at.cast(pl.Int64).alias("bin")).len()


def _described(
    column: Column, facts: dict[str, Any], blank: int, binned: pl.DataFrame, bins: int
) -> ColumnAnalysis:
    def shown(number: float) -> Any:
        if column.type != "datetime":
            return number
        return pl.select(types.from_milliseconds(pl.lit(int(number), pl.Int64), column.zone)).item()

    keys = ("min", "median", "max", "mean", *(() if column.type == "datetime" else ("std",)))
    (count, width), counts, low = _bins(column, facts, bins), dict(binned.rows()), facts["min"]
    edges = [] if low is None else [shown(low + i * width) for i in range(count + 1)]
    return ColumnAnalysis(
        type=column.type,
        valid=facts["valid"],
        missing=blank + facts["read"] - facts["held"],
        unreadable=facts["rows"] - facts["read"] - blank,
        outside=facts["held"] - facts["valid"],
        distinct=facts["distinct"],
        statistics={key: shown(facts[key]) for key in keys if facts[key] is not None},
        histogram=tuple((edges[i], edge, counts.get(i, 0)) for i, edge in enumerate(edges[1:])),
        commonest={entry["value"]: entry["len"] for entry in facts["commonest"] or ()},
    )
