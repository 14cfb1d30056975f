"""The JSON for what stands around a network: the format version, and names for its data."""

from typing import Any

from samediff.errors import FormatError, UnsupportedError
from samediff.nn.architecture import Architecture
from samediff.nn.raw_data import check_class_names
from samediff.nn.snapshot import Snapshot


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
