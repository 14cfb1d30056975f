"""A sensible network for examples that come without one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff import MultiLayerNetwork, nn, train
from samediff.cli._console import note, say
from samediff.cli._examples import Examples
from samediff.cli._labels import Labels
from samediff.data.encoding.classes import as_integers
from samediff.data.encoding.names import listing
from samediff.errors import ShapeError


def new_network(
    source: nn.InputType,
    classes: Sequence[Any] | None,
    *,
    examples: int,
    seed: int,
    quantities: int = 1,
    per_step: bool = False,
    guessed: bool = False,
) -> MultiLayerNetwork:
    """Build a network for `classes`, or else for `quantities`, and say which."""
    output = nn.RnnOutput if per_step else nn.Output
    hint = " (--task overrides)" * guessed
    if classes is None:
        head, task = output(quantities, loss="mse"), f"regression{hint}"
    else:
        head = output(len(classes))
        task = f"classification{hint} into {listing([*map(str, classes)])}"
    kind, layers = _hidden_layers(source, per_step)
    # A small table is soon learned by heart, so the penalty grows as the examples get fewer.
    l2 = min(3 / examples, 0.02) if isinstance(source, nn.VectorInput) else 0.0
    net = MultiLayerNetwork(source, [*layers, head], updater=train.Adam(2e-3), l2=l2, seed=seed)
    net.class_names = classes
    say(f"Task: {task}")
    say(f"Network: {kind}, with {net.num_params:,} parameters")
    return net


def for_arrays(examples: Examples, *, classify: bool | None, seed: int) -> MultiLayerNetwork:
    """A network for the shapes of `examples`. If `classify` is None, the labels decide."""
    source = _input_type(examples)
    per_step = isinstance(source, nn.SequenceInput) and _labels_each_step(examples, source)
    channels_last = getattr(source, "channels_last", False)
    labels = Labels.of(examples, per_step=per_step, channels_last=channels_last)
    has_classes = labels.suggests_classes() if classify is None else classify
    return new_network(
        source,
        as_integers(labels.class_names(insist=bool(classify))) if has_classes else None,
        examples=len(examples.features),
        seed=seed,
        quantities=1 if has_classes else labels.numbers().shape[-1],
        per_step=per_step,
        guessed=classify is None,
    )


def _input_type(examples: Examples) -> nn.InputType:
    features, mask = examples.features, examples.features_mask
    match features.shape[1:]:
        case (size,):
            return nn.VectorInput(size)
        case (height, width) if _are_grey_images(examples):
            note(f"Taking the features, {features.shape}, as (examples, height, width).")
            return nn.ImageInput(height, width, 1)
        case (steps, size) if steps != size and mask is not None and mask.shape[-1] == steps:
            note(f"Taking the features, {features.shape}, as (examples, time, features).")
            return nn.SequenceInput(size, channels_last=True)
        case (size, _):
            note(f"Taking the features, {features.shape}, as (examples, features, time).")
            return nn.SequenceInput(size)
        case (height, width, channels) if channels <= 4 and channels < height:
            note(f"Taking the features, {features.shape}, as (examples, height, width, channels).")
            return nn.ImageInput(height, width, channels, channels_last=True)
        case (channels, height, width):
            return nn.ImageInput(height, width, channels)
    raise ShapeError(
        f"The features of {examples.path} have shape {features.shape}, but vectors have 2 axes, "
        "sequences 3 and images 3 or 4. Reshape them."
    )


def _are_grey_images(examples: Examples) -> bool:
    _, height, width = examples.features.shape
    masked = examples.features_mask is not None or examples.labels_mask is not None
    pixels = examples.features.dtype == "uint8" or height == width
    return (
        pixels and min(height, width) >= 8 and not masked and np.asarray(examples.labels).ndim < 3
    )


def _labels_each_step(examples: Examples, source: nn.SequenceInput) -> bool:
    steps = examples.features.shape[1 if source.channels_last else 2]
    shape = np.asarray(examples.labels).shape
    if shape[1:] != (steps,):
        return len(shape) == 3
    if examples.labels_mask is not None:
        return examples.labels_mask.shape == shape
    # With as many classes as steps, one-hot rows have this shape too.
    return not Labels.of(examples, per_step=False, channels_last=False).suggests_classes()


def _hidden_layers(source: nn.InputType, per_step: bool) -> tuple[str, list[nn.Layer]]:
    if isinstance(source, nn.SequenceInput):
        return "an LSTM", [nn.LSTM(64), *([] if per_step else [nn.GlobalPool("avg")])]
    if not isinstance(source, nn.ImageInput):
        return "a multilayer perceptron", [nn.Dense(n, activation="relu") for n in (128, 64)]
    layers: list[nn.Layer] = []
    side, filters = min(source.height or 1, source.width or 1), 16
    while not layers or side > 7:
        layers.append(nn.Conv2D(filters, kernel=3, padding="same", activation="relu"))
        layers += [nn.MaxPool2D(2)] if side > 1 else []
        side, filters = side // 2, min(2 * filters, 64)
    layers += [nn.Dense(128, activation="relu"), nn.Dropout(rate=0.2)]
    return "a convolutional network", layers
