"""The exceptions. Each message names the place, what was expected, what came and the fix."""

import difflib
from collections.abc import Iterable


class SameDiffError(Exception):
    """The base of every error that samediff raises."""


class ShapeError(SameDiffError):
    """An array, or one layer's output, does not have the shape that its receiver needs."""


class ConfigError(SameDiffError):
    """A setting is unknown, out of range or at odds with another."""


class ArgumentError(ConfigError, TypeError):
    """A call has the wrong arguments, for which Python itself raises `TypeError`."""


class DataError(SameDiffError):
    """Features, labels or masks hold values that cannot be used."""


class FormatError(SameDiffError):
    """A model file is damaged, or is not a model file."""


class UnsupportedError(SameDiffError):
    """A sound file or model needs something that samediff lacks; the message lists all of it."""


class NumericalError(SameDiffError):
    """Training met a NaN or an infinity."""


class FileError(SameDiffError, OSError):
    """The system refused to read or write a path."""


def choices(given: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the names in `known`, the nearest to `given` first.

    >>> choices("rleu", ["relu", "tanh"])
    "Did you mean 'relu'? The choices are: relu, tanh."
    """
    names = list(known)
    nearest = difflib.get_close_matches(str(given).lower(), names, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}The choices are: {', '.join(names)}."
