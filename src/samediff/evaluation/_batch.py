"""What every metric does first: check a batch, and keep a row for each example that counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samediff.errors import ConfigError, DataError, ShapeError, choices

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """Labels and predictions as `(rows, columns)`, a row for each unmasked example or step."""

    labels: Floats
    predictions: Floats
    kept: NDArray[np.bool_]

    @classmethod
    def of(cls, labels: ArrayLike, predictions: ArrayLike, mask: ArrayLike | None) -> Self:
        """Check the arrays. Labels have the predictions' shape, or one value for each row."""
        actual, predicted = _numbers(labels, "labels"), _numbers(predictions, "predictions")
        if predicted.ndim < 2:
            predicted = predicted.reshape(-1, 1)
        places = (predicted.shape[0], *predicted.shape[2:])
        one_column = (places[0], 1, *places[1:])
        if actual.shape == places:
            actual = actual.reshape(one_column)
        if actual.shape not in (predicted.shape, one_column):
            raise ShapeError(
                f"Predictions of shape {predicted.shape} need labels of that shape, or class "
                f"indices of shape {places}, but the labels have shape {actual.shape}."
            )
        kept = np.ones(places, bool) if mask is None else _numbers(mask, "mask") != 0
        if kept.shape not in (places, one_column):
            raise ShapeError(
                f"Predictions of shape {predicted.shape} need a mask of shape {places}, "
                f"but the mask has shape {kept.shape}."
            )
        kept = kept.reshape(places)
        batch = cls(np.moveaxis(actual, 1, -1)[kept], np.moveaxis(predicted, 1, -1)[kept], kept)
        for name, rows in (("label", batch.labels), ("prediction", batch.predictions)):
            batch.refuse(
                np.count_nonzero(~np.isfinite(rows), axis=1) > 0,
                f"has a {name} that is NaN or infinite. Look for such values in the data.",
            )
        return batch

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Raise an error that places the first `bad` row, if any, in the caller's arrays."""
        if bad.any():
            example, *steps = np.argwhere(self.kept)[bad.argmax()]
            place = "".join(f", step {step}" for step in steps)
            raise DataError(f"Example {example}{place} {problem}")


def position(key: int | str, names: Sequence[str], kind: str) -> int:
    """Return the index of the class or column that `key` names or numbers."""
    if isinstance(key, str):
        if key not in names:
            raise ConfigError(f"There is no {kind} named {key!r}. {choices(key, names)}")
        return names.index(key)
    if not 0 <= key < len(names):
        raise ConfigError(f"There is no {kind} {key}: there are {len(names)}, counted from 0.")
    return int(key)


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be an array of numbers: {error}.") from error
