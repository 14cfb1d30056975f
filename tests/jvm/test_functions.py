"""Activations, initializers, dropout and weight noise, as DL4J builds them and as we write them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import samediff
from samediff import nn, train
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.initializers import WEIGHT_INIT
from samediff.formats.dl4j.weight_noise import WEIGHT_NOISE
from samediff.initializers import INITS, first_values
from samediff.nn.activations import activate
from samediff.nn.layers.dropout import drop
from samediff.ops.nn import ACTIVATIONS
from tests.jvm.compare import assert_same_as_dl4j
from tests.networks import data_for
from tests.nn.contexts import Training

HALVING = train.ExponentialSchedule(0.8, 0.5)
ONES = np.ones((60, 60))


def crossed(dl4j, codec, theirs, built, expected):
    """Check what we read of the object that DL4J has `built`, and return what we write for it."""
    fields = codec.read({theirs: dl4j.ask("Functions", built=built)["java"]})
    assert [*fields.values()] == [expected]
    return codec.write(fields)[theirs]


def assert_same_law(ours, theirs):
    """Both sides are seeded. Rounding makes the values of a discrete law tie."""
    ours, theirs = (np.round(np.asarray(x, float).ravel(), 5) for x in (ours, theirs))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-3
    assert ours.std() == pytest.approx(theirs.std(), rel=0.07, abs=1e-9)


ITS_ACTIVATIONS = {
    f"Activation.{name.upper()}": name for name in ACTIVATIONS if "_" not in name
} | {
    "precise_gelu": "precise_gelu",
    "elu": "elu(alpha=0.5)",
    "leaky": "leakyrelu(alpha=0.25)",
    "capped": "relu(max=1.5)",
    "shifted": "relu(threshold=0.5)",
    "sloped": "relu(negative_slope=0.25)",
    "relu": "relu(max=2.0, threshold=-0.5, negative_slope=0.25)",
    "thresholded": "thresholdedrelu(theta=0.5)",
    "randomized": "rrelu(lower=0.25, upper=0.75)",
}


@pytest.mark.parametrize(("built", "ours"), ITS_ACTIVATIONS.items())
def test_activations(dl4j, built, ours):
    x = np.array([[-30, -3, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 1.7, 3, 30]])
    java = crossed(dl4j, activation(), "activationFn", built, ours)
    assert_allclose(activate(ours, x), dl4j.ask("Functions", java=java, x=x)["y"], 1e-6, 1e-9)


def test_rrelu_in_training(dl4j):
    java = dl4j.ask("Functions", built="randomized")["java"]
    x = ONES * np.repeat([-1, 2], 30)
    theirs = dl4j.ask("Functions", java=java, x=x, training=True)["y"]
    ours = activate("rrelu(0.25, 0.75)", x, Training())
    assert_same_law(ours[:, :30], theirs[:, :30])
    assert_array_equal(ours[:, 30:], theirs[:, 30:])


DISTRIBUTIONS = {
    "gaussian": nn.NormalDistribution(1, 2),
    "uniform": nn.UniformDistribution(-1, 3),
    "truncated": nn.TruncatedNormalDistribution(1, 2),
    "log_normal": nn.LogNormalDistribution(0.5, 0.25),
    "binomial": nn.BinomialDistribution(5, 0.25),
    "fixed": nn.ConstantDistribution(0.25),
}
ALIASES = {"lecun_normal": "normal", "xavier_fan_in": "normal"}
ITS_INITS = {
    **{f"WeightInit.{name.upper()}": name for name in INITS},
    "WeightInit.DISTRIBUTION": nn.NormalDistribution(1, 2),
    "constant": nn.ConstantDistribution(0.25),
    **DISTRIBUTIONS,
    **{
        f"{kind}_fan_{fan}": nn.VarianceScaling(4, fan=fan, distribution=kind)
        for kind in ("normal", "uniform")
        for fan in ("in", "out", "avg")
    },
}


def first(init, shape):
    return first_values(init, np.random.default_rng(0), shape, (4, 25))


@pytest.mark.parametrize(("built", "ours"), ITS_INITS.items(), ids=ITS_INITS)
def test_initializers(dl4j, built, ours):
    java = crossed(dl4j, WEIGHT_INIT, "weightInitFn", built, ALIASES.get(ours, ours))
    assert WEIGHT_INIT.write({"weight_init": ours}) == {"weightInitFn": java}
    theirs = dl4j.ask("Functions", java=java, x=ONES, fans=[4, 25])["y"]
    assert_same_law(first(ours, ONES.shape), theirs)


@pytest.mark.parametrize("shape", [(3, 3), (2, 2, 3, 5), (2, 2, 1, 3, 3)], ids=str)
def test_the_identity(dl4j, shape):
    java = crossed(dl4j, WEIGHT_INIT, "weightInitFn", "identity", ours := nn.ScaledIdentity(0.5))
    theirs = dl4j.ask("Functions", java=java, x=np.ones(shape), fans=[1, 1])["y"]
    assert_array_equal(first(ours, shape), theirs)


@pytest.mark.thorough
@pytest.mark.parametrize("shape", [(4, 3), (3, 4), (2, 2, 3)], ids=str)
def test_orthogonal_weights_and_noise(dl4j, shape):
    ours = nn.OrthogonalDistribution(2)
    java = crossed(dl4j, WEIGHT_INIT, "weightInitFn", "orthogonal", ours)
    theirs = dl4j.ask("Functions", java=java, x=np.ones(shape), fans=[1, 1])["y"]
    noise = nn.WeightNoise(ours)._apply(np.zeros(shape), False, Training())
    for y in (theirs, first(ours, shape), noise):
        assert y.shape == shape
        assert_allclose(np.linalg.svd(y.reshape(-1, shape[-1]))[1], 2, rtol=1e-5)


ITS_DROPOUT = {
    "dropout": nn.Dropout(keep=0.75),
    "spatial": nn.SpatialDropout(keep=0.75),
    "alpha": nn.AlphaDropout(keep=0.75),
    "times_noise": nn.GaussianDropout(rate=0.25),
    "plus_noise": nn.GaussianNoise(0.25),
    "dropout_scheduled": nn.Dropout(keep=HALVING),
    "spatial_scheduled": nn.SpatialDropout(keep=HALVING),
    "alpha_scheduled": nn.AlphaDropout(keep=HALVING),
    "times_noise_scheduled": nn.GaussianDropout(rate=HALVING),
    "plus_noise_scheduled": nn.GaussianNoise(HALVING),
}


@pytest.mark.parametrize(("built", "ours"), ITS_DROPOUT.items(), ids=ITS_DROPOUT)
def test_dropout(dl4j, built, ours):
    java = crossed(dl4j, INPUT_DROPOUT, "idropout", built, ours)
    x = np.full((50, 50, 2), 2.0)
    theirs = dl4j.ask("Functions", java=java, x=x, iteration=1)["y"]
    y = drop(ours, x.swapaxes(1, 2), Training(iteration=1)).swapaxes(1, 2)
    assert_same_law(y[..., 0], theirs[..., 0])
    for result in (y, theirs):
        assert (result[..., 0] == result[..., 1]).all() == built.startswith("spatial")


ITS_NOISE = {
    "connect": nn.DropConnect(keep=0.75),
    "connect_scheduled": nn.DropConnect(keep=HALVING),
    "times_normal": nn.WeightNoise(nn.NormalDistribution(1, 0.5), additive=False),
    **{f"plus_{name}": nn.WeightNoise(law) for name, law in DISTRIBUTIONS.items()},
}


@pytest.mark.parametrize(
    ("built", "ours"),
    [
        pytest.param(name, noise, id=name, marks=pytest.mark.thorough if "plus" in name else ())
        for name, noise in ITS_NOISE.items()
    ],
)
def test_weight_noise(dl4j, built, ours):
    java = crossed(dl4j, WEIGHT_NOISE, "weightNoise", built, ours)
    theirs = dl4j.ask("Functions", java=java, x=2 * ONES, training=True, iteration=1)
    assert_same_law(ours._apply(2 * ONES, False, Training(iteration=1)), theirs["y"])
    assert_array_equal(ours._apply(2 * ONES[0], True, Training()), theirs["bias"])


@pytest.mark.parametrize(
    ("built", "ours"),
    [
        ("connect_biases", nn.DropConnect(keep=0.75, biases=True)),
        ("plus_normal_biases", nn.WeightNoise(nn.NormalDistribution(0, 0.5), biases=True)),
    ],
    ids=["connect", "noise"],
)
def test_noise_on_biases_which_dl4j_keeps_up_in_inference(dl4j, built, ours):
    with pytest.warns(UserWarning, match="biases outside training"):
        java = crossed(dl4j, WEIGHT_NOISE, "weightNoise", built, ours)
    theirs = dl4j.ask("Functions", java=java, x=ONES.reshape(1, -1))
    assert_same_law(ours._apply(ONES, True, Training()), theirs["bias"])
    assert ours._apply(ONES, True, nn.Context((None,), {}, None, {})) is ONES


def test_a_network_that_dl4j_builds_with_them(dl4j, tmp_path):
    dl4j.build("any", tmp_path / "built.zip", "Functions")
    net = samediff.load(tmp_path / "built.zip")
    net.save(tmp_path / "ours.zip")
    assert_same_as_dl4j(dl4j, net, tmp_path / "ours.zip", data_for(net), steps=0)
    for model in (net, samediff.load(tmp_path / "trained-by-dl4j.zip")):
        lstm, spatial, dense, gaussian, _ = model.layers.values()
        assert [(x.activation, x.weight_init, x.dropout) for x in (lstm, dense)] == [
            ("leakyrelu(alpha=0.25)", nn.OrthogonalDistribution(2), nn.GaussianNoise(HALVING)),
            ("mish", "identity", nn.AlphaDropout(keep=0.75)),
        ]
        assert (spatial, gaussian) == (nn.SpatialDropout(keep=0.75), nn.GaussianDropout(rate=0.25))
