"""Files that old releases of DL4J and its users saved, against what today's DL4J makes of them."""

import json
import warnings
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, UnsupportedError, nn
from samediff.cli._sizes import example_shapes
from samediff.formats.dl4j import legacy
from samediff.formats.dl4j.binary import row_bytes
from samediff.formats.dl4j.legacy.training import REPLACED
from tests.formats.test_bad_files import zipped

MODELS = [
    *(f"dl4j/050/*_{name}.zip" for name in ("CNN_1", "MLP_1", "MLP_2")),
    *(
        f"dl4j/{release}/*n_{name}.zip"
        for release in ("060", "080")
        for name in ("CG_LSTM_1", "CNN_1", "LSTM_1", "MLP_1", "MLP_2")
    ),
    "dl4j/100a/upsampling/net.bin",
    "dl4j/100b4/SyntheticBidirectionalRNNGraph_100b4.bin",
    "dl4j/100b4/SyntheticCNN_100b4.bin",
    *(
        f"users/*{name}*"
        for name in (
            *("bestAUCModel", "6330ea", "bc72c0", "PerfectResidual", "bestmodel"),
            *("convolutionalModel", "CS441", "creative_machines", "0020e9", "ddb74f"),
            *("Cookbook", "LeNetModel", "SingleLayerModel"),
        )
    ),
]
QUICK = ("dl4j/050/*_MLP_1.zip", "users/*ddb74f*")
# DL4J M2.1 throws on these: a missing or wrong preprocessor, `dropOut` 0 in a graph, a lost class.
NOT_IN_DL4J = ("050/*_CNN_1", "080/*n_CNN_1", "CG_LSTM_1", "convolutionalModel", "6330ea", "bc72c0")


def load(path):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(Java serialization|goes without)")
        return samediff.load(path)


def configuration(path):
    with zipfile.ZipFile(path) as file:
        return file.read("configuration.json").decode()


def examples(net):
    (shape,) = example_shapes(net._architecture).values()
    x = np.random.default_rng(0).random((2, *shape)).astype(net.dtype)
    outputs = net.output(x)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    labels = [(y == y.min(1, keepdims=True)).astype(net.dtype) for y in outputs]
    return DataSet([x], [y / y.sum(1, keepdims=True) for y in labels]), outputs


@pytest.mark.parametrize(
    "pattern", [x if x in QUICK else pytest.param(x, marks=pytest.mark.thorough) for x in MODELS]
)
def test_a_saved_model_opens_runs_trains_and_saves_again(dl4j, fixtures, tmp_path, pattern):
    (path,) = fixtures.glob(pattern)
    net = load(path)
    net.save(again := tmp_path / "again.zip")
    with zipfile.ZipFile(path) as before, zipfile.ZipFile(again) as after:
        size = net.params().nbytes
        assert before.read("coefficients.bin")[-size:] == after.read("coefficients.bin")[-size:]
    assert_array_equal(load(again).updater_state(), net.updater_state())

    data, outputs = examples(net)
    net.normalizer = None  # `output` does not apply it, so neither may DL4J.
    net.save(again)
    originals = [] if any(key in pattern for key in (*NOT_IN_DL4J, "Cookbook")) else [path]
    for model in (again, *originals):
        (copy := tmp_path / "copy.zip").write_bytes(model.read_bytes())
        theirs = dl4j.run(copy, net, DataSet(data.features))
        for ours, expected in zip(outputs, theirs.outputs, strict=True):
            assert_allclose(ours, expected, rtol=1e-3, atol=1e-4)

    if all(isinstance(net.layers[name], nn.LayerWithLoss) for name in net.outputs):
        before = net.params()
        net.fit(data)
        assert np.isfinite(net.params()).all()
        saturated = "_CNN_1." in pattern  # Their weights count up to 10,000, and give no gradient.
        assert (net.params() != before).any() or saturated


def test_every_saved_model_is_listed_or_needs_a_users_class(fixtures):
    paths = [*fixtures.glob("users/*"), *fixtures.glob("dl4j/**/*")]
    listed = {path for pattern in MODELS for path in fixtures.glob(pattern)}
    others = [path for path in filter(zipfile.is_zipfile, paths) if path not in listed]
    assert len(others) > 5
    for path in others:
        only_that = r"lacks:\n  - \S*CustomLayer [^\n]*\n[A-Z]|word vectors"
        with pytest.raises(UnsupportedError, match=only_that):
            samediff.load(path)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("model", "features", "recorded"),
    [
        ("100a/upsampling/net.bin", "in.bin", "out.bin"),
        *(
            (f"100b4/{name}_100b4.bin", f"{name}_Input_100b4.bin", f"{name}_Output_100b4.bin")
            for name in ("SyntheticCNN", "SyntheticBidirectionalRNNGraph")
        ),
    ],
)
def test_recorded_outputs(fixtures, model, features, recorded):
    path = fixtures / "dl4j" / model
    x, y = (samediff.load(path.with_name(name)) for name in (features, recorded))
    assert_allclose(samediff.load(path).output(x), y, rtol=1e-4, atol=1e-5)


def test_the_output_that_a_user_published(fixtures):
    (path,) = fixtures.glob("users/*ddb74f*")
    output = samediff.load(path).output([[5.4, 3.9, 1.7, 0.4]])
    assert_allclose(output, [[0.0033, 0.1635, 0.8332]], atol=1e-4)


@pytest.mark.thorough
def test_a_frozen_resnet_from_its_bare_configuration(fixtures):
    saved = samediff.formats.read(fixtures / "dl4j/misc/legacy_frozen/configuration.json")
    order = [*saved.architecture.nodes]
    assert order.index("res5a_branch1") < order.index("res5a_branch2a")
    assert "bn_conv1_var" in saved.values
    assert {key for key, slots in saved.slots.items() if slots} == {"fc1000_W", "fc1000_b"}


def differences(ours, theirs, place=""):
    """The places where we have a field, and DL4J has another value there."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        shared = (key for key in ours if key in theirs)
        return [x for key in shared for x in differences(ours[key], theirs[key], f"{place}/{key}")]
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return [x for pair in zip(ours, theirs, strict=True) for x in differences(*pair, place)]
    return [] if ours == theirs else [f"{place}: {ours!r}, but DL4J has {theirs!r}"]


def layers_of(config):
    confs = config.get("confs") or [v.get("layerConf") for v in config["vertices"].values()]
    return [conf["layer"] for conf in confs if conf]


def assert_upgraded_as_by_dl4j(dl4j, text, but=()):
    ours = legacy.upgrade(json.loads(text)).config
    theirs = json.loads(
        dl4j.ask("Saved", task="upgrade", json=text, graph="vertices" in ours)["json"]
    )
    for mine, expected in zip(layers_of(ours), layers_of(theirs), strict=True):
        assert [x for x in differences(mine, expected) if not x.startswith(but)] == []
        needed = (
            "activationFn",
            "iupdater",
            "lossFn",
            "regularization",
            "weightInitFn",
            "idropout",
        )
        assert [key for key in needed if expected.get(key) is not None and key not in mine] == []
        assert not REPLACED & mine.keys()


def test_saved_configurations_are_upgraded_as_by_dl4j(dl4j, fixtures):
    for pattern in MODELS:
        if not any(key in pattern for key in NOT_IN_DL4J[2:]):
            # DL4J holds weights with another rank, and gives a pool that never uses `eps` none.
            text = configuration(*fixtures.glob(pattern))
            if legacy.upgrade(config := json.loads(text)).is_old:
                assert_upgraded_as_by_dl4j(dl4j, text, but=("/lossFn/weights", "/eps"))
            else:
                assert legacy.upgrade(config).config == config


def test_every_old_constant_is_upgraded_as_by_dl4j(dl4j):
    updaters = ["SGD", "ADAM", "ADAMAX", "ADADELTA", "NESTEROVS", "NADAM", "ADAGRAD", "RMSPROP"]
    activations = """cube elu hardsigmoid hardtanh identity leakyrelu rationaltanh relu rrelu
        sigmoid softmax softplus softsign tanh rectifiedtanh selu swish RELU"""
    inits = """DISTRIBUTION ZERO ONES SIGMOID_UNIFORM NORMAL LECUN_NORMAL UNIFORM XAVIER
        XAVIER_UNIFORM XAVIER_FAN_IN XAVIER_LEGACY RELU RELU_UNIFORM IDENTITY LECUN_UNIFORM
        VAR_SCALING_NORMAL_FAN_IN VAR_SCALING_NORMAL_FAN_AVG VAR_SCALING_UNIFORM_FAN_OUT"""
    losses = ["MSE", "XENT", "MCXENT", "SQUARED_LOSS", "NEGATIVELOGLIKELIHOOD"]
    numbers = {"learningRate": 0.3, "momentum": 0.4, "rho": 0.5, "rmsDecay": 0.6, "dropOut": 0.7}
    numbers |= {"adamMeanDecay": 0.8, "adamVarDecay": 0.85, "l1": 0.1, "l2": 0.2, "l2Bias": 0.05}
    confs = [
        {
            "useDropConnect": i % 3 == 0,
            "layer": {
                "output": {
                    **numbers,
                    "nin": 2,
                    "nout": 2,
                    "l1Bias": i / 100,
                    "epsilon": 1e-3 if i > 8 else "NaN",
                    "updater": [*updaters, "NONE"][i % 9],
                    "activationFunction": activation,
                    "weightInit": init,
                    "dist": {"binomial": {"numberOfTrials": 3, "probabilityOfSuccess": 0.5}},
                    "lossFunction": losses[i % 5],
                }
            },
        }
        for i, (activation, init) in enumerate(zip(activations.split(), inits.split(), strict=True))
    ]
    assert_upgraded_as_by_dl4j(dl4j, json.dumps({"confs": confs}))


WINDOW = {"kernelSize": [2, 2], "stride": [1, 1], "padding": [0, 0]}
OLD_NETWORKS = {
    "images": (
        (2, 3, 5, 5),
        {"7": {"cnnToFeedForward": {"inputHeight": 5, "inputWidth": 5, "numChannels": 4}}},
        [
            ("convolution", {"nin": 3, "nout": 4, **WINDOW}),
            ("batchNormalization", {"nin": 4, "nout": 4, "decay": 0.9, "eps": 1e-3}),
            ("activation", {"activationFn": {"LReLU": {"alpha": 0.2}}}),
            ("localResponseNormalization", {"n": 3.0, "k": 2.0, "alpha": 0.1, "beta": 0.75}),
            ("subsampling", {"poolingType": "AVG", **WINDOW}),
            ("zeroPadding", {"padding": [1, 1, 0, 2]}),
            ("dropout", {"nin": 0, "nout": 0}),
            ("dense", {"nin": 100, "nout": 3}),
            ("CenterLossOutputLayer", {"nin": 3, "nout": 2, "alpha": 0.1, "lambda": 0.2}),
        ],
    ),
    "sequences": (
        (2, 3, 4),
        {"1": {"rnnToFeedForward": {}}, "2": {"feedForwardToRnn": {}}},
        [
            ("gravesLSTM", {"nin": 3, "nout": 4}),
            ("dense", {"nin": 4, "nout": 3}),
            ("LSTM", {"nin": 3, "nout": 3, "gateActivationFn": {"HardSigmoid": {}}}),
            ("GlobalPooling", {"poolingType": "AVG", "pnorm": 2, "collapseDimensions": True}),
            ("output", {"nin": 3, "nout": 2}),
        ],
    ),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", OLD_NETWORKS)
def test_old_layers_that_no_saved_file_has(dl4j, tmp_path, name):
    """In 0.8 every layer, with weights or not, got all of the network's settings."""
    shape, preprocessors, layers = OLD_NETWORKS[name]
    shared = {"activationFn": {"TanH": {}}, "lossFn": {"MSE": {}}, "weightInit": "XAVIER"}
    shared |= {"updater": "NESTEROVS", "learningRate": 0.1, "momentum": 0.5, "rho": "NaN"}
    shared |= {"l1": 0.0, "l2": 0.01, "dropOut": 0.8, "gradientNormalization": "ClipL2PerLayer"}
    conf = {"seed": 1, "variables": ["var"], "optimizationAlgo": "STOCHASTIC_GRADIENT_DESCENT"}
    confs = [{**conf, "layer": {k: shared | own}} for k, own in layers]
    text = json.dumps({"confs": confs, "inputPreProcessors": preprocessors})
    (tmp_path / "net.json").write_text(text)
    params = np.random.default_rng(0).uniform(
        0.1, 0.4, samediff.load(tmp_path / "net.json").num_params
    )
    entries = {"configuration.json": text, "coefficients.bin": row_bytes(params.astype("float32"))}
    net = samediff.load(path := zipped(tmp_path / "net.zip", entries))
    x = np.random.default_rng(1).normal(size=shape)
    assert_allclose(net.output(x), dl4j.run(path, net, DataSet(x)).outputs[0], rtol=1e-4)
