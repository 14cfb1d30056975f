"""Mistakes are named, with their fix, before anything compiles or changes."""

import numpy as np
import pytest

from samediff import (
    ComputationGraph,
    ConfigError,
    DataError,
    DataSet,
    MultiLayerNetwork,
    ShapeError,
    nn,
    train,
)

VECTOR, IMAGE, SEQUENCE = nn.VectorInput(4), nn.ImageInput(8, 6, 1), nn.SequenceInput(3)
X, S, Y = np.zeros((2, 4)), np.zeros((2, 3, 5)), np.array([0, 1])


def net(kind=VECTOR, *layers, **settings):
    return MultiLayerNetwork(kind, layers or [nn.Output(3)], **settings)


def graph(outputs=("out",), **layers):
    return ComputationGraph({"x": VECTOR}, layers, outputs)


def pooled():
    return net(SEQUENCE, nn.GlobalPool(), nn.Output(3))


OUT = (nn.Output(2), "a")
SETTINGS = [
    (lambda: nn.Dense(0), "`n_out` of Dense must be a whole number of at least 1, but got 0"),
    (lambda: nn.Dense(2.5), "got 2.5"),
    (lambda: nn.Dense(2, activation="rleu"), "Did you mean 'relu'"),
    (lambda: nn.Dense(2, bias="no"), "`bias` of Dense must be True or False"),
    (lambda: nn.Dense(2, dropout=0.5), r"nn.Dropout\(rate="),
    (lambda: nn.Conv2D(2, 3, padding="causal"), "`padding` of Conv2D.*'causal'"),
    (lambda: nn.Conv2D(2, (3, 3, 3)), "`kernel` of Conv2D"),
    (lambda: nn.MaxPool2D(2, padding=2), "less than the kernel"),
    (lambda: nn.MaxPool1D(2, stride=0), "`stride` of MaxPool1D"),
    (lambda: nn.Conv3D(2, (3, 3)), "`kernel` of Conv3D.*triple"),
    (lambda: nn.Deconv2D(2, 1, stride=3, padding="same"), "larger kernel"),
    (lambda: nn.Cropping2D(-1), "`cropping` of Cropping2D"),
    (lambda: nn.GlobalPool("max", p=3), "Leave `p` out"),
    (lambda: nn.PReLU(shared_axes=(0,)), "count from 1"),
    (lambda: nn.Embedding(2**24 + 1, 2), "`n_in` of Embedding"),
    (lambda: net(nn.VectorInput(1), nn.Dense(1), nn.Embedding(4, 2)), "Let it read an input"),
    (lambda: nn.Bidirectional(nn.Dense(2)), "must be a recurrent layer"),
    (lambda: nn.LastTimeStep(nn.LSTM(2, name="a")), "Give it to LastTimeStep"),
    (lambda: nn.LastTimeStep(nn.Bidirectional(nn.LastTimeStep(nn.LSTM(2)))), "hold another"),
    (lambda: nn.LossLayer(activation="relu", loss="xent"), "needs the activation 'sigmoid'"),
    (lambda: nn.Dropout(), "one of `rate` and `keep`"),
    (lambda: nn.Dropout(rate=0.2, keep=0.2), "one of `rate` and `keep`"),
    (lambda: nn.Dropout(rate=1), "`rate` of Dropout"),
    (lambda: nn.Output(1), 'always give 1.*loss="xent"'),
    (lambda: nn.Output(2, activation="relu", loss="mcxent"), "needs the activation 'softmax'"),
    (lambda: nn.Output(2, loss="huber"), "`loss` of Output.*mcxent"),
    (lambda: train.Adam(float("nan")), "`lr` of Adam"),
    (lambda: train.Adam(10**400), "`lr` of Adam"),
    (lambda: net(updater="adam"), r"train.Adam\(1e-3\)"),
    (lambda: net(l2=-1), "`l2`.*at least 0"),
    (lambda: net(seed=-1), "`seed`"),
    (lambda: net(dtype="int32"), "`dtype`.*float32, float64"),
    (lambda: net(4), "must be an input type"),
    (lambda: net(VECTOR, nn.Dense), "Layer '0' must be a layer"),
    (lambda: MultiLayerNetwork(VECTOR, []), "at least one layer"),
    (lambda: graph(out=OUT), r"'out' \(Output\) reads 'a', which is no input or layer"),
    (lambda: graph(a=nn.Dense(2), out=OUT), r"'a' \(Dense\) cannot take 0 inputs"),
    (lambda: graph(a=(nn.Dense(2), "x", "x"), out=OUT), r"cannot take 2 inputs.*nn.Merge\(\)"),
    (lambda: graph(a=(nn.Merge(), "x", "out"), out=OUT), "'a', 'out' lie on or after a cycle"),
    (lambda: graph(a=(nn.Dense(2), "x"), b=(nn.Dense(2), "x"), out=OUT), "Nothing reads 'b'"),
    (lambda: graph(["outt"], out=(nn.Output(2), "x")), "Did you mean 'out'"),
    (lambda: graph(x=(nn.Dense(2), "x")), "a name of its own, but got 'x'"),
    (lambda: graph(out=(nn.Output(2, name="head"), "x")), "its key is its name"),
    (lambda: net(VECTOR, nn.Dense(3)).fit(X, Y), r"'0' \(Dense\).*has no loss"),
    (lambda: net().fit(X, Y, epochs=0), "`epochs`"),
    (lambda: net().fit(X, Y, batch_size=0), "`batch_size`"),
    (lambda: net().fit([DataSet(X, Y)], batch_size=2), "Leave `batch_size` out"),
    (lambda: net().fit(DataSet(X, Y), shuffle=True), "Pass a `batch_size`"),
    (lambda: net().fit(iter([DataSet(X, Y)]), epochs=2), "one-pass iterator"),
    (lambda: net().fit(X, Y, listeners=[print]), "train.Listener"),
    (lambda: setattr(net(), "class_names", ["a", "b"]), "has 3 classes"),
]
SHAPES = [
    (lambda: net(VECTOR, nn.LSTM(2)), r"'0' \(LSTM\) got vectors \(batch, 4\) from 'input'.*Sequ"),
    (lambda: net(SEQUENCE, nn.Output(2)), "RnnOutput.*GlobalPool"),
    (lambda: net(IMAGE, nn.Dense(9), nn.Conv2D(2, 3)), r"'1' \(Conv2D\).*takes images"),
    (lambda: net(IMAGE, nn.Conv2D(2, 7)), "spans 7 cells, but the width of the image is only 6"),
    (lambda: net(IMAGE, nn.Conv1D(2, 3)), "takes sequences"),
    (lambda: net(IMAGE, nn.MaxPool3D(2)), "Declare a VolumeInput"),
    (lambda: net(IMAGE, nn.MaxPool2D(2, dilation=7, padding=4)), "step over the whole width"),
    (lambda: net(IMAGE, nn.Cropping2D(3)), "cuts 6 cells from a width of only 6"),
    (lambda: net(IMAGE, nn.SpaceToDepth(4)), "multiples of 4"),
    (lambda: net(VECTOR, nn.Embedding(4, 2)), "ids, not one-hot rows"),
    (lambda: net(SEQUENCE, nn.PReLU()), "know the steps.*add 2 to `shared_axes`"),
    (lambda: net(SEQUENCE, nn.RepeatVector(2)), "GlobalPool or a LastTimeStep"),
    (lambda: net(nn.VectorInput(1), nn.LossLayer()), "always give 1"),
    (lambda: net(SEQUENCE, nn.Conv1D(2, 6)).output(S), "sequence is only 5"),
    (lambda: net(nn.ImageInput(None, None, 1)), "needs the size of its input"),
    (
        lambda: graph(b=(nn.Dense(2), "x"), a=(nn.ElementWise(), "x", "b"), out=OUT),
        r"\(batch, 4\) from 'x' and vectors \(batch, 2\) from 'b'.*one shape",
    ),
    (
        lambda: net().output(np.zeros((2, 5))),
        r"expected vectors \(batch, 4\), but got \(batch, 5\)",
    ),
    (lambda: net().output(X[0]), r"x\[None\]"),
    (lambda: net().output(X, X), r"for each input \('input'\), but got 2"),
    (lambda: net(IMAGE).output(np.zeros((2, 8, 6))), r"x\[:, None\]"),
    (lambda: net(IMAGE).output(np.zeros((2, 8, 6, 1))), "channels_last=True"),
    (lambda: pooled().output(S.swapaxes(1, 2)), r"np.moveaxis\(x, -1, 1\)"),
    (lambda: pooled().output(S[..., :0]), r"got \(batch, 3, 0\)"),
    (
        lambda: pooled().output(S, masks=np.ones((2, 4))),
        r"mask of shape \(2, 5\), but got \(2, 4\)",
    ),
    (lambda: net().output(X, masks=np.ones((2, 1))), "marks time steps"),
    (
        lambda: net(nn.ImageInput(None, None, 1), nn.MaxPool2D(3)).output(np.zeros((1, 1, 2, 9))),
        r"'0' \(MaxPool2D\).*height of the image is only 2",
    ),
    (lambda: net().fit(X, [0, 1, 2]), "features have 2 examples, but the labels have 3"),
    (lambda: net().fit(X, np.eye(2)), r"labels of shape \(2, 3\), or class indices.*got \(2, 2\)"),
    (lambda: net(VECTOR, nn.Output(2, loss="mse")).fit(X, Y), r"shape \(2, 2\), but got \(2,\)"),
    (lambda: net(SEQUENCE, nn.RnnOutput(2)).fit(S, Y), r"\(2, 2, 5\), or class indices"),
]
VALUES = [
    (lambda: net().fit(X, [0, 3]), r"'0' \(Output\).*indices from 0 to 2, but example 1 has 3"),
    (lambda: net().fit(X, [-1, 0]), "example 0 has -1"),
    (lambda: net().fit(X, [0, 1.5]), "example 1 has 1.5"),
    (lambda: net().fit(X, [0, np.nan]), "example 1 has nan"),
    (lambda: net().fit(X, [0, 2**32]), "example 1 has 4.29"),
    (lambda: net().evaluate(X, [0, 3]), "example 1 has 3"),
    (lambda: net().fit(X, [[1, 0, 0], [0, 5, 0]]), "from 0 to 1, but example 1 has 5"),
    (lambda: net(VECTOR, nn.Output(1, loss="xent")).fit(X, [1, 2]), "example 1 has 2"),
    (lambda: net().fit(X, ["cat", "dog"]), "got text"),
    (lambda: net().output([[1, 2, 3, 4], [1]]), "rows of one length"),
    (lambda: net(nn.VectorInput(1), nn.Embedding(4, 2)).output(Y - 1), "example 0 has id -1"),
    (lambda: net(nn.VectorInput(1), nn.Embedding(4, 2)).output(Y / 2), "example 1 has id 0.5"),
    (lambda: net(SEQUENCE, nn.Cropping1D()).output(S, masks=np.eye(2, 5)), "Pad at the end"),
    (lambda: net().fit(X), "Pass the labels"),
    (lambda: net().fit(X.tolist()), "pass the labels too"),
    (lambda: net().fit(DataSet(X)), "no labels"),
    (lambda: net().fit(X[:0], Y[:0]), "no examples"),
    (lambda: net().fit([]), "no batch"),
    (lambda: net().score([DataSet(X, Y)]), "one batch"),
    (lambda: net().fit(DataSet(X, Y, labels_mask=[1, 0.5])), "0 and 1, but example 1 has 0.5"),
    (lambda: pooled().output(S, masks=[[1] * 5, [0] * 5]), "mask of example 1 is all 0"),
]
CASES = [
    pytest.param(error, mistake, message, id=f"{error.__name__}-{number}")
    for error, cases in {ConfigError: SETTINGS, ShapeError: SHAPES, DataError: VALUES}.items()
    for number, (mistake, message) in enumerate(cases)
]


@pytest.mark.parametrize(("error", "mistake", "message"), CASES)
def test_mistake(no_compiling, error, mistake, message):
    with no_compiling(), pytest.raises(error, match=message):
        mistake()


def test_the_watch_on_compiling_works(no_compiling):
    with pytest.raises(AssertionError), no_compiling():
        net().output(X)


def test_a_bad_label_in_the_last_batch_stops_the_first():
    model = net()
    with pytest.raises(DataError, match="example 99 has 7"):
        model.fit(np.zeros((100, 4)), [0] * 99 + [7], batch_size=10, shuffle=False)
    assert model.iteration == 0
