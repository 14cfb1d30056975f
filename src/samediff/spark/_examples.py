"""From an Arrow batch to examples as the network sees them, on a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.data import DataSet, ImageLoader, TableEncoder
from samediff.data._merging import joined
from samediff.data.dataset import as_part, each, with_masks
from samediff.data.preprocessing import preprocessed
from samediff.errors import DataError, ShapeError, choices
from samediff.nn import ComputationGraph, forward, raw_data
from samediff.nn.inference import unwrap
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, VolumeInput, flat_size
from samediff.nn.layers.output import RnnLossLayer
from samediff.spark import _nested

_ROW = "samediff row"


@dataclass(frozen=True)
class Reader:
    """The columns for each input and output. With an `encoder`, it makes features of `raw`."""

    encoder: TableEncoder | None
    raw: Sequence[str]
    encodes_labels: bool
    features: Sequence[str]
    labels: Sequence[str]
    features_masks: Sequence[str | None]
    labels_masks: Sequence[str | None]

    @property
    def names(self) -> list[str]:
        """The columns of a batch, in order."""
        parts = (*self.raw, *self.features, *self.labels, *self.features_masks, *self.labels_masks)
        return [name for name in dict.fromkeys(parts) if name is not None]

    @property
    def drops_rows(self) -> bool:
        """Whether a filter of the network's preprocessing may leave examples out."""
        process = self.encoder.process if self.encoder and self.encodes_labels else None
        return process is not None and not process.keeps_rows

    def groups(self, network: ComputationGraph, batch: Any) -> Iterator[tuple[Array, DataSet]]:
        """Examples that have one shape, with the numbers of their rows."""
        batch = batch.rename_columns(self.names)
        groups = _nested.alike(batch)
        for rows in groups:
            data = self._read(network, batch if len(groups) == 1 else batch.take(rows))
            if len(data):
                yield rows[: len(data)], _normalized(network, data)

    def padded(self, network: ComputationGraph, batch: Any) -> DataSet | None:
        """All examples in their order, with the shorter sequences padded and masked."""
        if len(groups := [*self.groups(network, batch)]) < 2:
            return groups[0][1] if groups else None
        rows, parts = zip(*groups, strict=True)
        outputs = [network._architecture.nodes[name].output_type for name in network.outputs]
        features, features_mask = _padded(parts, "features", [*network.inputs.values()])
        labels, labels_mask = _padded(parts, "labels", outputs)
        data = DataSet(features, labels, features_mask, labels_mask)
        if any(self.features_masks) and labels_mask is not None:
            data = _heeding_features_masks(network, data, self.labels_masks)
        return data[np.argsort(np.concatenate(rows))]

    def _read(self, network: ComputationGraph, batch: Any) -> DataSet:
        def column(name: str) -> Array:
            return _nested.to_numpy(batch.column(name), name)

        features_masks, labels_masks = (
            [None if name is None else column(name) for name in names]
            for names in (self.features_masks, self.labels_masks)
        )
        truths = zip(self.labels, labels_masks, strict=False)
        labels = [_labels(network, column(name), mask, name) for name, mask in truths]
        kept: Any = slice(None)
        if self.encoder is None:
            kinds = zip(self.features, network.inputs.values(), strict=True)
            features = [_features(network, column(name), kind) for name, kind in kinds]
        else:
            table = _nested.to_polars(batch.select([*self.raw]))
            encoded = self.encoder.transform(table, labels=self.encodes_labels)
            features, labels = [encoded.features], labels or each(encoded.labels)
            if self.drops_rows and any((*self.features_masks, *self.labels_masks)):
                assert self.encoder.process is not None
                numbers = self.encoder.process.apply(table, columns=(), row_index=_ROW)
                kept = numbers.collect()[_ROW].to_numpy()
        masks = (_masks(arrays, kept) for arrays in (features_masks, labels_masks))
        return DataSet(unwrap(features), unwrap(labels) if labels else None, *masks)


def _masks(masks: Sequence[Array | None], rows: Any) -> Any:
    if all(mask is None for mask in masks):
        return None
    return unwrap([None if mask is None else mask[rows] for mask in masks])


def _features(network: ComputationGraph, x: Array, kind: InputType) -> Array:
    if x.dtype == object:
        assert isinstance(network.preprocessing, ImageLoader)
        x = np.concatenate([*preprocessed(network.preprocessing, x.tolist())])
        return x.reshape(len(x), -1) if isinstance(kind, VectorInput) else x
    if isinstance(kind, SequenceInput | VolumeInput) and x.shape[1:] == (flat_size(kind),):
        return x.reshape(len(x), *(size or 0 for size in kind.shape))
    return x[:, None] if x.ndim == 1 else x


def _labels(network: ComputationGraph, y: Array, mask: Array | None, name: str) -> Array:
    """The network's `class_names`, one for each example, step or pixel, become indices."""
    classes, output = network.class_names, network._architecture.nodes[network.outputs[0]]
    is_text, lacks_channels = y.dtype == object, y.ndim == len(output.output_type.shape)
    if classes is not None and (is_text or (lacks_channels and isinstance(classes[0], int))):
        index = {str(x) if is_text else x: at for at, x in enumerate(classes)}
        given = y.ravel().tolist()
        indices = np.array([index.get(label, -1) for label in given], int)
        counts = mask.ravel() != 0 if mask is not None and mask.size == y.size else True
        for at in np.flatnonzero((indices < 0) & counts)[:1]:
            raise DataError(
                f"Column {name!r} holds {given[at]!r}, which is none of the network's "
                f"`class_names`. {choices(given[at], map(str, classes))}"
            )
        y = indices.reshape(y.shape)
    return y[:, None] if y.ndim == 1 else y


def _normalized(network: ComputationGraph, data: DataSet) -> DataSet:
    if (normalizer := network.normalizer) is None:
        return data
    checked = network._checker.features(data)
    scaled = network._normalized(checked).batch
    if data.labels is not None and normalizer._scales_labels:
        # It scales labels only beside features, which must be shaped as they were for its `fit`.
        arrays, kinds = checked.batch.features, network.inputs.values()
        scalers = raw_data._input_scalers(normalizer, len(arrays))
        features = [
            x.reshape(len(x), -1) if raw_data.takes_rows(scaler, kind) else x
            for x, scaler, kind in zip(arrays, scalers, kinds, strict=True)
        ]
        data = normalizer.transform(replace(data, features=unwrap(features)))
    return replace(data, features=unwrap([*scaled.features]))


def _heeding_features_masks(
    network: ComputationGraph, data: DataSet, columns: Sequence[str | None]
) -> DataSet:
    """An RnnLossLayer goes by its input's mask, unless one made for padded labels replaces it."""
    heads = [
        name if column is None and isinstance(network.layers[name], RnnLossLayer) else None
        for name, column in zip(network.outputs, columns, strict=True)
    ]
    if not any(heads):
        return data
    batch = network._checker.features(data).take(slice(None))
    arriving = forward.output_masks(network._architecture, batch.features_masks)
    pairs = zip(heads, with_masks(data, "labels"), strict=True)
    masks = [None if name and arriving[name] is not None else mask for name, (_, mask) in pairs]
    return replace(data, labels_mask=_masks(masks, slice(None)))


def _padded(parts: Sequence[DataSet], part: str, kinds: Sequence[InputType]) -> tuple[Any, Any]:
    results = []
    for kind, *pairs in zip(kinds, *(with_masks(data, part) for data in parts), strict=False):
        arrays, masks = zip(*pairs, strict=True)
        axis = None
        if isinstance(kind, SequenceInput):
            axis = 1 if kind.channels_last or arrays[0].ndim == 2 else 2
        shapes = {tuple(n for at, n in enumerate(x.shape) if at not in (0, axis)) for x in arrays}
        if len(shapes) > 1:
            raise ShapeError(
                f"The {part} should be {kind}, but their rows have the shapes "
                f"{sorted({x.shape[1:] for x in arrays})[:5]}. Only the steps of sequences may "
                "differ."
            )
        results.append(joined(arrays, masks, axis, part))
    return as_part(results, listed=len(results) > 1)
