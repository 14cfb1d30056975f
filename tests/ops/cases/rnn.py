import numpy as np
from scipy.special import expit

from tests.ops.case import Case, normal
from tests.ops.peer import torch

X = normal(3, 4, 5)  # Three sequences with four features and five steps, into two units.
MASK = np.array([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1], [1, 0, 0, 0, 0]])
LENGTHS = np.array([5, 2, 3])
H, C = normal(2, 3, 2)
LSTM = [normal(4, 8), normal(2, 8), normal(8)]
GRU = [normal(4, 6), normal(2, 6), normal(6)]
SRU = [normal(4, 12), normal(8)]


def torch_lstm(x, w, rw, b, mask):
    """PyTorch's cell, whose blocks are input, forget, candidate and output."""
    order = torch.arange(8).reshape(4, 2)[[3, 1, 0, 2]].ravel()
    state, outputs = (torch.zeros(3, 2, dtype=x.dtype),) * 2, []
    for t in range(x.shape[2]):
        state = torch.lstm_cell(x[..., t], state, w.T[order], rw.T[order], b[order], 0 * b)
        state = tuple(part * mask[:, t, None] for part in state)
        outputs.append(state[0])
    return torch.stack(outputs, -1)


def graves_lstm(x, w, rw, b, mask, h, c, peepholes):
    outputs = []
    for t in range(x.shape[2]):
        z, f, o, i = np.split(x[..., t] @ w + h @ rw + b, 4, axis=1)
        c = expit(f + c * peepholes[:, 0]) * c + expit(i + c * peepholes[:, 2]) * np.tanh(z)
        h = expit(o + c * peepholes[:, 1]) * np.tanh(c)
        h, c = h * mask[:, t, None], c * mask[:, t, None]
        outputs.append(h)
    return np.stack(outputs, -1), h, c


def torch_simple_rnn(x, w, rw, b, mask):
    h, outputs = torch.zeros(3, 2, dtype=x.dtype), []
    for t in range(x.shape[2]):
        outputs.append(
            h := torch.rnn_tanh_cell(x[..., t], h, w.T, rw.T, b, 0 * b) * mask[:, t, None]
        )
    return torch.stack(outputs, -1)


def torch_normalized_rnn(x, w, rw, b, _, h, gain):
    def normalized(z, gain):
        return torch.nn.functional.layer_norm(z, (3,), gain, eps=0)

    outputs = []
    for step in x.unbind(2):
        h = torch.tanh(normalized(step @ w, gain[:3]) + normalized(h @ rw, gain[3:]) + b)
        outputs.append(h)
    return torch.stack(outputs, -1)


def torch_recurrent_attention(x, w, rw, b, wq, wk, wv, wo, mask):
    keys, values = ((weights @ x[:, None]).mT for weights in (wk, wv))
    outputs = [torch.tanh(x[..., 0] @ w + b)]
    for t in range(1, x.shape[2]):
        query = (wq @ outputs[-1][:, None, :, None]).mT
        visible = mask[:, None, None] != 0
        seen = torch.nn.functional.scaled_dot_product_attention(query, keys, values, visible)
        outputs.append(torch.tanh(x[..., t] @ w + seen.flatten(1) @ wo @ rw + b))
    return torch.stack(outputs, -1)


def both_ways(kind, x, w, rw, b, rb, state, lengths):
    """PyTorch's bidirectional module, on packed `(batch, time, features)`."""
    parameters = {
        f"{name}_l0{suffix}": tensor[index].t()
        for name, tensor in {"weight_ih": w, "weight_hh": rw, "bias_ih": b, "bias_hh": rb}.items()
        for index, suffix in enumerate(["", "_reverse"])
    }
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
    module = kind(4, 2, bidirectional=True).double()
    y, state = torch.func.functional_call(module, parameters, (packed, state))
    return torch.nn.utils.rnn.pad_packed_sequence(y, True)[0], state


def torch_lstm_layer(x, w, rw, b, h, c, lengths):
    y, state = both_ways(torch.nn.LSTM, x, w, rw, b, 0 * b, (h, c), lengths)
    return y, *state


def torch_gru(x, w, rw, b, h, lengths, rb):
    y, h = both_ways(torch.nn.GRU, x.mT, w, rw, b, rb, h, lengths)
    return (y[..., :2] + y[..., 2:]).mT, h


def peephole_lstm(x, w, rw, b, _, __, lengths, peepholes):
    """Backward over the last `lengths` steps, with a softsign candidate and a clipped cell."""
    y, (h, c) = np.zeros((3, 2, 5)), np.zeros((2, 3, 2))
    p = peepholes.reshape(3, 2)
    for row, length in enumerate(lengths):
        for t in range(4, 4 - length, -1):
            i, f, z, o = (x[row, :, t] @ w + h[row] @ rw + b).reshape(4, 2)
            kept = expit(f + p[1] * c[row]) * c[row]
            c[row] = np.clip(kept + expit(i + p[0] * c[row]) * z / (1 + abs(z)), -0.5, 0.5)
            h[row] = y[row, :, t] = expit(o + p[2] * c[row]) * np.tanh(c[row])
    return y, h, c


def gru_reset_before(x, w, rw, b, h):
    reset, update = np.split(expit(x @ w[:, :4] + h @ rw[:, :4] + b[:4]), 2, axis=1)
    return update * h + (1 - update) * np.tanh(x @ w[:, 4:] + (reset * h) @ rw[:, 4:] + b[4:])


def sru_cell(x, w, b, c):
    z, f, r = np.split(x @ w + np.r_[np.zeros(4), b], 3, axis=1)
    c = z + expit(f) * (c - z)
    return x + expit(r) * (np.tanh(c) - x), c


def sru(x, w, b, c):
    y = np.zeros_like(x)
    for t in range(x.shape[2]):
        y[..., t], c = sru_cell(x[..., t], w, b, c)
    return y, c


def dl4j_lstm_layer(x, w, rw, b, h, c, lengths, peepholes=None, **settings):
    weights = {"weights": w, "rWeights": rw, "bias": b, "peepholeWeights": peepholes}
    settings |= {"retLastH": True, "retLastC": True}
    # Java calls these two `cLast` and `yLast`, but it uses the first as the output.
    return "rnn.lstmLayer", x, h, c, lengths.astype(np.uint32), weights, settings


TWO_LSTMS = [X.mT, normal(2, 4, 8), normal(2, 2, 8), normal(2, 8), *normal(2, 2, 3, 2), LENGTHS]
TWO_GRUS = [normal(2, 4, 6), normal(2, 2, 6), normal(2, 6), normal(2, 3, 2)]
PROJECTIONS = [normal(2, 3, 2), *normal(2, 2, 3, 4), normal(6, 2)]
PEEPHOLE_LSTM = [X, *LSTM, None, None, np.array([4, 0, 2]), normal(6)]

CASES = [
    Case("rnn.lstm", [X, *LSTM, MASK], torch=torch_lstm),
    Case("rnn.lstm_with_state", [X, *LSTM, MASK[:, ::-1], H, C, normal(2, 3)], numpy=graves_lstm),
    Case(
        "rnn.lstm_layer",
        TWO_LSTMS,
        {"direction": "bidirectional", "channels_last": True},
        torch=torch_lstm_layer,
        dl4j=dl4j_lstm_layer(*TWO_LSTMS, lstmdataformat="NTS", directionMode="BIDIR_CONCAT"),
    ),
    Case(
        "rnn.lstm_layer",
        PEEPHOLE_LSTM,
        {
            "direction": "backward",
            "left_padded": True,
            "activation": "softsign",
            "output_activation": "tanh",
            "cell_clip": 0.5,
        },
        numpy=peephole_lstm,
        # Java swaps `cellAct` and `outAct`.
        dl4j=dl4j_lstm_layer(
            *PEEPHOLE_LSTM,
            lstmdataformat="NST",
            directionMode="BWD",
            outAct="SOFTSIGN",
            cellClip=0.5,
        ),
    ),
    Case(
        "rnn.lstm_cell",
        [X[..., 0], *LSTM, H, C],
        torch=lambda x, w, rw, b, h, c: torch.lstm_cell(x, (h, c), w.T, rw.T, b, 0 * b),
    ),
    Case(
        "rnn.gru",
        [X, *TWO_GRUS, LENGTHS, normal(2, 6, seed=1)],
        {"direction": "bidirectional_sum"},
        torch=torch_gru,
    ),
    Case("rnn.gru_cell", [X[..., 0], *GRU, H], {"reset_after": False}, numpy=gru_reset_before),
    Case(
        "rnn.simple_rnn", [X, normal(4, 2), normal(2, 2), normal(2), MASK], torch=torch_simple_rnn
    ),
    Case(
        "rnn.simple_rnn",
        [X, normal(4, 3), normal(3, 3), normal(3), None, normal(3, 3, seed=1), normal(6)],
        torch=torch_normalized_rnn,
    ),
    Case(
        "rnn.recurrent_attention",
        [X, normal(4, 2), normal(2, 2), normal(2), *PROJECTIONS, MASK],
        torch=torch_recurrent_attention,
    ),
    Case("rnn.sru", [X, *SRU, normal(3, 4)], numpy=sru),
    Case("rnn.sru_cell", [X[..., 0], *SRU, normal(3, 4)], numpy=sru_cell),
]
