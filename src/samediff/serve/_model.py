"""What the server needs of a model, be it a network or a graph."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.data import ImageLoader
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import SameDiffError
from samediff.nn.prediction import softmax
from samediff.serve._records import Records
from samediff.serve._tensors import Tensor

Feeds = Mapping[str, Array]

_TRIAL_EXAMPLES = 8
TEXTS = "text"
_TRIAL_SIZES = (32, 28, 224, 1)
_TRIAL_VALUES = 1 << 24


@dataclass(frozen=True)
class Output(Tensor):
    """With `classes`, it holds their probabilities on `axis`; of two, perhaps only the second's."""

    classes: Sequence[Any] | None = None
    axis: int = -1
    multi_label: bool = False
    logits: bool = False
    """Whether it takes a softmax to make them probabilities."""

    def probabilities(self, y: Array) -> Array:
        """A probability for each class, on the last axis."""
        y = np.moveaxis(y, self.axis, -1)
        if self.logits:
            y = softmax(y)
        return np.concatenate([1 - y, y], -1) if y.shape[-1] == 1 else y

    def labels(self, y: Array) -> Array:
        """The likeliest classes."""
        indices = self.probabilities(y).argmax(-1)
        names = [self.classes[index] for index in indices.ravel().tolist()] if self.classes else []
        return np.array(names, object).reshape(indices.shape)


@dataclass(eq=False)
class Job:
    """A request's checked arrays. It keeps its model, whatever is loaded in the meantime."""

    model: "Model"
    arrays: list[Array]
    examples: int | None
    """The length of every array, if the rows may be computed along with any others."""
    finish: Callable[[list[Array]], list[Array]] = list
    """From the results of `run` to the outputs."""
    remarks: list[str] = field(default_factory=list)


class Model(ABC):
    inputs: list[Tensor]
    outputs: list[Output]
    records: Records | None = None
    loader: ImageLoader | None = None
    tokenizer: Tokenizer | None = None
    by_example = True
    """Whether the first axis of each input counts examples."""
    batches = False
    """Whether no example's result depends on the others."""
    has_run = False
    """Whether `warm_up` found inputs that it takes."""

    @abstractmethod
    def prepare(self, feeds: Feeds) -> Job:
        """Check an array for each input, and do what comes before the batch.

        A model with a tokenizer takes its texts or pairs as `TEXTS`, in the place of all inputs.
        """

    @abstractmethod
    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """Compute a job, or several that are joined."""

    @abstractmethod
    def warm_up(self, max_batch: int) -> Iterator[None]:
        """Settle `batches` and compile, with a pause after each shape."""

    def _try_out(self) -> Feeds | None:
        """Made-up inputs that the model takes, if any are found."""
        for size in _TRIAL_SIZES if self._has_free_sizes() else (1,):
            shapes = (_filled(x, _TRIAL_EXAMPLES, size) for x in self._usual_inputs())
            if size > 1 and max(map(math.prod, shapes)) > _TRIAL_VALUES:
                continue
            try:
                self.run(self.prepare(feeds := self._made_up(_TRIAL_EXAMPLES, size)).arrays)
            except SameDiffError:
                continue
            self.has_run = True
            return feeds
        return None

    def _made_up(self, examples: int, size: int) -> Feeds:
        """Rows of different scales, in which it shows if statistics are taken over the batch."""
        rng, feeds = np.random.default_rng(0), {}
        for x in self._usual_inputs():
            shape = _filled(x, examples, size)
            values: Array = np.asarray(rng.random(shape))
            if self._takes_ids(x):
                values = values < 0.7
            elif shape:
                values = (values.T * np.linspace(0.25, 1, shape[0])).T
            feeds[x.name] = np.asarray(values).astype(x.dtype)
        return feeds

    def _usual_inputs(self) -> list[Tensor]:
        """The inputs, with the sizes that preprocessing settles."""
        return self.inputs

    def _has_free_sizes(self) -> bool:
        return any(x.shape is None or None in x.shape[1:] for x in self._usual_inputs())

    def _takes_ids(self, x: Tensor) -> bool:
        return x.dtype.kind in "iub"

    def _keeps_examples_apart(self, feeds: Feeds) -> bool:
        """Whether each example gives the same alone as in company."""
        arrays = self.prepare(feeds).arrays
        try:
            together = self.run(arrays)
            alone = [self.run([x[row : row + 1] for x in arrays]) for row in range(len(arrays[0]))]
        except SameDiffError:
            return False
        return all(
            y.shape[:1] == (len(alone),)
            and all(_agree(y[row : row + 1], own[index]) for row, own in enumerate(alone))
            for index, y in enumerate(together)
        )

    def _compile(self, max_batch: int, size: int) -> Iterator[None]:
        for power in range((max_batch - 1).bit_length() + 1 if self.batches else 1):
            self.run(self.prepare(self._made_up(1 << power, size)).arrays)
            yield


def padded(run: Callable[[Sequence[Array]], list[Array]], arrays: Sequence[Array]) -> list[Array]:
    """Run on a power of two of rows, by repeating the last."""
    count = len(arrays[0])
    if (size := 1 << (count - 1).bit_length()) == count:
        return run(arrays)
    rows = np.minimum(np.arange(size), count - 1)
    return [y[:count] for y in run([x[rows] for x in arrays])]


def _filled(x: Tensor, examples: int, size: int) -> list[int]:
    sizes = enumerate((None, None) if x.shape is None else x.shape)
    return [(size if axis else examples) if n is None else n for axis, n in sizes]


def _agree(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype.kind in "iub":
        return np.array_equal(a, b)
    tolerance = 1e-4 if a.dtype.itemsize > 2 else 1e-2
    a, b = a.astype(np.float64), b.astype(np.float64)
    scale = np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.allclose(a, b, rtol=0, atol=tolerance * scale)
