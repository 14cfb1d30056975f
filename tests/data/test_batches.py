"""Iterators, what follows them, and their place in `fit`."""

import copy
import itertools
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataError, DataSet, MultiLayerNetwork, nn, train
from samediff.data import Batches, DataSetIterator, Standardizer
from samediff.data.threads import read_ahead

X = np.random.default_rng(0).normal(5, 2, (20, 3)).astype("float32")
DATA = DataSet(X, np.arange(20) % 2)
NUMBERS = DataSet(np.arange(10))


def listed(batches):
    return [batch.features.tolist() for batch in batches]


def prefetching():
    return [thread for thread in threading.enumerate() if "prefetch" in thread.name]


class Counted(DataSetIterator):
    reads = 0

    def _take(self, rows, epoch):
        self.reads += 1
        return super()._take(rows, epoch)


@pytest.fixture(scope="module")
def untrained():
    return MultiLayerNetwork(nn.VectorInput(3), [nn.Dropout(rate=0.2), nn.Output(2)], seed=1)


def test_batches_in_order():
    assert listed(DataSetIterator(NUMBERS, batch_size=4)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    dropping = DataSetIterator(NUMBERS, batch_size=4, drop_last=True)
    assert len(dropping) == len(listed(dropping)) == 2


def test_several_inputs_and_their_masks_are_shuffled_together():
    ids = np.arange(10)
    data = DataSet([ids, ids + 10], [ids + 20, ids + 30], [None, ids + 40], [ids + 50, None])
    for batch in DataSetIterator(data, batch_size=3, shuffle=True):
        arrays = [*batch.features, *batch.labels, batch.features_mask[1], batch.labels_mask[0]]
        assert_array_equal(arrays, batch.features[0] + np.arange(0, 60, 10)[:, None])


SHUFFLED = {
    "indexed": lambda seed: DataSetIterator(NUMBERS, batch_size=3, shuffle=True, seed=seed),
    "stream": lambda seed: DataSetIterator(NUMBERS, batch_size=4).rebatch(
        3, shuffle_buffer=7, seed=seed
    ),
}


@pytest.mark.parametrize("kind", SHUFFLED)
def test_an_epoch_follows_from_the_seed_and_its_number(kind):
    batches = SHUFFLED[kind](1).map(lambda batch: batch).prefetch()
    first, second = listed(batches), listed(batches)
    assert [*map(len, first)] == [3, 3, 3, 1]
    assert sorted(itertools.chain(*second)) == [*range(10)]
    assert second != first != listed(SHUFFLED[kind](2))
    for start in range(6):
        assert listed(batches.epoch(1, start)) == second[start:]


def test_a_source_may_refill_its_arrays():
    def refilling(epoch):
        buffer = np.zeros(1)
        for buffer[0] in range(epoch, epoch + 5):
            yield DataSet(buffer)

    batches = Batches.of(refilling).rebatch(2)
    assert listed([*batches.epoch(3)]) == [[3, 4], [5, 6], [7]]
    assert batches.steps is None
    with pytest.raises(TypeError, match="no length"):
        len(batches)


def test_prefetch_reads_ahead_but_not_far():
    reached, read = threading.Event(), []

    def endless(_):
        for number in itertools.count():
            read.append(number)
            if number == 3:
                reached.set()
            yield NUMBERS

    for _ in Batches.of(endless).prefetch(3):
        assert reached.wait(60)
        break
    assert read == [0, 1, 2, 3]
    assert not prefetching()


def test_an_error_in_the_thread_comes_after_the_good_batches():
    def failing(_):
        yield NUMBERS
        raise KeyError("the second")

    batches = iter(Batches.of(failing).prefetch())
    assert len(next(batches)) == 10
    with pytest.raises(KeyError, match="the second"):
        next(batches)
    assert not prefetching()


def test_the_thread_ends_with_fit_though_the_traceback_lives(untrained):
    class CtrlC(train.Listener):
        def on_iteration(self, model, iteration):
            assert prefetching()
            signal.raise_signal(signal.SIGINT)

    net, batches = copy.deepcopy(untrained), DataSetIterator(DATA, batch_size=4).prefetch()
    with pytest.raises(KeyboardInterrupt) as interrupt:
        net.fit(batches, listeners=[CtrlC()])
    with pytest.raises(samediff.ShapeError) as mistake:
        net.fit(batches.map(lambda batch: (batch.features[:, :2], batch.labels)))
    assert interrupt.tb is not mistake.tb
    assert (net.iteration, prefetching()) == (1, [])


@pytest.mark.parametrize("kind", ["indexed", "no length", "stream"])
def test_a_resumed_fit_ends_bit_identical(untrained, tmp_path, kind):
    source = Counted(DATA, batch_size=4, shuffle=True, seed=7)

    class Lengthless(Batches):
        epoch = source.epoch

    streams = {"no length": Lengthless(), "stream": source.rebatch(4, shuffle_buffer=9)}
    batches = streams.get(kind, source).normalized(Standardizer().fit(X)).prefetch()
    unbroken, checkpoints = (
        copy.deepcopy(untrained),
        train.CheckpointListener(tmp_path, every_iterations=8),
    )
    unbroken.fit(batches, epochs=3, listeners=[checkpoints])
    resumed, source.reads = samediff.load(checkpoints.paths[0]), 0
    assert (resumed.iteration, resumed.epoch) == (8, 1)
    resumed.fit(batches, epochs=3, resume=True)
    assert source.reads == (10 if kind == "stream" else 7)
    assert resumed.params().tobytes() == unbroken.params().tobytes()
    assert resumed.updater_state().tobytes() == unbroken.updater_state().tobytes()


def test_a_normalizer_is_fitted_on_an_iterator_and_attached_to_it():
    batches = DataSetIterator(DATA, batch_size=6)
    scaled = DataSet.merge(batches.normalized(Standardizer().fit(batches)))
    assert_allclose(scaled.features, (X - X.mean(0)) / X.std(0), atol=1e-5)


def test_mistakes_are_named(untrained):
    batches = DataSetIterator(DATA)
    for call, error, message in [
        (lambda: DataSetIterator(X), ConfigError, "needs a DataSet"),
        (lambda: DataSetIterator(DATA, batch_size=0), ConfigError, "`batch_size` of DataSetIt"),
        (lambda: Batches.of(iter([DATA])), ConfigError, "can be read again"),
        (lambda: batches.normalized(None), ConfigError, "must be a Normalizer"),
        (lambda: batches.prefetch(0), ConfigError, "`batches` of prefetch"),
        (lambda: [*batches.map(print).prefetch()], DataError, "batch 0 is of type NoneType"),
        (lambda: untrained.fit(batches, shuffle=False), ConfigError, "Give them to the iterator"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_reader_may_be_closed_in_its_own_thread_as_by_the_garbage_collector():
    abandoned, closed = threading.Event(), threading.Event()

    def items():
        yield "first"
        abandoned.wait()
        reader.close()
        closed.set()

    reader = read_ahead(items(), "test", 1)
    assert next(reader) == "first"
    abandoned.set()
    assert closed.wait(60)
