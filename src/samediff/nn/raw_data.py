"""What a network knows of raw data: its columns, preprocessing, normalizer and its classes."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from samediff.arrays import Array
from samediff.data import DataSet, Normalizer
from samediff.data.encoding.names import matched
from samediff.data.multi import PerArray
from samediff.data.preprocessing import Encoder, Preprocessing
from samediff.data.scalers import Fitted
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import ConfigError, ShapeError
from samediff.nn.architecture import Architecture
from samediff.nn.inputs import (
    InputType,
    SequenceInput,
    VectorInput,
    channels,
    flat_size,
    is_channels_last,
)
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.wrappers import unwrapped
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


def check_preprocessing(architecture: Architecture, preprocessing: Any) -> Preprocessing:
    """Return `preprocessing`, if it gives what the network's one input takes."""
    if not isinstance(preprocessing, Preprocessing):
        raise ConfigError(
            "`preprocessing` must be a samediff.data.TableEncoder, an ImageLoader or a tokenizer, "
            f"but got {preprocessing!r}. For a process, write TableEncoder.fit(table, process=...)."
        )
    if isinstance(preprocessing, Tokenizer):
        return _check_tokenizer(architecture, preprocessing)
    kind, shape = _one_input(architecture, "preprocessing"), preprocessing.shape
    sizes_fit = len(shape) == len(kind.shape) and all(
        wanted in (None, size) for wanted, size in zip(kind.shape, shape, strict=True)
    )
    as_rows = 1 in (len(shape), len(kind.shape))
    if not sizes_fit and not (as_rows and flat_size(kind) == math.prod(shape)):
        raise ConfigError(
            f"The network takes {kind}, but this {type(preprocessing).__name__} gives examples of "
            f"shape {shape}. Build the network's input from its `shape`."
        )
    return preprocessing


def _check_tokenizer(architecture: Architecture, tokenizer: Tokenizer) -> Tokenizer:
    kinds, steps = [*architecture.inputs.values()], tokenizer.max_length
    lengths = (None, steps) if tokenizer.fixed_length else (None,)
    if len(kinds) != tokenizer._inputs or not all(
        isinstance(x, SequenceInput) and x.features == 1 and x.steps in lengths for x in kinds
    ):
        gives = "ids and segments" if tokenizer._inputs > 1 else "ids"
        raise ConfigError(
            f"The network takes {', '.join(map(str, kinds))}, but the tokenizer gives {gives} of "
            f"{'' if tokenizer.fixed_length else 'up to '}{steps} steps. Declare a "
            "SequenceInput(1) for each, or change the tokenizer's `max_length` or `segments`."
        )
    for node in architecture.nodes.values():
        layer, reads_ids = unwrapped(node.layer), node.sources == (*architecture.inputs,)[:1]
        if reads_ids and isinstance(layer, Lookup) and layer.n_in < len(tokenizer):
            raise ConfigError(
                f"{node.title} has {layer.n_in} rows, but the tokenizer has {len(tokenizer)} "
                "tokens. Make its `n_in` len(tokenizer)."
            )
    return tokenizer


def encoded_classes(architecture: Architecture, encoder: Encoder) -> list[Any] | None:
    """The classes of an encoder that has a label, if the network is for the same task."""
    node, names = architecture.nodes[architecture.outputs[0]], encoder.class_names
    if (count := classes(node)) != (None if names is None else len(names)):
        came = "quantities" if names is None else f"{len(names)} classes"
        raise ConfigError(
            f"{node.title} gives {f'{count} classes' if count else 'quantities'}, but the encoder "
            f"takes {encoder.label_name!r} as {came}. Change the output layer, or fit the encoder "
            "with another `task`."
        )
    return names


def check_normalizer(architecture: Architecture, normalizer: Any) -> Normalizer:
    """Return `normalizer`, if it suits the network's inputs and outputs."""
    if not isinstance(normalizer, Normalizer):
        raise ConfigError(
            "`normalizer` must be a samediff.data.Standardizer or another Normalizer, but got "
            f"{normalizer!r}. Write Standardizer().fit(features)."
        )
    kinds = [*architecture.inputs.values()]
    if not isinstance(normalizer, PerArray) and len(kinds) > 1:
        raise ConfigError(
            f"A {type(normalizer).__name__} as `normalizer` needs a network with one input. "
            "Use a MultiStandardizer, a MultiMinMaxScaler or a HybridNormalizer."
        )
    if isinstance(normalizer, PerArray) and not normalizer._parts():
        return normalizer  # It may yet be fitted.
    try:
        scalers = _input_scalers(normalizer, len(kinds))
        if isinstance(normalizer, PerArray):
            normalizer._for("labels", len(architecture.outputs))
    except ShapeError:
        raise ConfigError(
            f"The network has {len(kinds)} inputs and {len(architecture.outputs)} outputs, but the "
            "normalizer is for other numbers. Fit it on the network's training data."
        ) from None
    for scaler, kind in zip(scalers, kinds, strict=True):
        if isinstance(scaler, Fitted) and not takes_rows(scaler, kind):
            _check_scaler(scaler, kind)
    return normalizer


def _check_scaler(scaler: Fitted, kind: InputType) -> None:
    if not isinstance(kind, VectorInput) and scaler.channels_last != is_channels_last(kind):
        raise ConfigError(
            f"The network takes {kind}, but the normalizer has the other layout. "
            f"Make it with {type(scaler).__name__}(channels_last={is_channels_last(kind)})."
        )
    if scaler._width is not None and channels(kind) not in (None, scaler._width):
        raise ConfigError(
            f"The network takes {kind}, but the normalizer was fitted on {scaler._width} "
            "features. Fit it on the network's training data."
        )


def _input_scalers(normalizer: Normalizer, count: int) -> Sequence[Normalizer | None]:
    return normalizer._for("features", count) if isinstance(normalizer, PerArray) else [normalizer]


def takes_rows(normalizer: Normalizer | None, kind: InputType) -> bool:
    """Whether the normalizer of one input was fitted on images that were flattened to rows."""
    scaler = None if normalizer is None else _input_scalers(normalizer, 1)[0]
    width = scaler._width if isinstance(scaler, Fitted) else None
    return bool(width) and width == flat_size(kind) != channels(kind)


def normalized(
    architecture: Architecture,
    normalizer: Normalizer,
    features: Sequence[Array],
    masks: Sequence[Array | None],
) -> DataSet:
    """Raw features, with an array and a mask for each input, as the network sees them."""
    check_normalizer(architecture, normalizer)
    scalers, kinds = _input_scalers(normalizer, len(features)), architecture.inputs.values()
    results = []
    for x, mask, scaler, kind in zip(features, masks, scalers, kinds, strict=True):
        rows = x.reshape(len(x), flat_size(kind) or 0) if takes_rows(scaler, kind) else x
        data = DataSet(rows, features_mask=mask)
        results.append(x if scaler is None else scaler.transform(data).features)
    return DataSet(results, features_mask=[*masks])


def reverted(
    architecture: Architecture, normalizer: Normalizer | None, results: list[Array]
) -> list[Array]:
    """A result for each output: quantities in the labels' own units, and classes as they are."""

    def in_own_units(index: int, result: Array) -> Any:
        node = architecture.nodes[architecture.outputs[index]]
        if normalizer is None or classes(node) is not None:
            return result
        if not isinstance(normalizer, PerArray):
            return normalizer.revert_labels(result)
        scaler = normalizer._for("labels", len(results))[index]
        return result if scaler is None else scaler.revert(result.astype("float64"))

    return [in_own_units(*pair) for pair in enumerate(results)]


def select_columns(table: Any, names: Sequence[str] | None) -> Any:
    """Put the columns of a pandas or Polars frame in the order that the model was trained on."""
    if names is None or not hasattr(table, "columns"):
        return table
    columns = {str(column): column for column in table.columns}
    return table[[columns[name] for name in matched(names, [*columns], "The table")]]


def _one_input(architecture: Architecture, setting: str) -> InputType:
    first, *others = architecture.inputs.values()
    if others:
        raise ConfigError(f"`{setting}` needs a network with one input. Leave it at None.")
    return first
