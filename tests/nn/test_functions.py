"""Activations, initializers and noise, where DL4J is no guide. `tests/jvm` has the rest."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, MultiLayerNetwork, SameDiff, UnsupportedError, nn, ops, train
from samediff.nn.activations import activate
from samediff.nn.layers.dropout import drop
from tests.nn.contexts import Training

X = np.random.default_rng(0).normal(size=(50, 2, 50))
KINDS = [
    nn.Dropout(keep=0.75),
    nn.SpatialDropout(keep=0.75),
    nn.AlphaDropout(keep=0.75),
    nn.GaussianDropout(rate=0.25),
    nn.GaussianNoise(0.25),
]
each_kind = pytest.mark.parametrize("noise", KINDS, ids=lambda noise: type(noise).__name__)


@pytest.mark.parametrize(
    ("typed", "held"),
    [
        ("LeakyReLU(.2)", "leakyrelu(alpha=0.2)"),
        ("leakyrelu(alpha=1e-2)", "leakyrelu"),
        ("tanh()", "tanh"),
        ("relu(negative_slope = 0.1,max=6)", "relu(max=6.0, negative_slope=0.1)"),
        ("rrelu(0, upper=1)", "rrelu(lower=0.0, upper=1.0)"),
    ],
)
def test_an_activation_has_one_spelling(typed, held):
    assert nn.Dense(2, activation=typed).activation == held


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Activation("leakyrleu(0.2)"), "`activation` of Activation.*mean 'leakyrelu'"),
        (lambda: nn.Activation("elu(beta=2)"), "`activation` of Activation.*alpha=1.0"),
        (lambda: nn.Activation("elu(1, 2)"), "alpha=1.0"),
        (lambda: nn.Activation("elu(nan)"), "finite number"),
        (lambda: nn.Activation("elu(one)"), "finite number"),
        (lambda: nn.Activation("relu(6, max=5)"), "at most once"),
        (lambda: nn.Activation("softmax(axis=0)"), "no parameters"),
        (lambda: nn.Activation("rrelu(0.5)"), "`lower` is above"),
        (lambda: nn.Activation(np.tanh), "the name of an activation"),
        (lambda: nn.Dense(2, weight_init="zeros"), "Did you mean 'zero'"),
        (lambda: nn.Dense(2, weight_init=0.5), "such as nn.NormalDistribution"),
        (lambda: nn.UniformDistribution(1, 1), "below `upper`"),
        (lambda: nn.VarianceScaling(fan="mean"), "`fan` of VarianceScaling"),
        (lambda: nn.WeightNoise("xavier"), "`distribution` of WeightNoise"),
        (lambda: nn.DropConnect(), r"DropConnect\(rate=0.2\)"),
        (lambda: nn.AlphaDropout(rate=0.5, keep=train.FixedSchedule(0.5)), "one of `rate` and"),
        (lambda: nn.GaussianDropout(rate=1), "`rate` of GaussianDropout"),
        (lambda: nn.GaussianNoise(-1), "`std` of GaussianNoise"),
        (lambda: single(nn.Dense(3, weight_init="identity")), r"weights are \(4, 3\)"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def single(layer):
    return MultiLayerNetwork(nn.VectorInput(4), [layer], seed=0)


def test_a_recurrent_op_takes_an_activation_with_parameters():
    weights = [[1.0]], [[1.0]], [0.0]
    y = ops.rnn.simple_rnn([[[-2.0, -3.0, 9.0]]], *weights, activation="relu(5, 0, 0.5)")
    assert y.tolist() == [[[-1, -2, 5]]]


def test_the_sloped_rrelu_takes_its_mean_slope_outside_training():
    assert activate("sloped_rrelu(0.25, 0.75)", np.array([-2.0, 0.125])).tolist() == [-1, 0.125]


def test_the_gradient_of_rrelu_is_the_slope_that_it_drew():
    x = jnp.array([[-1.0, -2.0, 3.0]])
    y, pull = jax.vjp(lambda x: activate("rrelu", x, Training()), x)
    assert_allclose(pull(jnp.ones_like(x))[0], y / x, rtol=1e-6)


def test_a_convolution_that_starts_as_the_identity_gives_its_input():
    layer = nn.Conv2D(2, (3, 1), padding="same", weight_init=nn.ScaledIdentity(2))
    x = np.arange(24.0).reshape(1, 2, 4, 3)
    assert_array_equal(MultiLayerNetwork(nn.ImageInput(4, 3, 2), [layer]).output(x), 2 * x)


def test_a_custom_layers_parameter_takes_an_initializer():
    class Offset(nn.Layer):
        def param_specs(self, x):
            return {"b": nn.Param((4,), nn.UniformDistribution(5, 6))}

        def forward(self, params, x, *, ctx):
            return x + params["b"]

    first = single(Offset()).params()
    assert (first // 1 == 5).all()
    assert len(set(first)) == 4


@each_kind
def test_steps_added_at_the_end_change_no_draw(noise):
    padded = np.pad(X, ((0, 0), (0, 3), (0, 0)))
    y = drop(noise, X, Training())
    assert_array_equal(drop(noise, padded, Training())[:, :2], y)
    assert not np.allclose(y, X)


@each_kind
def test_noise_keeps_a_narrow_type(noise):
    shell = jax.ShapeDtypeStruct((2, 3, 4), jnp.bfloat16)
    assert jax.eval_shape(lambda x: drop(noise, x, Training()), shell).dtype == jnp.bfloat16


def test_alpha_dropout_keeps_mean_0_and_variance_1():
    y = drop(nn.AlphaDropout(rate=0.4), X, Training())
    assert (y.mean(), y.var()) == pytest.approx((0, 1), abs=0.05)


def test_spatial_dropout_takes_whole_channels_of_images():
    y = drop(nn.SpatialDropout(rate=0.5), np.ones((50, 2, 3, 50)), Training())
    assert_array_equal(y, np.broadcast_to(y[:, :1, :1], y.shape))
    assert_array_equal(np.unique(y), [0, 2])


def test_a_schedule_may_be_for_either_chance_and_may_drop_everything():
    rising = train.MapSchedule({0: 0.25, 1: 1.0})
    scheduled = dataclasses.replace(nn.Dropout(rate=rising), name="a copy")
    for x in (X, X[:, 0]):
        assert_allclose(drop(scheduled, x, Training()), drop(KINDS[0], x, Training()), rtol=1e-12)
    assert not drop(scheduled, X, Training(iteration=1)).any()


@pytest.mark.thorough
@pytest.mark.parametrize(
    "noise",
    [nn.DropConnect(keep=0.5), nn.WeightNoise(nn.OrthogonalDistribution(), additive=False)],
    ids=["connect", "noise"],
)
def test_weight_noise_can_be_part_of_a_graph(noise):
    sd, w, ctx = SameDiff(), np.ones((2, 3), np.float32), Training()
    expected = noise._apply(w, False, ctx)
    y = noise._apply(sd.var("w", w), False, nn.Context((None,), {}, sd.constant("k", ctx._key), {}))
    assert_allclose(y.eval(), expected, rtol=1e-5, strict=True)


def test_a_dropped_weight_has_no_gradient():
    noise, w = nn.DropConnect(rate=0.5), jnp.full((6, 5), 3.0)
    y, pull = jax.vjp(lambda w: noise._apply(w, False, Training()), w)
    assert_array_equal(np.unique(y), [0, 3])
    assert_array_equal(pull(w)[0], y)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.Dense(2, activation="exact_gelu"), "'exact_gelu', which DL4J lacks"),
        (nn.Dense(2, activation="tanh_gelu"), "'tanh_gelu', which DL4J lacks"),
        (nn.Dense(2, activation="sloped_rrelu"), "'sloped_rrelu', which DL4J lacks"),
        (nn.AlphaDropout(rate=train.FixedSchedule(0.5)), "a schedule for `rate`"),
    ],
)
def test_a_zip_refuses_what_dl4j_cannot_do(tmp_path, layer, message):
    with pytest.raises(UnsupportedError, match=f"Layer '0'.*{message}"):
        single(layer).save(tmp_path / "model.zip")
