"""Features, labels and masks that belong together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array, is_array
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
