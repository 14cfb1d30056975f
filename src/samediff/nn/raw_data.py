"""What a network knows of raw data: its columns, its normalizer and its classes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from samediff.data import Standardizer
from samediff.errors import ConfigError, DataError
from samediff.nn.architecture import Architecture
from samediff.nn.inputs import InputType, VectorInput, channels, flat_size, is_channels_last
from samediff.nn.prediction import classes

ClassNames = Sequence[str] | Sequence[int]


def check_class_names(architecture: Architecture, names: Any) -> list[Any]:
    """Return `names` as a list of integers or else of text, if they suit the one output."""
    node, *others = (architecture.nodes[name] for name in architecture.outputs)
    listed = list(names)
    whole = all(isinstance(name, Integral) and not isinstance(name, bool) for name in listed)
    listed = [*map(int if whole else str, listed)]
    if others or classes(node) is None:
        raise ConfigError(
            "`class_names` needs a network with one output, which classifies. Leave them at None."
        )
    if isinstance(names, str) or not len(set(listed)) == len(listed) == classes(node):
        raise ConfigError(
            f"{node.title} has {classes(node)} classes, but `class_names` got {names!r}. "
            "Give each class a name of its own, in the order of the outputs."
        )
    return listed


def check_feature_names(architecture: Architecture, names: Any) -> list[str]:
    texts, size = (
        [str(name) for name in names],
        flat_size(_one_input(architecture, "feature_names")),
    )
    if isinstance(names, str) or len(set(texts)) != len(texts) or size not in (None, len(texts)):
        raise ConfigError(
            f"The network takes {size} features, but `feature_names` got {names!r}. "
            "Give each column a name of its own, in the order of the input."
        )
    return texts


def check_normalizer(architecture: Architecture, normalizer: Any) -> Standardizer:
    if not isinstance(normalizer, Standardizer):
        raise ConfigError(
            f"`normalizer` must be a samediff.data.Standardizer, but got {normalizer!r}. "
            "Write Standardizer().fit(features)."
        )
    kind = _one_input(architecture, "normalizer")
    if takes_rows(normalizer, kind):
        return normalizer
    if not isinstance(kind, VectorInput) and normalizer.channels_last != is_channels_last(kind):
        raise ConfigError(
            f"The network takes {kind}, but the normalizer has the other layout. "
            f"Make it with Standardizer(channels_last={is_channels_last(kind)})."
        )
    if normalizer.mean is not None and channels(kind) not in (None, len(normalizer.mean)):
        raise ConfigError(
            f"The network takes {kind}, but the normalizer was fitted on {len(normalizer.mean)} "
            "features. Fit it on the network's training data."
        )
    return normalizer


def takes_rows(normalizer: Standardizer | None, kind: InputType) -> bool:
    """Whether the normalizer was fitted on images that were flattened to rows."""
    fitted = normalizer is not None and normalizer.mean is not None and len(normalizer.mean)
    return bool(fitted) and fitted == flat_size(kind) != channels(kind)


def select_columns(table: Any, names: Sequence[str] | None) -> Any:
    """Put the columns of a pandas or Polars frame in the order that the model was trained on."""
    if names is None or not hasattr(table, "columns"):
        return table
    columns = {str(column): column for column in table.columns}
    if missing := [name for name in names if name not in columns]:
        raise DataError(
            f"The model needs the columns {missing}, but the table has {list(columns)}. "
            "Add or rename them."
        )
    return table[[columns[name] for name in names]]


def _one_input(architecture: Architecture, setting: str) -> InputType:
    first, *others = architecture.inputs.values()
    if others:
        raise ConfigError(f"`{setting}` needs a network with one input. Leave it at None.")
    return first
