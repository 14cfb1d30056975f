"""Settings as data: frozen dataclasses that check their own fields and convert to and from JSON."""

import dataclasses
import functools
import inspect
import math
from abc import ABCMeta
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from samediff.errors import ArgumentError, ConfigError, UnsupportedError, choices

_TYPE = "@type"
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}

_C = TypeVar("_C", bound=type)


@dataclass(frozen=True, eq=False)
class Accepts:
    """What a setting may hold. It goes in a field's type: `Annotated[int, Accepts(...)]`."""

    expected: str
    test: Callable[[Any], bool]
    tidy: Callable[[Any], Any] = lambda value: value
    names: Collection[str] = ()

    def check(self, value: Any, place: str) -> Any:
        """Return `value` in its standard form, or raise an error that names `place`."""
        if not self.test(value):
            hint = f" {choices(value, self.names)}" if self.names else ""
            raise ConfigError(f"{place} must be {self.expected}, but got {value!r}.{hint}")
        return self.tidy(value)


def is_whole(value: object, least: int) -> bool:
    """Whether `value` is an integer, and no `bool`, of at least `least`."""
    return not isinstance(value, bool) and isinstance(value, Integral) and int(value) >= least


def whole(least: int) -> Accepts:
    """Accept the integers from `least` up."""
    return Accepts(f"a whole number of at least {least}", lambda v: is_whole(v, least), int)


def number(expected: str, test: Callable[[float], bool]) -> Accepts:
    """Accept the finite numbers that pass `test`."""

    def passes(v: Any) -> bool:
        is_number = not isinstance(v, bool) and isinstance(v, Real)
        return is_number and _is_finite(v) and test(float(v))

    return Accepts(f"a number {expected}", passes, float)


def _is_finite(value: Any) -> bool:
    return value.bit_length() < 1024 if isinstance(value, int) else math.isfinite(value)


def one_of(what: str, names: Collection[str]) -> Accepts:
    """Accept the lower-case `names`, typed in any letter case."""
    return Accepts(what, lambda v: isinstance(v, str) and v.lower() in names, str.lower, names)


def or_off(accepts: Accepts) -> Accepts:
    """Also accept False, by which a layer declines a setting of its network."""
    return Accepts(
        f"{accepts.expected}, or False for none", lambda v: v is False or accepts.test(v)
    )


FLAG = Accepts("True or False", lambda v: isinstance(v, bool))
Count = Annotated[int, whole(1)]
Finite = Annotated[float, number("that is finite", lambda _: True)]
Positive = Annotated[float, number("above 0", lambda v: v > 0)]
NonNegative = Annotated[float, number("of at least 0", lambda v: v >= 0)]
Fraction = Annotated[float, number("from 0 up to, but not including, 1", lambda v: 0 <= v < 1)]


class _Checked(ABCMeta):
    """Explains wrong arguments, which Python would report as a bare `TypeError`."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        _check_arguments(cls, len(args), tuple(kwargs))
        return super().__call__(*args, **kwargs)

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.signature(functools.partial(cls.__init__, None))  # type: ignore[misc]


@dataclass(frozen=True, repr=False)
class Config(metaclass=_Checked):
    """The base of every setting that a model file holds. Its fields are its JSON."""

    def __post_init__(self) -> None:
        for field, accepts, optional in _checks(type(self)):
            value = getattr(self, field)
            if value is not None or not optional:
                self._set(field, accepts.check(value, f"`{field}` of {type(self).__name__}"))

    def _set(self, field: str, value: object) -> None:
        """Settle a field during construction."""
        object.__setattr__(self, field, value)


@functools.cache
def _check_arguments(cls: type, positional: int, keywords: tuple[str, ...]) -> None:
    signature = inspect.signature(cls)
    try:
        signature.bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError as error:
        names = list(signature.parameters)
        unknown = next((name for name in keywords if name not in names), "")
        raise ArgumentError(
            f"{cls.__name__} cannot be made this way ({error}). Give each setting by its name. "
            + choices(unknown, sorted(names))
        ) from None


@functools.cache
def _checks(cls: type[Config]) -> list[tuple[str, Accepts, bool]]:
    """Read off the fields' types what each accepts, and whether it may be None."""
    try:
        hints = get_type_hints(cls, include_extras=True)
    except NameError:  # A user's class may name types that only a type checker imports.
        hints = {field.name: field.type for field in dataclasses.fields(cls)}
    checks = []
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        kinds = [option for option in options if option is not NoneType]
        if len(kinds) == 1 and (accepts := _accepts(kinds[0])):
            checks.append((field.name, accepts, NoneType in options))
    return checks


def _accepts(hint: Any) -> Accepts | None:
    if get_origin(hint) is Annotated:
        return next((extra for extra in hint.__metadata__ if isinstance(extra, Accepts)), None)
    if hint is bool:
        return FLAG
    if hint is str:
        return Accepts("text", lambda v: isinstance(v, str))
    return None


def registry(family: str) -> Callable[[str], Callable[[_C], _C]]:
    """Make the decorator by which the classes of `family` get the names that files know them by."""

    def named(name: str) -> Callable[[_C], _C]:
        tag = f"{family}.{name}"

        def register(cls: _C) -> _C:
            # Running a definition again, as notebooks do, replaces it.
            holder = _CLASSES.get(tag, cls)
            if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
                raise ConfigError(
                    f"The {family} name {name!r} belongs to {holder.__qualname__}. "
                    f"Give {cls.__qualname__} another."
                )
            _CLASSES[tag], _TAGS[cls] = cls, tag
            return cls

        return register

    return named


def to_json(value: Any) -> Any:
    """Turn settings into what `json.dumps` takes. Defaults are written too, so they may change."""
    if isinstance(value, Config):
        if type(value) not in _TAGS:
            raise UnsupportedError(
                f"{type(value).__name__} has no name to be saved under. "
                'For a layer, put @nn.layer("some_name") above its class.'
            )
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {_TYPE: _TAGS[type(value)], **to_json(fields)}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise UnsupportedError(
        f"A setting of type {type(value).__name__} cannot be saved. "
        "Keep numbers, text and tuples of them in a layer's fields, and arrays in its parameters."
    )


def from_json(data: Any) -> Any:
    """Undo `to_json`. Classes come from the registry alone: nothing is imported by name."""
    if missing := sorted(set(_unknown(data))):
        raise UnsupportedError(
            f"it needs {', '.join(missing)}. Import the module that defines a custom layer "
            "before loading, or upgrade samediff."
        )
    return _build(data)


def can_build(data: Any) -> bool:
    """Whether `from_json` knows every class and field in `data`."""
    return not _unknown(data)


def _unknown(data: Any) -> list[str]:
    if isinstance(data, list):
        return [name for item in data for name in _unknown(item)]
    if not isinstance(data, dict):
        return []
    found = _unknown(list(data.values()))
    if (tag := data.get(_TYPE)) is None:
        return found
    if tag not in _CLASSES:
        return [*found, repr(tag)]
    known = {_TYPE, *(field.name for field in dataclasses.fields(_CLASSES[tag]))}
    return found + [f"the setting {key!r} of {tag!r}" for key in data if key not in known]


def _build(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(_build(item) for item in data)
    if not isinstance(data, dict):
        return data
    fields = {key: _build(item) for key, item in data.items() if key != _TYPE}
    return _CLASSES[data[_TYPE]](**fields) if _TYPE in data else fields
