"""Sequences in pieces: truncated backpropagation, and stepping."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataError, DataSet, MultiLayerNetwork, ShapeError, UnsupportedError, nn, train

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(3, 2, 23)), RNG.integers(2, size=(3, 23))


def lstm(**settings):
    settings = {"updater": train.Sgd(0.1), "seed": 0, "dtype": "float64"} | settings
    return MultiLayerNetwork(nn.SequenceInput(2), [nn.LSTM(3), nn.RnnOutput(2)], **settings)


def test_a_batch_shorter_than_a_piece_is_one_ordinary_step():
    net, short = lstm(tbptt=10), DataSet(X[..., :4], Y[:, :4])
    expected = net.params() - 0.1 * net.gradient(short)
    assert len(net.fit(short).scores) == net.iteration == 1
    assert_allclose(net.params(), expected, rtol=1e-12)


def test_each_piece_is_a_step_from_the_state_that_the_last_left():
    torch = pytest.importorskip("torch")
    net = lstm(tbptt=10)
    w, rw, b, out_w, out_b = weights = [
        torch.tensor(x, requires_grad=True) for x in net.param_table.values()
    ]
    expected = []
    for _ in range(2):  # The second batch starts afresh.
        h = c = torch.zeros(3, 3, dtype=torch.float64)
        for start in (0, 10, 20):
            loss, h, c = 0, h.detach(), c.detach()
            for step in range(start, min(start + 10, 23)):
                new, forget, out, write = (torch.tensor(X[..., step]) @ w + h @ rw + b).chunk(4, 1)
                c = forget.sigmoid() * c + write.sigmoid() * new.tanh()
                h = out.sigmoid() * c.tanh()
                loss += torch.nn.functional.cross_entropy(
                    h @ out_w + out_b, torch.tensor(Y[:, step])
                )
            expected.append(loss.item())
            for weight, grad in zip(weights, torch.autograd.grad(loss, weights), strict=True):
                weight.data -= 0.1 * grad
    assert_allclose(net.fit(DataSet(X, Y), epochs=2).scores, expected, rtol=1e-10)
    assert net.iteration == 6
    assert_allclose(net.param_table["0_RW"], rw.detach(), rtol=1e-10)


def test_training_resumes_in_the_middle_of_a_sequence(tmp_path):
    net, batches = lstm(tbptt=10), [DataSet(X[..., :20], Y[:, :20])] * 2
    checkpoints = train.CheckpointListener(tmp_path, every_iterations=3)
    net.fit(batches, epochs=2, listeners=[checkpoints])
    resumed = samediff.load(checkpoints.paths[0])
    assert len(resumed.fit(batches, epochs=2, resume=True).scores) == 5
    assert_array_equal(resumed.params(), net.params())


@pytest.mark.parametrize("channels_last", [False, True])
def test_stepping_gives_what_the_whole_sequence_does(no_compiling, channels_last):
    kind = nn.SequenceInput(2, 23, channels_last=channels_last)
    net = MultiLayerNetwork(kind, [nn.SimpleRnn(2), nn.LSTM(3), nn.RnnOutput(2)], seed=0)

    def laid_out(x):
        return x.swapaxes(1, 2) if channels_last else x

    whole = laid_out(net.output(laid_out(X)))
    assert_allclose(laid_out(net.rnn_time_step(laid_out(X[..., :5]))), whole[..., :5], rtol=1e-5)
    after_five = net.rnn_state
    assert_allclose(net.rnn_time_step(X[..., 5]), whole[..., 5], rtol=1e-5)
    with no_compiling():
        assert_allclose(net.rnn_time_step(X[..., 6]), whole[..., 6], rtol=1e-5)
        assert not copy.deepcopy(net).rnn_state
        net.rnn_state = after_five
        assert_allclose(net.rnn_time_step(X[..., 5]), whole[..., 5], rtol=1e-5)
        with pytest.raises(ShapeError, match=r"middle of 3 sequences, but got 1.*rnn_clear_state"):
            net.rnn_time_step(X[:1, :, 0])
        with pytest.raises(ShapeError, match="`rnn_state` expected"):
            net.rnn_state = {"0": after_five["0"]}
        net.rnn_clear_state()
        assert_allclose(net.rnn_time_step(X[..., 0]), whole[..., 0], rtol=1e-5)


def test_pieces_with_no_sequence_to_cut_are_named():
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(2)], tbptt=5)
    with pytest.warns(UserWarning, match="`tbptt=5`.*no input"):
        net.fit(DataSet(X[..., 0], Y[:, 0]))
    assert net.iteration == 1


def test_what_cannot_go_in_pieces_is_named():
    def fit(layer, labels):
        layers = [layer, nn.RnnOutput(2)]
        MultiLayerNetwork(nn.SequenceInput(2), layers, tbptt=5).fit(DataSet(X, labels))

    with pytest.raises(UnsupportedError, match=r"'0' \(Bidirectional\).*`tbptt`.*whole sequence"):
        fit(nn.Bidirectional(nn.SimpleRnn(2)), Y)
    with pytest.raises(ShapeError, match=r"lengths \[22, 23\]"):
        fit(nn.Conv1D(2, 2), Y[:, 1:])


def test_stepping_refuses_a_mask():
    with pytest.raises(DataError, match="`rnn_time_step` takes no mask"):
        lstm().rnn_time_step(DataSet(X, features_mask=Y))


@pytest.mark.parametrize("pool", [nn.GlobalPool("avg"), nn.LastTimeStep(nn.SimpleRnn(2))])
def test_a_piece_with_nothing_to_pool_is_named_before_any_step(no_compiling, pool):
    net = MultiLayerNetwork(nn.SequenceInput(2), [pool, nn.Output(2)], tbptt=10)
    mask = np.arange(23) < np.array([[23], [15], [21]])
    with no_compiling(), pytest.raises(DataError, match=r"'0'.*`tbptt`.*example 1 "):
        net.fit(DataSet(X, Y[:, 0], features_mask=mask))
    assert net.iteration == 0


def test_a_listener_counts_passes_over_a_whole_data_set_not_its_pieces():
    listener = train.EarlyStopping(lambda model: 0, every_epochs=2)
    lstm(tbptt=10).fit(DataSet(X[..., :20], Y[:, :20]), epochs=4, listeners=[listener])
    assert [*listener.scores] == [4, 8]
