"""What all normalizers do alike: fit on a stream of batches, transform, and revert."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Protocol, Self

from samediff.arrays import is_array
from samediff.data.dataset import DataSet, datasets


class Fitting(Protocol):
    """One pass over the data, which changes its normalizer only when it finishes."""

    def add(self, batch: DataSet) -> None:
        """Take in a batch."""

    def finish(self) -> None:
        """Give the normalizer its statistics."""


class Normalizer(ABC):
    """The base of what `net.normalizer` holds: a scaling of features, and perhaps of labels."""

    def fit(self, data: Any) -> Self:
        """Take the statistics from features, a `DataSet` or an iterable of `DataSet`s.

        An iterable is read once, a batch at a time. Masked steps are left out.
        """
        if (fitting := self._fitting()) is not None:
            for batch in _batches(data):
                fitting.add(batch)
            fitting.finish()
        return self

    def transform(self, data: Any) -> Any:
        """Return a scaled copy of features, or of a `DataSet`."""
        return self._on_either(data, back=False)

    def revert(self, data: Any) -> Any:
        """Undo `transform`."""
        return self._on_either(data, back=True)

    @abstractmethod
    def revert_labels(self, labels: Any) -> Any:
        """Bring labels or predictions back to their original units."""

    @property
    @abstractmethod
    def _scales_labels(self) -> bool:
        """Whether it changes any labels."""

    @abstractmethod
    def _fitting(self) -> Fitting | None:
        """Start a pass over the data; None if there is nothing to learn."""

    @abstractmethod
    def _apply(self, data: DataSet, *, back: bool) -> DataSet:
        """Transform, or revert if `back`."""

    def _on_either(self, data: Any, *, back: bool) -> Any:
        if isinstance(data, DataSet):
            return self._apply(data, back=back)
        return self._apply(DataSet(data), back=back).features


def _batches(data: Any) -> Iterable[DataSet]:
    if isinstance(data, DataSet):
        return [data]
    plain_lists = isinstance(data, list) and not any(isinstance(x, DataSet | tuple) for x in data)
    return [DataSet(data)] if is_array(data) or plain_lists else datasets(data)
