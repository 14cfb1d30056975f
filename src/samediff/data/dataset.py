"""Features, labels and masks that belong together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array, is_array
from samediff.config import FLAG, whole
from samediff.data._merging import joined
from samediff.data._splits import Splitter, class_of_each, shuffled_order
from samediff.errors import DataError, ShapeError

PARTS = ("features", "labels", "features_mask", "labels_mask")


@dataclass(frozen=True, eq=False, repr=False)
class DataSet:
    """Examples along the first axis: DL4J's `DataSet` and `MultiDataSet` in one.

    Each part is an array, or a list with an array for each input or output of the network; in a
    list of masks, None stands for no mask. A mask holds 1 for what counts and 0 for padding.
    The arrays are not copied. Indexing takes the same examples from every part.

    >>> data = DataSet(np.zeros((4, 2, 9)), [0, 1, 1, 0], features_mask=np.ones((4, 9)))
    >>> data[:3]
    DataSet(features=(3, 2, 9), labels=(3,), features_mask=(3, 9))
    """

    features: Any
    labels: Any = None
    features_mask: Any = None
    labels_mask: Any = None

    def __post_init__(self) -> None:
        if self.features is None:
            raise DataError("A DataSet needs features, but got None. Pass an array.")
        rows = None
        for part in PARTS:
            value = _convert(getattr(self, part), part)
            object.__setattr__(self, part, value)
            for array in each(value):
                if array is None:
                    continue
                if rows is not None and len(array) != rows:
                    raise ShapeError(
                        f"The features have {rows} examples, but the {part} have {len(array)} "
                        f"(shape {array.shape}). Give each array the examples along its first axis."
                    )
                rows = len(array)

    def __len__(self) -> int:
        return len(each(self.features)[0])

    def __getitem__(self, rows: Any) -> "DataSet":
        rows = [rows] if isinstance(rows, int | np.integer) else rows

        def take(value: Any) -> Any:
            if isinstance(value, list):
                return [take(array) for array in value]
            return None if value is None else value[rows]

        return DataSet(*(take(getattr(self, part)) for part in PARTS))

    def shuffled(self, seed: int) -> "DataSet":
        """A copy with the examples in an order that `seed` fixes."""
        return self[shuffled_order(len(self), whole(0).check(seed, "`seed` of shuffled"), 0)]

    def split(self, train: float, *, stratify: bool = False) -> tuple["DataSet", "DataSet"]:
        """Copy the first examples for training, and the rest for testing.

        Args:
            train: A count, or a share, which is rounded down.
            stratify: Take the first of each class, so that both parts have the same shares.
        """
        trains = self._splitter(stratify).split(train)
        return self[trains], self[~trains]

    def folds(self, k: int, *, stratify: bool = False) -> Iterator[tuple["DataSet", "DataSet"]]:
        """`k` splits, in which each example is tested once: DL4J's `KFoldIterator`."""
        return ((self[trains], self[~trains]) for trains in self._splitter(stratify).folds(k))

    def _splitter(self, stratify: bool) -> Splitter:
        classes = partial(class_of_each, self.labels, self.labels_mask)
        return Splitter(np.arange(len(self)), classes, stratify)

    @staticmethod
    def merge(batches: Iterable[Any], *, channels_last: bool = False) -> "DataSet":
        """Join the examples of many. Shorter sequences are padded at their end, and masked.

        >>> DataSet.merge([DataSet(np.ones((1, 5, 2))), DataSet(np.ones((1, 5, 3)))]).features_mask
        array([[1., 1., 0.],
               [1., 1., 1.]], dtype=float32)
        """
        time_axis = 1 if FLAG.check(channels_last, "`channels_last` of merge") else 2
        if not (parts := [*datasets(batches)]):
            raise DataError("There is nothing to merge. Pass at least one DataSet.")
        features, features_mask = _merged(parts, "features", time_axis)
        labels, labels_mask = _merged(parts, "labels", time_axis)
        return DataSet(features, labels, features_mask, labels_mask)

    def __repr__(self) -> str:
        def shape(value: Any) -> Any:
            if isinstance(value, list):
                return [shape(array) for array in value]
            return None if value is None else value.shape

        shapes = {part: shape(getattr(self, part)) for part in PARTS}
        return f"DataSet({', '.join(f'{k}={v}' for k, v in shapes.items() if v is not None)})"


def each(part: Any) -> list[Any]:
    """A part of a `DataSet` as a list, with an entry for each input or output."""
    if isinstance(part, list):
        return part
    return [] if part is None else [part]


def datasets(source: Iterable[Any]) -> Iterator[DataSet]:
    """Walk an iterable of `DataSet`s or of `(features, labels)` pairs."""
    for number, item in enumerate(source):
        if isinstance(item, DataSet):
            yield item
        elif isinstance(item, list | tuple) and len(item) == 2 and not np.isscalar(item[0]):
            yield DataSet(*item)
        else:
            raise DataError(
                f"Expected each batch to be a DataSet or a pair (features, labels), but batch "
                f"{number} is of type {type(item).__name__}. For plain arrays, pass the labels too."
            )


def with_masks(data: DataSet, part: str) -> list[tuple[Array, Array | None]]:
    """Each array of `part`, "features" or "labels", with its mask."""
    arrays, masks = each(getattr(data, part)), each(getattr(data, f"{part}_mask"))
    if arrays and masks and len(masks) != len(arrays):
        raise ShapeError(
            f"There are {len(arrays)} arrays of {part}, but {len(masks)} masks. "
            "Give a mask or None for each."
        )
    return list(zip(arrays, masks or [None] * len(arrays), strict=False))


def _merged(batches: list[DataSet], part: str, time_axis: int) -> tuple[Any, Any]:
    """The features or the labels of all batches, and their masks."""
    pairs = [with_masks(batch, part) for batch in batches]
    for number, own in enumerate(pairs):
        if len(own) != len(pairs[0]):
            raise ShapeError(
                f"Data set {number} has {len(own)} arrays of {part}, but the first has "
                f"{len(pairs[0])}. Merge data sets of one kind."
            )
    labels_steps = part == "labels" and any(x.ndim == 3 for x in each(batches[0].features))
    results = []
    for column in zip(*pairs, strict=True):
        arrays, masks = zip(*column, strict=True)
        # Without some sign of steps, rows of two widths are a mistake and not two sequences.
        has_steps = labels_steps or any(mask is not None for mask in masks)
        are_indices = arrays[0].ndim == 2 and arrays[0].dtype.kind in "iu" and has_steps
        axis = time_axis if arrays[0].ndim == 3 else 1 if are_indices else None
        results.append(joined(arrays, masks, axis, part))
    return as_part(results, listed=isinstance(getattr(batches[0], part), list))


def as_part(pairs: list[tuple[Array, Array | None]], *, listed: bool) -> tuple[Any, Any]:
    """Undo `with_masks`."""
    if not listed:
        return pairs[0] if pairs else (None, None)
    masks = [mask for _, mask in pairs]
    return [x for x, _ in pairs], masks if any(mask is not None for mask in masks) else None


def _convert(value: Any, part: str) -> Any:
    if value is None:
        return None
    if isinstance(value, list | tuple) and value and all(_is_entry(x, part) for x in value):
        return [None if x is None else _examples(x, part) for x in value]
    return _examples(value, part)


def _is_entry(value: Any, part: str) -> bool:
    """Tell a list of arrays from one array that is written as nested lists."""
    if value is None:
        return part.endswith("mask")
    return is_array(value) and getattr(value, "ndim", 1) > 0


def _examples(value: Any, part: str) -> Array:
    array = as_array(value, f"the {part}")
    if array.ndim == 0:
        raise ShapeError(
            f"Expected the {part} to have an entry for each example, but got the single value "
            f"{array}. Put it in a list."
        )
    return array
