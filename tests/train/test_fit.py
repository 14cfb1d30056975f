import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, DataSet, MultiLayerNetwork, NumericalError, nn, train
from samediff.train import bundle, trainer

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(50, 4)).astype(np.float32), RNG.integers(3, size=50)


@pytest.fixture(params=["bundled", "step by step"], autouse=True)
def _both_ways_to_dispatch(request, monkeypatch):
    if request.param != "bundled":
        monkeypatch.setattr(bundle, "limits", lambda *_: None)


def classifier(**settings):
    layers = [nn.Dense(5, activation="tanh"), nn.Dropout(rate=0.2), nn.Output(3)]
    return MultiLayerNetwork(nn.VectorInput(4), layers, seed=1, **settings)


def one_weight(updater, weight=1.0):
    net = MultiLayerNetwork(
        nn.VectorInput(1), [nn.Output(1, loss="mse", bias=False)], updater=updater
    )
    net.set_params([weight])
    return net


ONE = DataSet([[1.0]], [0.0])  # The score is the weight squared.


def test_sgd_by_hand_through_more_steps_than_the_device_keeps_scores_for():
    net = one_weight(train.Sgd(0.001))
    history = net.fit(ONE, epochs=700)
    assert_allclose(history.scores, 0.998 ** (2 * np.arange(700)), rtol=1e-4)
    assert (net.iteration, net.epoch) == (700, 0)


def test_each_epoch_sees_every_example_once_in_a_new_order():
    net, values = one_weight(train.Sgd(0)), np.arange(10.0)
    history = net.fit(values[:, None], np.zeros(10), epochs=2, batch_size=1)
    first, second = np.sqrt(history.scores).reshape(2, 10).tolist()
    assert sorted(first) == sorted(second) == list(values) != first != second
    assert history.epoch_scores == [28.5, 28.5]

    in_order = net.fit(values[:, None], np.zeros(10), batch_size=4, shuffle=False)
    assert_allclose(in_order.scores, [3.5, 31.5, 72.5])  # The short last batch is kept.
    assert (net.iteration, net.epoch) == (23, 3)


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_epoch_of_many_batches_takes_each_example_once(shuffle):
    net, values = one_weight(train.Sgd(0)), np.arange(1201.0)
    history = net.fit(values[:, None], np.zeros(1201), epochs=2, batch_size=2, shuffle=shuffle)
    for scores in np.reshape(history.scores, (2, 601)):
        assert_allclose(2 * scores[:-1].sum() + scores[-1], (values**2).sum(), rtol=1e-6)
        assert shuffle != np.allclose(scores[:-1], (values[:-1] ** 2).reshape(-1, 2).mean(1))


def test_a_listener_changes_no_bit_of_a_long_epoch():
    x, y = np.tile(X, (5, 1)), np.tile(Y, 5)
    alone, watched = classifier(), classifier()
    first = alone.fit(x, y, epochs=2, batch_size=3)
    assert watched.fit(x, y, epochs=2, batch_size=3, listeners=[train.Listener()]) == first
    assert_array_equal(alone.params(), watched.params())


class Recorder(train.Listener):
    def __init__(self):
        self.events = []

    def on_epoch_start(self, model):
        self.events.append(("start", model.epoch))

    def on_iteration(self, model, iteration):
        self.events.append((iteration.number, iteration.epoch, model.iteration, iteration.score))

    def on_epoch_end(self, model):
        self.events.append(("end", model.epoch))


def test_listeners_see_each_step_and_change_no_bit(capsys):
    watched, alone, recorder = classifier(), classifier(), Recorder()
    watched.fit(X, Y, epochs=2, batch_size=30, listeners=[recorder, train.ScoreListener(3)])
    s = alone.fit(X, Y, epochs=2, batch_size=30).scores
    assert recorder.events == [
        *[("start", 0), (0, 0, 1, s[0]), (1, 0, 2, s[1]), ("end", 1)],
        *[("start", 1), (2, 1, 3, s[2]), (3, 1, 4, s[3]), ("end", 2)],
    ]
    assert_array_equal(watched.params(), alone.params())
    printed = capsys.readouterr()
    assert printed.out == "".join(f"Score at iteration {i} is {s[i]:.6g}\n" for i in (0, 3))
    assert not printed.err


def test_the_host_seldom_waits_for_a_listener_that_reads_nothing(monkeypatch):
    monkeypatch.setattr("samediff.train.loop._SECONDS_BETWEEN_READS", 1e9)
    net, reads, read = classifier(), [], trainer.Trainer.read
    monkeypatch.setattr(trainer.Trainer, "read", lambda *args: reads.append(1) or read(*args))
    net.fit(X, Y, batch_size=1, listeners=[train.Listener()])
    assert len(reads) <= 3


def test_the_progress_bar_shows_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    classifier().fit(X, Y, epochs=2, batch_size=25)
    assert "4/4" in capsys.readouterr().err
    classifier().fit(X, Y, batch_size=25, progress=False)
    assert not capsys.readouterr().err


def test_an_iterator_may_refill_its_buffer_and_read_the_model():
    net, reference, seen = classifier(), classifier(), []

    def refilled():
        x, y = np.empty_like(X[:5]), np.empty_like(Y[:5])
        for start in range(0, 50, 5):
            x[:], y[:] = X[start : start + 5], Y[start : start + 5]
            yield x, y
            if start == 30:
                seen.append(net.iteration)

    net.fit(refilled())
    reference.fit(X, Y, batch_size=5, shuffle=False)
    assert_array_equal(net.params(), reference.params())
    assert seen == [7]


def test_fitting_again_compiles_nothing(no_compiling):
    net = classifier()
    net.fit(X, Y, batch_size=10)
    net.set_params(net.params())
    with no_compiling():
        net.fit(X.astype(np.float64), Y, epochs=3, batch_size=10)
        net.fit(DataSet(X[:10], Y[:10]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_nan_loss_stops_training_where_it_was(bad):
    x = X.copy()
    x[37, 1] = bad
    layers = [nn.BatchNorm(), nn.Output(3)]
    net, reference = (MultiLayerNetwork(nn.VectorInput(4), layers, seed=0) for _ in range(2))
    with pytest.raises(NumericalError, match=r"at iteration 7 \(epoch 0\)"):
        net.fit(x, Y, epochs=100, batch_size=5, shuffle=False)
    reference.fit(X[:35], Y[:35], batch_size=5, shuffle=False)
    assert (net.iteration, net.epoch) == (7, 0)
    assert_array_equal(net.params(), reference.params())
    assert_array_equal(net.updater_state(), reference.updater_state())
    assert net.fit(DataSet(X[:5], Y[:5])).scores == reference.fit(DataSet(X[:5], Y[:5])).scores


@pytest.mark.parametrize("updater", [train.Sgd(5), train.Sgd(3e38), train.Nesterovs(1e20)], ids=str)
def test_divergence_leaves_everything_finite(updater):
    net = one_weight(updater)
    with pytest.raises(NumericalError, match="lower the learning rate") as caught:
        net.fit([ONE], epochs=1000)
    assert f"iteration {net.iteration} (epoch {net.iteration})" in str(caught.value)
    assert np.isfinite([*net.params(), *net.updater_state()]).all()


def test_a_finite_loss_with_a_nan_gradient_stops_training():
    class Root(nn.Layer):
        def forward(self, params, x, *, ctx):
            return x**0.5

    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Dense(1), Root(), nn.Output(2)], seed=0)
    assert np.isfinite(net.score([[0.0]], [1]))
    with pytest.raises(NumericalError, match="iteration 0"):
        net.fit([[0.0]], [1])
    assert np.isfinite(net.params()).all()


def test_ctrl_c_still_works_after_one_that_came_at_the_very_end():
    net, handler = one_weight(train.Sgd(0.1)), signal.getsignal(signal.SIGINT)
    net.fit(ONE)
    signal.signal(signal.SIGINT, net._store.trainer._guard._on_signal)
    try:
        net.fit(ONE)
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, handler)


def test_ctrl_c_inside_a_step_waits_for_its_end():
    net, handler = one_weight(train.Sgd(0.1)), signal.getsignal(signal.SIGINT)
    owner = net._store.trainer
    step = owner._step

    def interrupted(*args, **which):
        state = step(**which)(*args)  # The old arrays are gone, and the new not yet stored.
        signal.raise_signal(signal.SIGINT)
        return state

    owner._step = lambda **which: partial(interrupted, **which)
    with pytest.raises(KeyboardInterrupt):
        net.fit(ONE, epochs=5)
    assert (net.iteration, net.params()) == (1, pytest.approx([0.8]))
    assert signal.getsignal(signal.SIGINT) is handler


def test_ctrl_c_in_an_iterator_is_not_held_back_and_loses_no_step():
    def batches():
        yield from [ONE] * 5
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the iterator went on")

    net = one_weight(train.Sgd(0.1))
    with pytest.raises(KeyboardInterrupt):
        net.fit(batches())
    assert net.params() == pytest.approx([0.8**5])


def test_other_threads_may_predict_during_fit():
    net, reference, done = classifier(), classifier(), threading.Event()

    def predict():
        sums = [net.output(X).sum(1)]
        while not done.is_set():
            sums.append(net.output(X).sum(1))
        return sums

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(predict) for _ in range(2)]
        try:
            net.fit(X, Y, epochs=30, batch_size=5)
        finally:
            done.set()
        for reader in readers:
            assert_allclose(reader.result(), 1, rtol=1e-5)
        pool.submit(reference.fit, X, Y, epochs=30, batch_size=5).result()
    assert_array_equal(net.params(), reference.params())


def test_fit_inside_fit_is_refused():
    class Nested(train.Listener):
        def on_epoch_start(self, model):
            model.fit(X, Y)

    with pytest.raises(ConfigError, match="already in `fit`"):
        classifier().fit(X, Y, listeners=[Nested()])


def test_an_option_that_xla_has_dropped_is_left_out(monkeypatch):
    monkeypatch.setattr(bundle, "_XLA_OPTIONS", {"xla_cpu_no_such_option": True})
    assert bundle.compiler_options.__wrapped__() == {}
