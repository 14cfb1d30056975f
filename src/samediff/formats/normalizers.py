"""Normalizers in our own JSON, and what both model formats check of them."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from samediff import data
from samediff.data.multi import Alike, PerArray
from samediff.data.scalers import Fitted
from samediff.errors import ConfigError, FormatError, UnsupportedError

_KINDS: dict[str, type[Any]] = {
    "standardize": data.Standardizer,
    "min_max": data.MinMaxScaler,
    "image": data.ImageScaler,
    "multi_standardize": data.MultiStandardizer,
    "multi_min_max": data.MultiMinMaxScaler,
    "hybrid": data.HybridNormalizer,
}
_SIDES = ("inputs", "outputs")


def check_fitted(normalizer: object) -> None:
    """Refuse what a file cannot hold."""
    parts = normalizer._parts() if isinstance(normalizer, PerArray) else [normalizer]
    rows = (
        row for part in parts if isinstance(part, Fitted) for row in part._statistics().values()
    )
    is_empty = isinstance(normalizer, Alike) and not normalizer.inputs
    if not isinstance(normalizer, (*_KINDS.values(),)) or is_empty or any(x is None for x in rows):
        raise ConfigError(
            f"Only a fitted normalizer of samediff.data can be saved, but got {normalizer!r}. "
            "Fit it, or set `normalizer` to None."
        )


def with_statistics(scaler: Fitted, arrays: Iterable[Any]) -> Fitted:
    """A copy of `scaler` with stored statistics: two for the features, then two for any labels."""
    rows = [np.array(values, np.float64).reshape(-1) for values in arrays]
    if [*map(len, rows[::2])] != [*map(len, rows[1::2])]:
        raise FormatError("the normalizer does not have both statistics for each feature")
    result = copy.copy(scaler)
    vars(result).update(zip(scaler._statistics(), rows, strict=True))
    return result


def to_json(normalizer: data.Normalizer | None) -> dict[str, Any] | None:
    """A normalizer, with every digit of its statistics."""
    if normalizer is None:
        return None
    check_fitted(normalizer)
    kind, cls = next(item for item in _KINDS.items() if isinstance(normalizer, item[1]))
    stored = {"kind": kind} | {name: getattr(normalizer, name) for name in _settings(cls)}
    if isinstance(normalizer, Fitted):
        del stored["labels"]  # The statistics show it.
        stored |= {name: np.asarray(row).tolist() for name, row in normalizer._statistics().items()}
    if isinstance(normalizer, PerArray):
        stored |= {side: [*map(to_json, getattr(normalizer, side))] for side in _SIDES}
    return stored


def from_json(stored: dict[str, Any] | None) -> Any:
    """Undo `to_json`."""
    if stored is None:
        return None
    if (cls := _KINDS.get(stored["kind"])) is None:
        raise UnsupportedError(f"it needs the normalizer {stored['kind']!r}. Upgrade samediff.")
    if issubclass(cls, Fitted):
        stored = stored | {"labels": f"label_{cls._names[0]}" in stored}
    result = cls(**{name: stored[name] for name in _settings(cls)})
    if isinstance(result, Fitted):
        return with_statistics(result, (stored[name] for name in result._statistics()))
    if isinstance(result, PerArray):
        parts = data.HybridNormalizer(**{side: [*map(from_json, stored[side])] for side in _SIDES})
        result.inputs, result.outputs = parts.inputs, parts.outputs
    return result


def _settings(cls: type[Any]) -> list[str]:
    return [f.name for f in dataclasses.fields(cls) if f.init and f.name not in _SIDES]
