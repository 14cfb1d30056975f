"""Which placeholder each array of a `DataSet` goes to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from samediff.arrays import Array
from samediff.config import is_whole
from samediff.data.dataset import PARTS, DataSet, datasets, each
from samediff.errors import ConfigError, DataError
from samediff.graph import intake
from samediff.graph.model import Value
from samediff.train.feed import Take, is_batches


@dataclass(frozen=True)
class Wiring:
    """For each part of a `DataSet`, a placeholder for each of its arrays, or None to skip one."""

    parts: Mapping[str, Sequence[Value | None]] = field(default_factory=dict)

    @property
    def fed(self) -> list[Value]:
        return [value for part in PARTS for value in self.parts.get(part, ()) if value]

    def changed(self, **parts: Sequence[Value | None]) -> "Wiring":
        wiring = Wiring({**self.parts, **parts})
        if not wiring.parts.get("features"):
            raise ConfigError(
                "The graph does not know which placeholders take the data. Name them once, as in "
                'fit(data, features=["x"], labels=["y"]).'
            )
        for value in (fed := wiring.fed):
            if value.kind != "placeholder" or fed.count(value) > 1:
                raise ConfigError(
                    f"Each array of the data needs a placeholder of its own, but {value.name!r} is "
                    f"{'named twice' if value.kind == 'placeholder' else 'of another kind'}."
                )
        return wiring

    def feeds(self, data: DataSet, parts: Sequence[str] = PARTS) -> dict[Value, Array]:
        """The arrays of `data` by placeholder."""
        feeds: dict[Value, Array] = {}
        for part in parts:
            arrays, values = each(getattr(data, part)), self.parts.get(part, ())
            if len(arrays) != len(values) or any(
                value and array is None for value, array in zip(values, arrays, strict=True)
            ):
                raise DataError(
                    f"The graph takes the {part} into {[v and v.name for v in values]}, "
                    f"but the data has {sum(array is not None for array in arrays)} such arrays. "
                    f"Pass {part}=[...] with a placeholder's name for each, or None to skip one."
                )
            feeds |= {value: x for value, x in zip(values, arrays, strict=True) if value}
        return feeds

    @property
    def takes_any_size(self) -> bool:
        """Whether no placeholder fixes the size of a batch."""
        return not any(value.shape and value.shape[0] for value in self.fed)

    def check(self, data: DataSet) -> Take:
        """Check all of `data`, and return what copies batches from it."""
        if not len(data):
            raise DataError("The data has no examples. Pass at least one.")
        feeds = self.feeds(data)
        for value, array in feeds.items():
            rows = value.shape[0] if value.shape and value.shape[0] else len(array)
            # A placeholder with a fixed first size fits a batch, not the whole.
            for start in range(0, len(array), rows):
                intake.fitting(array[start : start + rows], value)

        def take(rows: Array | slice) -> tuple[Array, ...]:
            copy = isinstance(rows, slice)
            batch = [x[rows].astype(v.dtype, order="C", copy=copy) for v, x in feeds.items()]
            return tuple(map(intake.fitting, batch, feeds) if fixed else batch)

        fixed = not self.takes_any_size
        return take


def batches(data: Any) -> Iterator[DataSet]:
    """A `DataSet`, or each item of an iterable."""
    return iter([data]) if isinstance(data, DataSet) else datasets(checked(data))


def labels(data: DataSet, index: int) -> tuple[Array, Array | None]:
    """One of the data's arrays of labels, with its mask."""
    arrays, masks = each(data.labels), each(data.labels_mask)
    if not (is_whole(index, 0) and index < len(arrays)):
        raise DataError(
            f"Expected labels at label_index={index!r}, but the data has {len(arrays)} arrays of "
            "them. Write DataSet(features, labels)."
        )
    return arrays[index], masks[index] if index < len(masks) else None


def checked(data: Any) -> Any:
    """`data`, if it is what a graph's `fit` takes."""
    if isinstance(data, Mapping) or not is_batches(data):
        raise DataError(
            f"Expected a DataSet or an iterable of them, but got a {type(data).__name__}. "
            "Write DataSet(features, labels)."
        )
    return data
