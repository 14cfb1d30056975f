"""The one pass over a table that decides how each of its columns is encoded."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from samediff.config import Accepts, one_of
from samediff.data.encoding.columns import Column, Ignored
from samediff.data.encoding.label import Label, LabelProfile
from samediff.data.encoding.names import column_named
from samediff.data.encoding.profile import Profile
from samediff.data.encoding.rows import Rows, kind_of, located, walk
from samediff.data.tables import Table, dates
from samediff.data.tables.names import cells_of
from samediff.data.tables.spelling import is_missing
from samediff.data.transforms import TransformProcess
from samediff.errors import ConfigError, DataError

KINDS = ("number", "category", "text", "date", "time", "ignore")
_ROWS_FOR_DATES = 1000
_KIND = one_of("a kind of column", KINDS)
_TASK = one_of("a task", ("classification", "regression"))
_BY_NAME = Accepts("a dictionary by column name", lambda v: isinstance(v, Mapping))
_NAME = Accepts(
    'the name of a column, or its number from 1 as text, such as "5"', lambda v: isinstance(v, str)
)


class Fitted(NamedTuple):
    header: tuple[str, ...]
    """The raw columns in order, with those that are not used."""
    columns: tuple[Column, ...]
    label: Label | None
    rows: int


def fit(
    table: Table,
    label: str | None,
    process: TransformProcess | None,
    kinds: Mapping[str, str] | None,
    task: str | None,
    remark: Callable[[str], None],
) -> Fitted:
    """Read `table`. The other arguments are those of `TableEncoder.fit`."""
    if task is not None and label is None:
        raise ConfigError("`task` says what the label is, but there is no `label`. Name one.")
    header, dtypes = _schema(table, process)

    def own(name: Any) -> str:
        _NAME.check(name, "`label`, and each key of `kinds`,")
        return column_named(name, [*dtypes], "The process") if process else table.column(name)

    given = _BY_NAME.check({} if kinds is None else kinds, "`kinds`")
    stated = {own(name): _KIND.check(given[name], f"The kind of {name!r}") for name in given}
    target = None
    if label is not None:
        classify = None if task is None else _TASK.check(task, "`task`") == "classification"
        target = LabelProfile(name := own(label), dtypes.pop(name), classify)
        if name in stated:
            raise ConfigError(f"{name!r} is the label, so it has no kind. Give a task instead.")
    plans = {name: _plan(name, dtype, stated.get(name)) for name, dtype in dtypes.items()}
    profiles = [plan for plan in plans.values() if isinstance(plan, Profile)]
    if not profiles:
        raise DataError(
            f"{table.path} needs features beside the label, but has none. "
            "Separate the columns with commas, semicolons or tabs."
        )

    def read(wanted: Mapping[str, str]) -> Iterator[Rows]:
        needed = [*wanted] if process is None else process.inputs_for([*wanted])
        return walk(table, located(table, needed, [header]), wanted, process)

    count, wanted = 0, {profile.name: profile.kind for profile in profiles}
    wanted |= {target.name: target.kind} if target else {}
    for rows in read(wanted):
        count += rows.frame.height
        for profile in profiles:
            profile.add(rows.cells(profile.name))
        if target:
            target.add(rows)
    if not count:
        raise DataError(f"{table.path} has no rows{' that the process keeps' * bool(process)}.")
    if target and target.has_long_classes():
        return fit(table, label, process, kinds, "classification", remark)
    if process is None and (spoiled := {x.name: "number" for x in profiles if x.is_spoiled()}):
        for _ in read(spoiled):  # The reader names the first cell that is no number.
            pass

    def place(text: str) -> str:
        assert target is not None
        found = (rows.first(target.name, text) for rows in read({target.name: "category"}))
        return next(filter(None, found), table.path)

    columns = tuple(x.column() if isinstance(x, Profile) else x for x in plans.values())
    if not any(column.features for column in columns):
        why = "; ".join(f"{column.name!r} is {column.description}" for column in columns[:12])
        raise DataError(f"{table.path} gives no features: {why}. State the kind of a column.")
    learned = target.label(table.path, place, remark) if target else None
    return Fitted(header, columns, learned, count)


def check_process(process: Any) -> TransformProcess:
    """Return `process`, if a model can apply it to any one row."""
    if not isinstance(process, TransformProcess):
        raise ConfigError(f"`process` must be a TransformProcess, but got {process!r:.80}.")
    if not process.row_by_row:
        raise ConfigError(
            f"A model predicts each row by itself, but {process!r} sorts, groups, joins or "
            "compares rows. Apply those steps first, and fit the encoder on their result."
        )
    return process


def _schema(
    table: Table, process: TransformProcess | None
) -> tuple[tuple[str, ...], dict[str, pl.DataType]]:
    """The raw columns, and the types of those that will be encoded."""
    if process is None:
        return tuple(table.names), dict(table.schema) | _dates_in_text(table)
    header = tuple(check_process(process).input_schema)
    result = process.apply(pl.DataFrame(schema=dict.fromkeys(header, pl.Null)))
    return header, dict(result.collect_schema())


def _dates_in_text(table: Table) -> dict[str, pl.DataType]:
    """The columns of a frame that hold dates or times as text, as pandas reads them from CSV."""
    texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
    if table.is_text or not texts or (top := next(table.chunks(texts), None)) is None:
        return {}
    found = dict[str, pl.DataType]()
    for name in texts:
        column = cells_of(top.frame, name).head(_ROWS_FOR_DATES)
        cells = column.filter(~is_missing(column)).str.strip_chars()
        for pattern, dtype in ((dates.DATE, pl.Datetime()), (dates.TIME, pl.Time())):
            if len(cells) and cells.str.contains(pattern).all():
                found[name] = dtype
    return found


def _plan(name: str, dtype: pl.DataType, stated: str | None) -> Profile | Ignored:
    if stated == "ignore":
        return Ignored(name, "as was asked")
    if (kind := stated or kind_of(dtype)) is None:
        return Ignored(name, f"since it is of type {dtype}")
    return Profile(name, kind, settled=stated is not None or dtype in (pl.Enum, pl.Categorical))
