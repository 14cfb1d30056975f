"""What `samediff train` trains: a model, its examples, and those that it is judged on."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from samediff import DataSet, nn
from samediff.arrays import Array
from samediff.cli import _images
from samediff.cli._console import note
from samediff.cli._data import ARRAYS, IMAGES, Data, refuse
from samediff.cli._examples import read_examples
from samediff.cli._model import Model
from samediff.cli._new_network import for_arrays, new_network
from samediff.cli._tables import Reader, fit_encoder
from samediff.data import Batches, ImageScaler, Standardizer
from samediff.data.batches import reading
from samediff.data.encoding.encoder import joined
from samediff.data.encoding.iterator import buffer_rows, cut, shuffled
from samediff.data.encoding.rows import is_named
from samediff.data.statistics import SMALLEST_SPREAD
from samediff.errors import ConfigError, DataError

_FEWEST_TO_SPLIT, _MOST_HELD_OUT = 50, 5000
_MOST_BYTES = 200 << 20  # Features that take more are read anew in each epoch.
_HELD_OUT = "examples held out from training"
_SEEN = "the training examples; expect less on new ones"


class Lesson(NamedTuple):
    """`training` is as the network sees it, and `testing` in its own units."""

    model: Model
    training: DataSet | Batches
    examples: int
    testing: Iterable[DataSet]
    scope: str


class Wishes(NamedTuple):
    """What the command line says of a new network."""

    task: str | None
    kinds: Mapping[str, str]
    seed: int


def lesson(data: Data, start: Model | None, wishes: Wishes) -> Lesson:
    """Read `data` for the model `start`, or for a new one."""
    if data.kind in (ARRAYS, IMAGES):
        refuse(data.kind, {"--column": wishes.kinds or None})
    prepare = {ARRAYS: _from_arrays, IMAGES: _from_images}.get(data.kind, _from_table)
    return prepare(data, start, wishes)


def batch_size(examples: int) -> int:
    return 32 if examples < 10_000 else 64 if examples < 1_000_000 else 256


def usual_epochs(examples: int) -> int:
    """Enough for about 1,500 updates, within limits."""
    return min(max(round(1500 / math.ceil(examples / batch_size(examples))), 3), 200)


def _from_arrays(data: Data, start: Model | None, wishes: Wishes) -> Lesson:
    examples, *tests = read_examples(data.paths[0], data.label)
    classify = None if wishes.task is None else wishes.task == "classification"
    model = start or Model(for_arrays(examples, classify=classify, seed=wishes.seed))
    training, testing, scope = _split(model, model.dataset(examples), not (start or tests))
    if tests:
        testing, scope = model.dataset(tests[0]), "the file's test examples"
    if start is None:
        scaler = Standardizer(labels=not model.classifies, channels_last=model.channels_last)
        std = scaler.fit(training).std
        assert std is not None
        std[std <= SMALLEST_SPREAD] = 1  # Else a later value would be multiplied by 100,000.
        model.net.normalizer = scaler
    return Lesson(model, model.normalized(training), len(training), [testing], scope)


def _from_images(data: Data, start: Model | None, wishes: Wishes) -> Lesson:
    if wishes.task == "regression":
        raise ConfigError("Folders of images are classes. For regression, save an .npz.")
    loader = _images.loader_of(start) if start else _images.new_loader(data)
    folder = _images.open_folder(data, loader, seed=start.net.seed if start else wishes.seed)
    count, names = len(folder.indices), folder.class_names
    folder.batch_size = batch_size(count)
    if (model := start) is None:
        if len(names) < 2:
            raise DataError(f"{data.paths[0]} has only one class, {names[0]!r}. Add a folder.")
        source = nn.ImageInput(loader.height, loader.width, loader.channels)
        model = Model(new_network(source, names, examples=count, seed=wishes.seed))
        model.net.normalizer = ImageScaler(low=-1)
    model.net.preprocessing = loader
    if 4 * count * math.prod(loader.shape) <= _MOST_BYTES and not loader.transforms:
        return _in_memory(model, joined([*_images.labelled(folder, model, data)]), not start)
    if start or count < _FEWEST_TO_SPLIT:
        tested, scope = _images.open_folder(data, loader, augment=False), _SEEN
    else:
        folder, tested = folder.split(count - count // held_out_stride(count), stratify=True)
        scope = _HELD_OUT
    training = _images.labelled(folder, model, data).map(model.normalized)
    return Lesson(
        model, training, len(folder.indices), _images.labelled(tested, model, data), scope
    )


def _from_table(data: Data, start: Model | None, wishes: Wishes) -> Lesson:
    if (model := start) is not None:
        reader, total = Reader(model, data, labelled=True), 0
    else:
        encoder, table = fit_encoder(data, wishes.kinds, wishes.task)
        source, total = nn.VectorInput(*encoder.shape), encoder._rows
        net = new_network(
            source, encoder.class_names, examples=total, seed=wishes.seed, guessed=not wishes.task
        )
        net.preprocessing, net.normalizer = encoder, encoder.standardizer()
        if encoder._is_plain and is_named(table.names):
            net.feature_names = encoder.feature_names
        reader = Reader(model := Model(net), data, table, labelled=True)

    held = _held_out(total, wishes.seed)
    survey = _Survey.of(reader.parts(remarks=bool(start)), held)
    if survey.all is not None:
        return _in_memory(model, survey.all, not start)
    note("The table is too large for memory, so it is read anew in each epoch.")
    if model.classifies and survey.changes < survey.examples / survey.buffer:
        note("Its rows are sorted by class, which a buffer cannot undo. Shuffle the file first.")

    def parts(_: int) -> Iterator[DataSet]:
        for part, chosen in _marked(reader.parts(), held):
            yield model.normalized(part[~chosen] if chosen.any() else part)

    count = survey.examples - len(held)
    training = _Mixed(Batches.of(parts).prefetch(1), count, survey.buffer, model.net.seed)
    testing = (survey.held, _HELD_OUT) if len(held) else (reader.parts(), _SEEN)
    return Lesson(model, training, count, *testing)


class _Survey(NamedTuple):
    """What one pass shows of a table's examples."""

    all: DataSet | None
    """None if they are too many."""
    held: list[DataSet]
    examples: int
    changes: int
    """How often a label differs from the one before."""
    buffer: int

    @classmethod
    def of(cls, parts: Iterable[DataSet], held: Array) -> "_Survey":
        kept, aside, count, changes = list[DataSet](), list[DataSet](), 0, 0
        for part, chosen in _marked(parts, held):
            count, width = count + len(part), math.prod(part.features.shape[1:])
            changes += int(np.count_nonzero(np.diff(part.labels, axis=0)))
            kept = [*kept, part] if 8 * count * width <= _MOST_BYTES else []
            aside += [part[chosen]] if len(held) else []
        aside = aside and [joined(aside)]
        return cls(joined(kept) if kept else None, aside, count, changes, buffer_rows(width))


@dataclass
class _Mixed(Batches):
    """Shuffled batches, from `count` examples that come in large parts."""

    parts: Batches
    count: int
    buffer: int
    seed: int

    @property
    def steps(self) -> int:
        return math.ceil(self.count / batch_size(self.count))

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        with reading(self.parts.epoch(number)) as parts:
            mixed = shuffled(parts, self.buffer, self.seed, number)
            yield from islice(cut(mixed, batch_size(self.count)), start, None)


def _marked(parts: Iterable[DataSet], rows: Array) -> Iterator[tuple[DataSet, Array]]:
    """Each part, and which of its examples have a number among `rows`."""
    start = 0
    for part in parts:
        yield part, np.isin(np.arange(start, start := start + len(part)), rows)


def _held_out(count: int, seed: int) -> Array:
    """The numbers of the rows to set aside in a table that is not in memory."""
    return np.random.default_rng(seed).choice(count, count // held_out_stride(count), replace=False)


def held_out_stride(count: int) -> int:
    return max(5, math.ceil(count / _MOST_HELD_OUT))


def _in_memory(model: Model, data: DataSet, hold_out: bool) -> Lesson:
    training, testing, scope = _split(model, data, hold_out)
    return Lesson(model, model.normalized(training), len(training), [testing], scope)


def _split(model: Model, data: DataSet, hold_out: bool) -> tuple[DataSet, DataSet, str]:
    """Set aside every fifth example of each class at random, or fewer if there are very many."""
    if not hold_out or len(data) < _FEWEST_TO_SPLIT:
        return data, data, _SEEN
    order, groups = (
        np.random.default_rng(model.net.seed).permutation(len(data)),
        np.zeros(len(data)),
    )
    if model.classifies and not model.per_step:
        groups = data.labels if data.labels.ndim == 1 else data.labels.argmax(1)
    order = order[np.argsort(groups[order], kind="stable")]
    rank = np.arange(len(data)) - np.searchsorted(groups[order], groups[order])
    if not (held := (rank + 1) % held_out_stride(len(data)) == 0).any():
        return data, data, _SEEN
    return data[np.sort(order[~held])], data[np.sort(order[held])], _HELD_OUT
