"""Random networks that are wide enough for the C++, against XLA in float64."""

import numpy as np
import pytest

from samediff import ComputationGraph, DataSet, nn, train

pytestmark = pytest.mark.filterwarnings("ignore:.*runs its LSTMs through masked steps")
WIDTHS, BATCHES = (1, 3, 4, 16, 20, 33, 64, 70, 130), (1, 1, 2, 5, 32, 90)


def draw_network(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    def activated():
        return {"activation": pick("identity", "relu", "relu", "relu6", "tanh", "leakyrelu")}

    def window(side):
        return {"kernel": pick(1, 3, 3, side), "stride": pick(1, 1, 2), "padding": "same"}

    def for_images(n):
        return pick(
            *[nn.Conv2D(n, **window((2, 5)), **activated())] * 3,
            nn.Conv2D(n, 3, padding=pick(1, 2), dilation=1, bias=False),
            nn.DepthwiseConv2D(**window(5), multiplier=pick(1, 1, 2), **activated()),
            nn.SeparableConv2D(n, **window(2), **activated()),
            nn.Deconv2D(n, 2, stride=pick(1, 2)),
            pick(nn.MaxPool2D, nn.AvgPool2D)(pick(2, 3), stride=pick(1, 2), padding="same"),
        )

    def for_sequences(n):
        return pick(
            nn.Dense(n, **activated()),
            nn.Conv1D(n, **window(4), **activated()),
            pick(nn.LSTM, nn.GravesLSTM, nn.GRU, nn.SimpleRnn)(n),
            nn.Bidirectional(nn.LSTM(n)),
            nn.SelfAttention(n, heads=pick(1, 4), head_size=pick(1, 16)),
        )

    last, n = pick(False, True), pick(*WIDTHS)
    kind, make = pick(
        (nn.VectorInput(n * 7), lambda n: nn.Dense(n * pick(1, 5), **activated())),
        *[(nn.ImageInput(pick(1, 8, 13), pick(4, 12), n, channels_last=last), for_images)] * 2,
        (nn.SequenceInput(n, pick(1, 9, 40), channels_last=last), for_sequences),
    )
    layers, name = {}, "x"

    def add(layer, *sources):
        layers[str(len(layers))] = (layer, *sources)
        return str(len(layers) - 1)

    for _ in range(pick(1, 2, 3)):
        name = add(make(pick(*WIDTHS)), name)
        if pick(False, True):
            skip, name = name, add(nn.BatchNorm(eps=0.1), name)
            name = add(nn.ElementWise(pick("add", "product")), name, skip) if pick(0, 1) else name
            name = add(nn.Activation(activated()["activation"]), name)
    if isinstance(kind, nn.SequenceInput) or (isinstance(kind, nn.ImageInput) and pick(0, 1)):
        name = add(nn.GlobalPool(pick("avg", "max")), name)
    name = add(nn.Output(pick(*WIDTHS), activation="identity", loss="mse"), name)
    net = ComputationGraph({"x": kind}, layers, [name], seed=1, updater=train.Adam(1e-9), l2=1e-3)
    net.set_params(net.params() + rng.uniform(-0.02, 0.02, net.num_params))
    return net, kind, pick(*BATCHES)


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "seed",
    [
        *range(3),
        *(pytest.param(n, marks=pytest.mark.thorough) for n in range(3, 10)),
        *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(10, 200)),
    ],
)
def test_outputs_and_a_step(seed):
    net, kind, batch = draw_network(rng := np.random.default_rng(seed))
    exact, x = net.astype("float64"), rng.normal(size=(batch, *kind.shape))
    mask = None
    if isinstance(kind, nn.SequenceInput) and seed % 2:
        mask = np.arange(kind.steps) < rng.integers(1, kind.steps + 1, (batch, 1))
    wanted = exact.output(x, masks=mask)
    assert distance(net.output(x, masks=mask), wanted) < 1e-4, net.summary()
    for model in net, exact:
        model.fit(DataSet(x, np.ones_like(wanted), mask))
    # A rectifier that tips the other way changes a little of the gradient.
    assert distance(net.updater_state(), exact.updater_state()) < 5e-3, net.summary()
