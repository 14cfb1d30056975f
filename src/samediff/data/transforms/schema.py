"""The names and types of a table's columns, and the values that are valid in each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Annotated, Any

from samediff.config import Accepts, Config, one_of
from samediff.config import number as a_number
from samediff.errors import ConfigError, choices

TYPES = ("integer", "number", "boolean", "text", "category", "datetime", "vector", "bytes")

_SETTINGS = {
    "categories": ("category",),
    "min": ("integer", "number", "datetime", "text"),
    "max": ("integer", "number", "datetime", "text"),
    "pattern": ("text",),
    "zone": ("datetime",),
    "nan": ("number",),
    "infinite": ("number",),
}
_LIMIT = Accepts("a finite number", a_number("", lambda _: True).test)
_NAMES = Accepts(
    "a list of texts, all different",
    lambda v: (
        isinstance(v, list | tuple) and all(isinstance(x, str) for x in v) and len({*v}) == len(v)
    ),
    tuple,
)


@dataclass(frozen=True, repr=False)
class Column(Config):
    """A column's type, and the limits that `is_valid` tests.

    `min` and `max` bound a number, a text's length, or a time in milliseconds since 1970.
    """

    type: Annotated[str, one_of("a column type", TYPES)]
    _: KW_ONLY
    categories: Annotated[Sequence[str], _NAMES] = ()
    min: Annotated[float, _LIMIT] | None = None
    max: Annotated[float, _LIMIT] | None = None
    pattern: str | None = None
    zone: str = "UTC"
    nan: bool = False
    infinite: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self._given():
            if self.type not in _SETTINGS[name]:
                raise ConfigError(
                    f"`{name}` of Column is for the type {' or '.join(_SETTINGS[name])}, "
                    f"but the type is {self.type}. Leave it out."
                )
        if self.type == "category" and not self.categories:
            raise ConfigError('A category column needs its categories. Give ["a", "b"] as a type.')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ConfigError(f"`min` of Column is {self.min}, above `max`, {self.max}. Swap them.")

    def _given(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self)[1:])
        return {field.name: value for field, value in values if value != field.default}

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self._given().items())
        return f"Column({self.type!r}{settings})"


ColumnLike = Column | str | Sequence[str]


def as_column(given: ColumnLike) -> Column:
    """A type's name stands for a column with no limits, and a list for its categories."""
    if isinstance(given, list | tuple):
        return Column("category", categories=given)
    return given if isinstance(given, Column) else Column(given)  # type: ignore[arg-type]


class Schema(Mapping[str, Column]):
    """A table's columns by name, in order.

    With `sequence`, each row is a step of a sequence. The table then has one more column, of that
    name, which tells the sequences apart.

    >>> Schema({"age": Column("integer", min=0), "size": ["S", "L"], "name": "text"})["size"]
    Column('category', categories=('S', 'L'))
    """

    def __init__(self, columns: Mapping[str, ColumnLike], *, sequence: str | None = None) -> None:
        if not isinstance(columns, Mapping) or not columns:
            raise ConfigError(
                f"A Schema needs at least one column, by name, but got {columns!r}. "
                'Pass a dictionary such as {"age": "integer"}.'
            )
        check_names([*columns] if sequence is None else [*columns, sequence])
        self._columns, self._sequence = {}, sequence
        for name, column in columns.items():
            try:
                self._columns[name] = as_column(column)
            except ConfigError as error:
                raise ConfigError(f"Column {name!r}: {error}") from None

    @classmethod
    def infer(cls, table: Any, *, sequence: str | None = None) -> "Schema":
        """The schema that a table's own types give. Only a Polars `Enum` becomes a category."""
        from samediff.data.transforms import _intake, _types

        types = _intake.own_types(table)
        columns = {name: _types.column_of(name, types[name]) for name in types if name != sequence}
        return cls(columns, sequence=sequence)

    @property
    def sequence(self) -> str | None:
        return self._sequence

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schema):
            return NotImplemented
        return ([*self.items()], self.sequence) == ([*other.items()], other.sequence)

    def __hash__(self) -> int:
        return hash((*self.items(), self.sequence))

    def __repr__(self) -> str:
        sequence = "" if self.sequence is None else f", sequence={self.sequence!r}"
        return f"Schema({self._columns}{sequence})"


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if not isinstance(name, str):
            raise ConfigError(f"A column's name must be text, but got {name!r}.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ConfigError(f"The name {twice[0]!r} would stand for two columns. Use each name once.")


def find(schema: Schema, name: str) -> Column:
    """`schema[name]`, with an error that offers the names."""
    if not isinstance(name, str) or name not in schema:
        raise ConfigError(f"There is no column {name!r}. {choices(name, schema)}")
    return schema[name]
