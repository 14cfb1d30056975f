"""Records that name their own fields: JSON Lines, JSON, XML, YAML, and lines that fit a pattern."""

import io
import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from samediff.data.tables.cells import stripped
from samediff.data.tables.chunk import Chunk
from samediff.data.tables.frames import is_too_long
from samediff.data.tables.names import cells_of
from samediff.data.tables.part import Options, Part, Wanted, first_line
from samediff.data.tables.text import File
from samediff.errors import ConfigError, DataError, UnsupportedError

LARGEST_DOCUMENT = 1 << 28
DEEPEST = 32
_NO_ITEMS = pl.List(pl.Null)


class _Keyed(Part):
    """Its first chunk shows its columns."""

    keyed = True

    def __init__(self, file: File, options: Options) -> None:
        self.path, self._file, self._options = file.path, file, options
        chunks = self._read()
        schema = dict(first.frame.schema) if (first := next(chunks, None)) else {}
        # Lists that are all empty so far do not show what they hold.
        while _NO_ITEMS in schema.values() and (later := next(chunks, None)):
            for name, dtype in later.frame.schema.items():
                if schema.get(name) == _NO_ITEMS and dtype == pl.List:
                    schema[name] = dtype
        self.dtypes = {k: None if v in (pl.String, pl.Null) else v for k, v in schema.items()}
        self.header = list(self.dtypes)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        for chunk in self._read():
            for name in chunk.frame.columns:
                if name not in self.dtypes and name not in wanted:
                    for row in cells_of(chunk.frame, name).is_not_null().arg_true()[:1]:
                        raise DataError(
                            f"{chunk.place(row)}: no record near the top has the key {name!r}. "
                            "State its type, or add it to the first record."
                        )
            yield chunk

    @abstractmethod
    def _read(self) -> Iterator[Chunk]:
        """Yield every record, with whatever keys its chunk has."""

    def _lines(self) -> Iterator[tuple[pl.Series, Any]]:
        """Yield the lines that hold anything, and their numbers."""
        for line, text in self._file.texts():
            lines = pl.Series([text]).str.split("\n")[0]
            numbers = np.arange(line, line + len(lines))
            kept = (lines.str.strip_chars() != "").to_numpy() & (
                numbers > (self._options.skip or 0)
            )
            if kept.any():
                yield lines.filter(kept), numbers[kept]


class JsonLines(_Keyed):
    def _read(self) -> Iterator[Chunk]:
        for lines, numbers in self._lines():
            # Polars' parser recurses, so deep nesting would end the process.
            for row in (lines.str.count_matches(r"[\[{]") > DEEPEST).arg_true():
                self._check(lines[row], numbers[row])
            try:
                content = io.BytesIO(lines.str.join("\n")[0].encode())
                frame = pl.read_ndjson(content, infer_schema_length=None)
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                frame = pl.DataFrame()
            if frame.height != len(lines):
                pairs = zip(lines, numbers, strict=True)
                frame = _frame([self._check(*pair) for pair in pairs], self.path)
            yield Chunk(_unnested(frame, self.path), self.path, numbers)

    def _check(self, line: str, number: int) -> dict[str, Any]:
        place = f"{self.path}, line {number}"
        try:
            return _flat(json.loads(line), place)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "it is nested too deeply")
            raise DataError(f"{place} is not JSON: {reason}. Correct the line.") from error


class Matches(_Keyed):
    """DataVec's RegexLineRecordReader: the groups of a pattern are the columns."""

    def _read(self) -> Iterator[Chunk]:
        pattern = f"^(?:{self._options.pattern})$"
        for lines, numbers in self._lines():
            try:
                fits, groups = lines.str.contains(pattern), lines.str.extract_groups(pattern)
            except pl.exceptions.PolarsError as error:
                raise ConfigError(f"The pattern is no regular expression: {error}") from error
            if not groups.struct.fields:
                raise ConfigError("The pattern has no groups. Write each column as (?P<name>...).")
            for row in (~fits).arg_true()[:1]:
                raise DataError(
                    f"{self.path}, line {numbers[row]}: {lines[row][:60]!r} does not fit the "
                    "pattern. Correct one of them, or skip the line if it is at the top."
                )
            yield Chunk(stripped(groups.struct.unnest()), self.path, numbers)


class Document(_Keyed):
    """A file that is one record, or a list of them. It is read whole."""

    def __init__(self, file: File, options: Options, kind: str) -> None:
        self._kind = kind
        super().__init__(file, options)

    def _read(self) -> Iterator[Chunk]:
        texts, size = [], 0
        for _, text in self._file.texts():
            texts.append(text)
            if (size := size + len(text)) > LARGEST_DOCUMENT:
                raise DataError(
                    f"{self.path} is one document of over {LARGEST_DOCUMENT >> 20} MB. "
                    "Save it as JSON Lines, CSV or Parquet."
                )
        try:
            content = _PARSERS[self._kind]("".join(texts))
        except (ValueError, ElementTree.ParseError, RecursionError) as error:
            reason = " ".join(str(error).split())[:200]
            raise DataError(f"{self.path} is not {self._kind.upper()}: {reason}.") from error
        records = content if isinstance(content, list) else [content]
        rows = [_flat(row, f"{self.path}, record {n}") for n, row in enumerate(records, 1)]
        if rows:
            yield Chunk(_frame(rows, self.path), self.path, np.arange(len(rows)) + 1, "record")


def _flat(record: Any, place: str, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """Turn `{"c": {"x": 1}}` into `{"c.x": 1}`."""
    if not isinstance(record, dict):
        raise DataError(f"{place}: expected keys with values, but got {str(record)[:60]!r}.")
    row: dict[str, Any] = {}
    for key, value in record.items():
        if depth >= DEEPEST or isinstance(value, list):
            _refuse_depth(value, place, depth)
        if isinstance(value, dict):
            inner = _flat(value, place, f"{prefix}{key}.", depth + 1)
            if not row.keys().isdisjoint(inner):
                raise _twice(min(row.keys() & inner), place)
            row |= inner
        elif (name := f"{prefix}{key}") in row:
            raise _twice(name, place)
        else:
            row[name] = str(value) if is_too_long(value) else value
    return row


def _twice(name: str, place: str) -> DataError:
    return DataError(f"{place}: {name!r} is both a key and a nested key. Rename one of them.")


def _refuse_depth(value: Any, place: str, depth: int) -> None:
    if depth >= DEEPEST:
        raise DataError(f"{place} is nested over {DEEPEST} deep. Flatten it.")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _refuse_depth(inner, place, depth + 1)


def _frame(rows: list[dict[str, Any]], path: str) -> pl.DataFrame:
    try:
        return pl.from_dicts(rows, infer_schema_length=None, strict=False)
    except (pl.exceptions.PolarsError, TypeError, OverflowError, UnicodeError) as error:
        raise DataError(f"The records of {path} make no table: {first_line(error)}.") from error


def _unnested(frame: pl.DataFrame, path: str) -> pl.DataFrame:
    def leaves(column: pl.Series) -> Iterator[pl.Series]:
        if column.dtype != pl.Struct:
            yield column
            return
        for inner in column.alias("").struct.unnest():
            yield from leaves(inner.alias(f"{column.name}.{inner.name}"))

    columns: dict[str, pl.Series] = {}
    for leaf in (leaf for column in frame for leaf in leaves(column)):
        if columns.setdefault(leaf.name, leaf) is not leaf:
            raise _twice(leaf.name, path)
    return pl.DataFrame([*columns.values()])


def _xml(text: str) -> Any:
    """The root is a record, unless all of its children are records with one tag."""

    def content(element: ElementTree.Element) -> Any:
        own = (element.text or "").strip() or None
        if not len(element) and not element.attrib:
            return own
        fields = element.attrib | {child.tag: content(child) for child in element}
        if len(fields) < len(element) + len(element.attrib):
            raise ValueError(f"<{element.tag}> has a field twice, so it is no record")
        return fields | ({"text": own} if own else {})

    root = ElementTree.fromstring(text.lstrip())
    is_list = len({child.tag for child in root}) == 1 and (len(root[0]) or root[0].attrib)
    return [content(child) for child in root] if is_list else content(root)


def _yaml(text: str) -> Any:
    try:
        yaml = import_module("yaml")
    except ImportError as error:
        raise UnsupportedError(
            "Reading YAML needs PyYAML: pip install 'samediff[yaml]'."
        ) from error
    try:
        for depth in _depths(yaml.parse(text), yaml):
            if depth > DEEPEST:
                raise ValueError(f"it is nested over {DEEPEST} deep")
        # The base loader leaves all values as text, so that `no` and `007` stay what they are.
        documents = list(yaml.load_all(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
    return documents[0] if len(documents) == 1 else documents


def _depths(events: Iterator[Any], yaml: Any) -> Iterator[int]:
    depth = 0
    for event in events:
        if isinstance(event, yaml.AliasEvent):  # A few of them can stand for billions of values.
            raise ValueError(f"the alias *{event.anchor} must be written out")
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        yield depth


_PARSERS: dict[str, Callable[[str], Any]] = {"json": json.loads, "xml": _xml, "yaml": _yaml}
