"""A table of one or many parts, with one set of typed columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations

import polars as pl
from polars.io.plugins import register_io_source

from samediff.data._names import name_key
from samediff.data.tables.casts import lacks_unit
from samediff.data.tables.chunk import Chunk, Places, title
from samediff.data.tables.names import Finder, cells_of
from samediff.data.tables.part import Notes, Part, Wanted
from samediff.data.tables.spelling import Spelling, is_spelled, without
from samediff.data.tables.survey import Stated, Survey, Type, stated_type
from samediff.errors import ConfigError, DataError, choices


class Table:
    """A source that can be read any number of times. `open_table` makes one.

    Its names are known at once; its types are found when they are first needed.
    """

    def __init__(self, parts: Sequence[Part], stated: Stated, notes: Notes) -> None:
        first = parts[0]
        self.path = first.path
        """What a message calls the table: its first file."""
        self.notes = notes
        """What was assumed or left out, for the user to read."""
        self.has_header = first.header is not None
        self.names = list(first.dtypes)
        """The columns. Without a header, they are `column_1`, `column_2` and so on."""
        self._parts = parts
        if all(part.keyed for part in parts):
            self.names = list(dict.fromkeys(name for part in parts for name in part.dtypes))
            known = set(map(name_key, self.names))
            self.names += [name for name in stated.types if name_key(name) not in known]
        self._find = Finder(self.names if first.keyed else first.header or self.names, self.path)
        self.own_names = [self._match(part) for part in parts]
        """What each part calls each column."""
        types = {self.column(name): given for name, given in stated.types.items()}
        self._types = {name: stated_type(given)[0] for name, given in types.items()}
        self._stated = replace(stated, types=types)

    def find(self, name: str) -> str | None:
        """Return the column called `name`, give or take letter case and spacing, if one is."""
        return self._find(name)

    def column(self, name: str) -> str:
        """Return the column with this name, or with this number, counted from 1."""
        if not isinstance(name, str):
            raise ConfigError(f"Expected the name of a column, but got {name!r}. Pass text.")
        if (found := self.find(name)) is not None:
            return found
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return self.names[int(name) - 1]
        fix = f"It has no header, so give a number from 1 to {len(self.names)}."
        if self.has_header:
            fix = choices(name, self.names) if len(self.names) <= 30 else "Check its header."
        raise DataError(f"{self.path} has no column {name!r}. {fix}")

    def title(self, column: str) -> str:
        """Return what a message calls `column`."""
        return title(column, self.has_header)

    @property
    def is_text(self) -> bool:
        """Whether it is read from text, and not from a source that has types of its own."""
        return any(part.scan() is None for part in self._parts)

    def typed(self, types: Mapping[str, Type], lenient: Iterable[str] = ()) -> "Table":
        """Return the same table with these types, where no other than text was stated before."""
        before = self._stated.types
        kept = {name: before[name] for name in before if self._types[name] != pl.String}
        types = {**before, **{self.column(name): types[name] for name in types}, **kept}
        stated = replace(self._stated, types=types, lenient=frozenset(lenient))
        return Table(self._parts, stated, self.notes)

    def fractional(self) -> "Table":
        """Return the same table with whole numbers in text as floats, unless stated otherwise."""
        return Table(self._parts, replace(self._stated, integers=False), self.notes)

    @property
    def schema(self) -> pl.Schema:
        dtypes = {name: self.spellings[name].dtype for name in self.names}
        return pl.Schema(dtypes | dict.fromkeys(self._stated.lenient, pl.String()))

    @cached_property
    def spellings(self) -> dict[str, Spelling]:
        """How each column is written."""
        found = {}
        for name in self.names:
            own, given = self._own_dtype(name), self._stated.types.get(name)
            dtype, form = (own, None) if given is None else stated_type(given)
            needs_reading = is_spelled(own, form) and dtype not in (own, pl.String)
            if dtype is not None and not needs_reading:
                found[name] = Spelling(dtype)
        texts = {name: pl.String() for name in self.names if name not in found}
        doubt = any(part.point_may_group for part in self._parts)
        survey = Survey(list(texts), self._stated, point_may_group=doubt)
        return found | survey.run(lambda: (chunk.frame for chunk in self._cells(texts)))

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        """Yield every row in order, a few megabytes at a time, or name the first bad cell.

        Only `columns` are converted and checked.
        """
        spellings = {name: self.spellings[name] for name in columns or self.names}
        lenient = self._stated.lenient
        for chunk in self._cells({name: how.direct for name, how in spellings.items()}):
            converted = {
                name: (how.respell if name in lenient else how.convert)(cells_of(chunk.frame, name))
                for name, how in spellings.items()
            }
            if bad := {name: rows[0] for name, (_, rows) in converted.items() if len(rows)}:
                raise self._bad_cell(chunk, bad)
            frame = pl.DataFrame({name: values for name, (values, _) in converted.items()})
            yield replace(chunk, frame=frame, cells=chunk.frame)

    def lazy(self, *, file_column: str | None = None, places: Places | None = None) -> pl.LazyFrame:
        """Return the table for Polars to plan a query on. `file_column` gets each row's path."""
        if file_column in self.names:
            raise ConfigError(f"{self.path} has a column {file_column!r}. Choose another name.")
        schema = self.schema

        def with_path(frame: pl.LazyFrame, path: str) -> pl.LazyFrame:
            return frame.with_columns(pl.lit(path).alias(file_column)) if file_column else frame

        scans = [
            with_path(scan, part.path).with_columns(pl.selectors.float().fill_nan(None))
            for part in self._parts
            if (scan := part.scan()) is not None and scan.collect_schema() == schema
        ]
        if len(scans) == len(self._parts) and not self._stated.missing:
            return pl.concat(scans)

        def read(
            columns: list[str] | None, keep: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            own = columns and ([name for name in columns if name != file_column] or self.names[:1])
            start = 0
            for chunk in self.chunks(own):
                if places is not None:
                    places.add(start, chunk)
                    start += chunk.frame.height
                frame = chunk.frame if limit is None else chunk.frame.head(limit)
                if file_column:
                    frame = with_path(frame.lazy(), chunk.path).collect()
                frame = frame if keep is None else frame.filter(keep)
                yield frame if columns is None else frame[:, columns]
                if limit is not None and (limit := limit - chunk.frame.height) <= 0:
                    return

        extra = {file_column: pl.String()} if file_column else {}
        return register_io_source(read, schema={**schema, **extra})

    def _match(self, part: Part) -> dict[str, str]:
        """Return what `part` calls each column that it has."""
        own = list(part.dtypes)
        if part.keyed and self._parts[0].keyed:
            return {name: name for name in self.names}
        if own == self.names or (not part.header and len(own) == len(self.names)):
            return dict(zip(self.names, own, strict=True))
        fix = "Give all the files the same columns."
        if not part.header or not self.has_header:
            shape = [(len(own), part.header), (len(self.names), self.has_header)]
            has, first = (f"{n} columns and {'a' if top else 'no'} header" for n, top in shape)
            raise DataError(f"{part.path} has {has}, but {self.path} has {first}. {fix}")
        found = {self.find(name): name for name in own}
        if None in found:
            raise DataError(f"{part.path} has a column {found[None]!r}, unlike {self.path}. {fix}")
        for name in self.names:
            if name not in found:
                raise DataError(f"{part.path} has no column {name!r}, unlike {self.path}. {fix}")
        if len(own) > len(self.names):
            raise DataError(f"{part.path} has more columns than {self.path}. {fix}")
        return {name: found[name] for name in self.names}

    def _own_dtype(self, name: str) -> pl.DataType | None:
        """Return the type that holds the column of every part, or None if one has it as text."""
        pairs = zip(self._parts, self.own_names, strict=True)
        dtypes = {part.dtypes[own[name]] for part, own in pairs if own[name] in part.dtypes}
        if not dtypes or None in dtypes:
            return None
        if (dtype := _common_type([dtype for dtype in dtypes if dtype is not None])) is None:
            kinds = " and ".join(sorted(map(str, dtypes)))
            raise DataError(f"The files disagree on {self.title(name)}: it is {kinds}.")
        is_guess = dtype.is_integer() and self._parts[0].keyed
        return pl.Float64() if is_guess and not self._stated.integers else dtype

    def _cells(self, wanted: Wanted) -> Iterator[Chunk]:
        """Yield the `wanted` columns as the parts hold them, under the table's names."""
        missing, is_empty = tuple(self._stated.missing), True
        for part, own in zip(self._parts, self.own_names, strict=True):
            hints = {own[n]: pl.String() if missing else dtype for n, dtype in wanted.items()}
            for chunk in part.chunks(hints):
                nulls = pl.Series(dtype=pl.Null).clear(chunk.frame.height)
                columns = {
                    name: chunk.frame.get_column(own[name], default=nulls) for name in wanted
                }
                if missing:
                    columns = {n: without(cells.alias(""), missing) for n, cells in columns.items()}
                is_empty = False
                yield replace(chunk, frame=pl.DataFrame(columns), has_header=self.has_header)
        if is_empty and self._parts[0].scan() is None:
            raise DataError(f"{self.path} has a header, but no rows below it.")

    def _bad_cell(self, chunk: Chunk, bad: Mapping[str, int]) -> DataError:
        name = min(bad, key=bad.__getitem__)
        row = bad[name]
        cell = chunk.cell(row, name) or ""
        problem = self.spellings[name].problem(cell)
        typed = sum(dtype != pl.String for dtype in map(self.schema.get, chunk.frame.columns))
        if list(bad.values()).count(row) == typed > 1 and problem.startswith("is not"):
            problem = f"{problem.partition('.')[0]}. Remove the line if it holds units or names."
        return DataError(f"{chunk.place(row, name)}: {cell!r} {problem}")


def _common_type(dtypes: Sequence[pl.DataType]) -> pl.DataType | None:
    if len(dtypes) == 1:
        return dtypes[0]
    if any(lacks_unit(*pair) for pair in permutations(dtypes, 2)):
        return None
    empty = [pl.DataFrame(schema={"cells": dtype}) for dtype in dtypes]
    try:
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return None
