"""Batches of sequences that differ in length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array, is_array
from samediff.config import FLAG, one_of
from samediff.data._classes import CLASSES, one_hot, positions, unknown
from samediff.data.dataset import DataSet, as_part
from samediff.data.indexed import IndexedBatches
from samediff.data.sequence_files import Sequences
from samediff.errors import ConfigError, DataError, ShapeError

_ALIGN = one_of("an alignment", ("equal", "start", "end"))


class SequenceIterator(IndexedBatches):
    """Pads and masks sequences: DL4J's `SequenceRecordReaderDataSetIterator`.

    A batch is as long as its longest example, and padding follows each example's last step.

    Args:
        features, labels: A list with a `(steps, columns)` array for each example, or what
            `read_sequences` returns. One array of rows, or a list of numbers, is no sequence. A
            tuple has an entry for each input or output.
        align: Where a sequence goes that is shorter than another of its example: at the "start"
            or the "end". With "equal", that is an error.
        classes: Their number, or the label of each; the one column of labels is then one-hot.
            For several outputs, a tuple with that or None for each.
        channels_last: Give `(batch, time, features)`.

    >>> batch, = SequenceIterator([np.ones((3, 2)), np.ones((1, 2))], [[0], [1]], align="end")
    >>> batch.features_mask.tolist(), batch.labels_mask.tolist()
    ([[1.0, 1.0, 1.0], [1.0, 0.0, 0.0]], [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    """

    def __init__(
        self,
        features: Any,
        labels: Any = None,
        *,
        align: str = "equal",
        classes: Any = None,
        channels_last: bool = False,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self._align = _ALIGN.check(align, "`align` of SequenceIterator")
        self._channels_last = FLAG.check(channels_last, "`channels_last` of SequenceIterator")
        self._inputs = _sources(features, "features", None)
        self._outputs = _sources(labels, "labels", classes)
        if not self._inputs:
            raise DataError("SequenceIterator needs features. Pass a list of sequences.")
        first, *others = self._inputs + self._outputs
        for other in others:
            first.check_paired(other)
        super().__init__(
            len(first.items), batch_size=batch_size, shuffle=shuffle, seed=seed, drop_last=drop_last
        )

    def _take(self, rows: Array, epoch: int) -> DataSet:
        sources = self._inputs + self._outputs
        taken = {source: source.take(rows) for source in sources}
        lengths = {x: np.array([*map(len, taken[x])]) for x in sources if x.has_steps}
        longest = np.max([np.zeros(len(rows), int), *lengths.values()], axis=0)
        if self._align == "equal":
            _check_equal(lengths, longest, rows)

        def padded(source: _Source) -> tuple[Array, Array | None]:
            if not source.has_steps:
                return np.stack(taken[source]), None
            starts = (longest - lengths[source]) * (self._align == "end")
            return self._pad(taken[source], starts, longest.max())

        (features, features_mask), (labels, labels_mask) = (
            as_part([*map(padded, side)], listed=len(side) > 1)
            for side in (self._inputs, self._outputs)
        )
        return DataSet(features, labels, features_mask, labels_mask)

    def _pad(self, sequences: list[Array], starts: Array, steps: int) -> tuple[Array, Array]:
        dtype = np.result_type(*{x.dtype for x in sequences})
        values = np.zeros((len(sequences), steps, *sequences[0].shape[1:]), dtype)
        mask = np.zeros(values.shape[:2], np.float32)
        for row, (x, start) in enumerate(zip(sequences, starts, strict=True)):
            values[row, start : start + len(x)] = x
            mask[row, start : start + len(x)] = 1
        keeps_layout = self._channels_last or values.ndim == 2
        return values if keeps_layout else values.swapaxes(1, 2), mask


class _Source:
    """The examples of one input or output."""

    def __init__(self, items: Any, title: str, classes: Any) -> None:
        if isinstance(items, str) or not (is_array(items) or isinstance(items, Sequence)):
            raise ConfigError(
                f"Expected the {title} to be a list of sequences, but got a "
                f"{type(items).__name__}. For files, pass read_sequences(path)."
            )
        if is_array(items):
            array = np.atleast_1d(items)
            is_ragged = array.dtype == object and array.ndim == 1  # Such as a column of lists.
            items = [*array] if is_ragged else as_array(array, f"the {title}")
        if not len(items):
            raise DataError(f"The {title} have no examples. Pass at least one.")
        self.items, self.title = items, title
        self.keys = items.names if isinstance(items, Sequences) and items.by_key else []
        self.classes = None if classes is None else CLASSES.check(classes, "`classes`")
        is_rows = isinstance(items, np.ndarray) and items.ndim < 3
        self.has_steps = not (is_rows or np.isscalar(items[0]))
        first = as_array(items[0], self.place(0))
        self.indices = first.ndim == 1 and first.dtype.kind in "iu"
        """Whether a step is a whole number, such as a token or a class, and not a row."""
        self.shape = self._example(0).shape[self.has_steps :]

    def place(self, row: int) -> str:
        name = f" ({self.items.names[row]})" if isinstance(self.items, Sequences) else ""
        return f"example {row} of the {self.title}{name}"

    def check_paired(self, other: "_Source") -> None:
        if len(self.items) != len(other.items):
            raise ShapeError(
                f"The {self.title} have {len(self.items)} examples, but the {other.title} have "
                f"{len(other.items)}. Give each example an entry in both."
            )
        for row, (ours, theirs) in enumerate(zip(self.keys, other.keys, strict=False)):
            if ours != theirs:
                raise DataError(
                    f"Cannot pair {self.place(row)} with {other.place(row)}. "
                    "Give both tables the same keys."
                )

    def take(self, rows: Array) -> list[Array]:
        examples = [*map(self._example, rows.tolist())]
        for row, x in zip(rows.tolist(), examples, strict=True):
            if (shape := x.shape[self.has_steps :]) != self.shape:
                raise ShapeError(
                    f"Expected steps of shape {self.shape}, as in {self.place(0)}, but got {shape} "
                    f"in {self.place(row)}. Give each sequence as (steps, columns)."
                )
        return examples

    def _example(self, row: int) -> Array:
        x = as_array(self.items[row], self.place(row))
        if self.has_steps and (x.ndim not in (1, 2) or not x.size):
            raise ShapeError(
                f"Expected {self.place(row)} to be (steps, columns), with at least one of each, "
                f"but got the shape {x.shape}. Remove or reshape it."
            )
        if self.classes is not None:
            return self._one_hot(x, row, self.classes)
        return x[:, None] if self.has_steps and x.ndim == 1 and not self.indices else x

    def _one_hot(self, x: Array, row: int, classes: Array) -> Array:
        if x.ndim > self.has_steps:
            if x.shape[-1] != 1:
                raise ShapeError(
                    f"`classes` needs one column of labels, but {self.place(row)} has "
                    f"{x.shape[-1]}. Choose the column, or leave `classes` out."
                )
            x = x[..., 0]
        if ((found := positions(x, classes)) < 0).any():
            raise DataError(f"In {self.place(row)} is {unknown(x.flat[found.argmin()], classes)}")
        return one_hot(found, len(classes))


def _sources(given: Any, part: str, classes: Any) -> list[_Source]:
    if not isinstance(given, tuple) and given is not None:
        return [_Source(given, part, classes)]
    given = given or ()
    classes = (None,) * len(given) if classes is None else classes
    if not isinstance(classes, tuple) or len(classes) != len(given):
        raise ConfigError(
            f"`classes` must have an entry for each of the {len(given)} outputs, but got "
            f"{classes!r}. Pass `labels`, and for several a tuple with None for quantities."
        )
    return [_Source(x, f"{part}[{index}]", classes[index]) for index, x in enumerate(given)]


def _check_equal(lengths: dict[_Source, Array], longest: Array, rows: Array) -> None:
    for source, steps in lengths.items():
        if (short := np.flatnonzero(steps < longest)).size:
            at = short[0]
            raise ShapeError(
                f"Expected {longest[at]} steps in {source.place(int(rows[at]))}, as in the rest of "
                f'that example, but got {steps[at]}. Pass align="end" or align="start".'
            )
