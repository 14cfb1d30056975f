import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import rnn
from tests.ops.cases.rnn import GRU, LENGTHS, LSTM, SRU, C, H, X

STEP = X[..., 0]


def test_gru_is_dl4js(dl4j):
    [expected] = dl4j.op("rnn.gru", X.transpose(2, 0, 1), H, *GRU)
    assert_allclose(rnn.gru(X, *GRU, H)[0], expected.transpose(1, 2, 0))


def test_gru_cell_is_dl4js_with_the_reset_before_the_product(dl4j):
    w, b = np.vstack(GRU[:2]), GRU[2]
    weights = {"ruWeight": w[:, :4], "cWeight": w[:, 4:], "ruBias": b[:4], "cBias": b[4:]}
    *_, expected = dl4j.op("rnn.gruCell", STEP, H, weights)
    assert_allclose(rnn.gru_cell(STEP, *GRU, H, reset_after=False), expected)


def test_lstm_cell_is_dl4js_with_the_middle_blocks_swapped(dl4j):
    (w, rw, b), peepholes = LSTM, H
    order = np.arange(8).reshape(4, 2)[[0, 2, 1, 3]].ravel()
    gates = zip(("input", "forget", "output"), peepholes, strict=True)
    weights = {f"{gate}PeepholeWeights": row for gate, row in gates}
    weights |= {"weights": np.vstack([w, rw])[:, order], "bias": b[order]}
    settings = {"peepHole": True, "forgetBias": 1.0, "clippingCellValue": 0.5}
    _, c, *_, h = dl4j.op("rnn.lstmCell", STEP, C, H, weights, settings)

    b = b + np.repeat([0, 1, 0, 0], 2)
    assert_allclose(rnn.lstm_cell(STEP, w, rw, b, H, C, peepholes.ravel(), cell_clip=0.5), (h, c))


@pytest.mark.parametrize(
    ("run", "weights"), [(rnn.lstm_layer, LSTM), (rnn.gru, GRU), (rnn.sru, SRU)]
)
def test_padding_reaches_neither_results_nor_gradients(run, weights):
    x = np.where(np.arange(5) < LENGTHS[:, None, None], X, np.nan)
    y, *state = run(x, *weights, lengths=LENGTHS, direction="backward")
    alone, *its_state = run(X[1:2, :, :2], *weights, direction="backward")
    assert_allclose(y[1], np.pad(alone[0], [(0, 0), (0, 3)]))
    assert_allclose(np.array(state)[:, 1], np.array(its_state)[:, 0])

    slopes = jax.jit(jax.grad(lambda w: run(x, w, *weights[1:], lengths=LENGTHS)[0].sum()))
    assert np.isfinite(slopes(weights[0])).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rnn.lstm_layer(STEP, *LSTM), ShapeError, r"be \(batch, features, time\)"),
        (lambda: rnn.lstm_layer(X.mT, *LSTM), ShapeError, r"`w` .*\(5, 8\).*features, time\)"),
        (lambda: rnn.lstm_layer(X, *LSTM, H[:1]), ShapeError, r"`h` must have the shape \(3, 2\)"),
        (lambda: rnn.gru(X, *GRU, direction="bidirectional"), ShapeError, "two directions"),
        (lambda: rnn.gru(X, *LSTM), ShapeError, r"`rw` must have the shape \(2, 6\)"),
        (lambda: rnn.gru_cell(X, *GRU), ShapeError, "one step"),
        (lambda: rnn.sru(X, SRU[1]), ShapeError, "`w` must be a matrix"),
        (lambda: rnn.gru(X, *GRU, lengths=[1, 2]), ShapeError, r"`lengths` of rnn.gru .*\(3,\)"),
        (lambda: rnn.gru(X, *GRU, lengths=[1, 2, 6]), DataError, "from 0 to 5"),
        (lambda: rnn.gru(X, *GRU, direction="reverse"), ConfigError, "`direction` of rnn.gru"),
        (lambda: rnn.gru(X, *GRU, activation="tan"), ConfigError, "Did you mean 'tanh'"),
        (lambda: rnn.lstm_cell(STEP, *LSTM, cell_clip=0), ConfigError, "`cell_clip`"),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
