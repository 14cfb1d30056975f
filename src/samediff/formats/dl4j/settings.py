"""Codecs, which spell a setting of a layer in DL4J's JSON, in both directions.

A reader raises `UnsupportedError` with the bare name of what samediff lacks.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from samediff.errors import UnsupportedError

Json = dict[str, Any]

NN = "org.deeplearning4j.nn"
LINALG = "org.nd4j.linalg"


class Codec(NamedTuple):
    """Reads fields of ours from a Java object, and writes its fields from ours."""

    read: Callable[[Json], Json]
    write: Callable[[Json], Json]


def class_of(java: Json) -> str:
    """The simple name of a Java object's class."""
    return str(java["@class"]).rpartition(".")[2]


def require(java: Json, values: Mapping[str, Any], owner: str = "") -> None:
    """Refuse an object unless each of these fields is absent, empty or as given."""
    if odd := [key for key, value in values.items() if java.get(key) not in (None, [], value)]:
        shown = (key if isinstance(java[key], dict | list) else f"{key}={java[key]}" for key in odd)
        raise UnsupportedError(", ".join(shown) + (f" in {owner}" if owner else ""))


def fixed(**values: Any) -> Codec:
    """Java fields of which samediff has one value."""

    def read(java: Json) -> Json:
        require(java, values)
        return {}

    return Codec(read, lambda _: values)


def field(
    ours: str,
    theirs: str,
    read: Callable[[Any], Any] = lambda value: value,
    write: Callable[[Any], Any] = lambda value: value,
    *,
    absent: Any = ...,
) -> Codec:
    """One field for one field. `absent` is what DL4J assumes without it, if it may be missing."""
    return Codec(
        lambda java: {ours: read(java[theirs] if absent is ... else java.get(theirs, absent))},
        lambda fields: {theirs: write(fields[ours])},
    )


def enum(ours: str, theirs: str, names: Mapping[str, str]) -> Codec:
    """A Java enum, with our name for each constant that we have."""

    def read(constant: str) -> str:
        if constant not in names:
            raise UnsupportedError(f"{theirs}={constant}")
        return names[constant]

    return field(ours, theirs, read, {name: constant for constant, name in names.items()}.get)


def constant(**values: Any) -> Codec:
    """Java fields that DL4J needs, and that change nothing in a network that it has saved."""
    return Codec(lambda _: {}, lambda _: values)
