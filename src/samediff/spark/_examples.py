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
from samediff.nn import ComputationGraph
from samediff.nn.inference import unwrap
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, VolumeInput, flat_size
from samediff.spark import _nested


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
        return data[np.argsort(np.concatenate(rows))]

    def _read(self, network: ComputationGraph, batch: Any) -> DataSet:
        def column(name: str) -> Array:
            return _nested.to_numpy(batch.column(name), name)

        def masks(names: Sequence[str | None]) -> Any:
            return unwrap([name and column(name) for name in names]) if any(names) else None

        labels = [_labels(network, column(name), name) for name in self.labels]
        if self.encoder is None:
            kinds = zip(self.features, network.inputs.values(), strict=True)
            features = [_features(network, column(name), kind) for name, kind in kinds]
        else:
            import polars as pl

            table = pl.DataFrame(batch.select([*self.raw]))
            encoded = self.encoder.transform(table, labels=self.encodes_labels)
            features, labels = [encoded.features], labels or each(encoded.labels)
        return DataSet(
            unwrap(features),
            unwrap(labels) if labels else None,
            masks(self.features_masks),
            masks(self.labels_masks),
        )


def _features(network: ComputationGraph, x: Array, kind: InputType) -> Array:
    if x.dtype == object:
        assert isinstance(network.preprocessing, ImageLoader)
        x = np.concatenate([*preprocessed(network.preprocessing, x.tolist())])
        return x.reshape(len(x), -1) if isinstance(kind, VectorInput) else x
    if isinstance(kind, SequenceInput | VolumeInput) and x.shape[1:] == (flat_size(kind),):
        return x.reshape(len(x), *(size or 0 for size in kind.shape))
    return x[:, None] if x.ndim == 1 else x


def _labels(network: ComputationGraph, y: Array, name: str) -> Array:
    """A column of the network's `class_names` becomes indices."""
    if y.ndim > 1:
        return y
    classes = network.class_names
    if classes is not None and (y.dtype == object or isinstance(classes[0], int)):
        index = {str(x) if y.dtype == object else x: at for at, x in enumerate(classes)}
        try:
            y = np.array([index[label] for label in y.tolist()])
        except KeyError as error:
            raise DataError(
                f"Column {name!r} holds {error}, which is none of the network's `class_names`. "
                f"{choices(error.args[0], map(str, classes))}"
            ) from None
    return y[:, None]


def _normalized(network: ComputationGraph, data: DataSet) -> DataSet:
    if (normalizer := network.normalizer) is None:
        return data
    scaled = network._normalized(network._checker.features(data)).batch
    if data.labels is not None and normalizer._scales_labels:
        data = normalizer.transform(data)
    return replace(data, features=unwrap([*scaled.features]))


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
