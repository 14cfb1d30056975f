"""The JSON for what stands around a network: names for its data, and its normalizer."""

from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.data import Standardizer
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.nn.architecture import Architecture
from samediff.nn.raw_data import check_class_names
from samediff.nn.snapshot import Snapshot

_STATISTICS = ("mean", "std", "label_mean", "label_std")


def check_version(data: dict[str, Any], newest: int) -> None:
    """Refuse what a later release wrote."""
    version = data["version"]
    if type(version) is not int or version < 1:
        raise FormatError(f"expected a version from 1 up, but it has {version!r}")
    if version > newest:
        raise UnsupportedError(
            f"it has format version {version}, and this release reads up to {newest}. "
            "Upgrade samediff."
        )


def names_to_json(snapshot: Snapshot) -> dict[str, Any]:
    """The names of the classes and columns."""
    features, label = snapshot.feature_names, snapshot.label_name
    return {
        "class_names": snapshot.class_names,
        "feature_names": None if features is None else [str(name) for name in features],
        "label_name": None if label is None else str(label),
    }


def names_from_json(data: dict[str, Any], architecture: Architecture) -> dict[str, Any]:
    """Undo `names_to_json`, as keyword arguments of `Snapshot`."""
    classes, features, label = data["class_names"], data["feature_names"], data["label_name"]
    return {
        "class_names": None if classes is None else check_class_names(architecture, classes),
        "feature_names": None if features is None else [str(name) for name in features],
        "label_name": None if label is None else str(label),
    }


def statistics(normalizer: object) -> list[Array]:
    """The mean and deviation of the features, then those of the labels if it scales them."""
    if not isinstance(normalizer, Standardizer) or normalizer.mean is None:
        raise ConfigError(
            f"Only a fitted Standardizer can be saved as `normalizer`, but got {normalizer!r}. "
            "Fit it, or set `normalizer` to None."
        )
    return [getattr(normalizer, name) for name in _STATISTICS[: 4 if normalizer.labels else 2]]


def standardizer(arrays: list[Any], *, channels_last: bool = False) -> Standardizer:
    """Undo `statistics`."""
    rows = [np.array(values, np.float64).reshape(-1) for values in arrays]
    if len(rows) not in (2, 4) or [*map(len, rows[::2])] != [*map(len, rows[1::2])]:
        raise FormatError("the normalizer does not have a deviation for each mean")
    result = Standardizer(labels=len(rows) == 4, channels_last=channels_last)
    vars(result).update(zip(_STATISTICS, rows, strict=False))
    return result


def normalizer_to_json(normalizer: Standardizer | None) -> dict[str, Any] | None:
    """A normalizer, with every digit of its statistics."""
    if normalizer is None:
        return None
    rows = zip(_STATISTICS, statistics(normalizer), strict=False)
    lists = {name: np.asarray(row).tolist() for name, row in rows}
    return {"kind": "standardize", "channels_last": normalizer.channels_last, **lists}


def normalizer_from_json(data: dict[str, Any] | None) -> Standardizer | None:
    """Undo `normalizer_to_json`."""
    if data is None:
        return None
    if data["kind"] != "standardize":
        raise UnsupportedError(f"it needs the normalizer {data['kind']!r}. Upgrade samediff.")
    rows = [data[name] for name in _STATISTICS if name in data]
    return standardizer(rows, channels_last=bool(data["channels_last"]))
