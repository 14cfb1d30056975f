"""Settings of training that DL4J cannot vouch for; tests/jvm has the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import (
    ConfigError,
    DataSet,
    MultiLayerNetwork,
    NumericalError,
    SameDiff,
    ShapeError,
    nn,
    train,
)
from tests.networks import data_for, perturbed

ONE = DataSet([[1.0]], [[0.0]])


def one_weight(start=1, **settings):
    """Its gradient on `ONE` is twice the weight."""
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Output(1, loss="l2", bias=False)], **settings)
    net.set_params([start])
    return net


def test_a_new_learning_rate_compiles_nothing(no_compiling):
    class Halve(train.Listener):
        def on_iteration(self, model, iteration):
            model.learning_rate /= 2

    net = one_weight(updater=train.Sgd(0.1))
    net.fit(ONE)
    with no_compiling():
        net.updater = train.Sgd(0.2)
        net.fit(ONE, epochs=2, listeners=[Halve()])
    assert net.updater == train.Sgd(0.05)
    assert_allclose(net.params(), 0.8 * 0.6 * 0.8, rtol=1e-6)

    sd = SameDiff()
    (sd.var("w", np.ones(1, "float32")) * sd.placeholder("x", (None, 1))).sum().mark_as_loss()
    sd.fit(DataSet([[1.0]]), features=["x"], updater=train.Sgd(0.25))
    with no_compiling():
        sd.fit(DataSet([[1.0]]), updater=train.Sgd(0.5))
    assert sd["w"].value == 0.25


def test_a_constraint_with_a_rate_goes_part_of_the_way():
    bound = train.MinMaxNorm(0, 1, axes=0, rate=0.25)
    net = one_weight(5, updater=train.Sgd(0), constraints=bound)
    net.fit(ONE)
    assert_allclose(net.params(), 4, rtol=1e-5)


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (train.MaxNorm(1, axes=2), r"Layer '0'.*axes=\(2,\).*'W' has the shape \(1, 2\)"),
        (train.NonNegative(params="w"), "Layer '0'.*binds 'w'.*choices are: W, b"),
    ],
)
def test_a_constraint_that_does_not_fit_is_named(constraint, message):
    with pytest.raises(ConfigError, match=message):
        MultiLayerNetwork(nn.VectorInput(1), [nn.Output(2, constraints=constraint)])


def test_biases_start_at_bias_init_but_for_the_forget_gate():
    layers = [nn.LSTM(1), nn.BatchNorm(), nn.RnnOutput(2, bias_init=-1)]
    table = MultiLayerNetwork(nn.SequenceInput(1), layers, bias_init=0.5).param_table
    assert [table[key].tolist() for key in ("0_b", "1_beta", "2_b")] == [
        [0.5, 1, 0.5, 0.5], [0], [-1, -1]
    ]  # fmt: skip


def test_external_errors_train_as_the_loss_would():
    def build(last):
        layers = [nn.Dense(3, activation="tanh"), nn.BatchNorm(), last]
        settings = {"l2": 0.1, "gradient_normalization": train.ClipNorm(0.1), "dtype": "float64"}
        return MultiLayerNetwork(nn.VectorInput(2), layers, seed=0, **settings)

    x, y = np.random.default_rng(0).normal(size=(2, 5, 2))
    scored, bare = build(nn.Output(2, loss="l1")), build(nn.Dense(2))
    errors = -np.sign(y := 100 * np.sign(y)) / 5  # The derivative of the mean absolute error
    assert_allclose(bare.backprop(x, errors=errors)[1], scored.input_gradient(x, y))
    bare.apply_gradient(bare.backprop(x, errors=errors, training=True)[0])
    scored.fit(DataSet(x, y))
    assert_allclose(bare.params(), scored.params(), rtol=1e-9)

    with pytest.raises(ShapeError, match=r"like the outputs, \(5, 2\), but got \(2, 5\)"):
        bare.backprop(x, errors=errors.T)
    with pytest.raises(NumericalError, match="iteration 1"):
        bare.apply_gradient(bare.params() * np.nan)
    bare.apply_gradient(bare.params())
    assert bare.iteration == 2


@pytest.mark.parametrize(("dtype", "digits"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_half_precision_keeps_the_state_and_goes_on_training(tmp_path, dtype, digits):
    net = perturbed("updater_blocks", "float32")
    data = data_for(net)
    net.set_updater_state(np.linspace(0.01, 1, net.updater_state().size))
    half = net.astype(dtype)
    assert_array_equal(half.params(), net.params().astype(dtype), strict=True)
    assert_array_equal(half.updater_state(), net.updater_state().astype(dtype), strict=True)
    assert half.output(data).dtype == dtype
    assert_allclose(
        half.fit(data, epochs=3).scores, net.fit(data, epochs=3).scores, rtol=4 * digits
    )
    for suffix in (".samediff", ".zip"):
        half.save(tmp_path / f"model{suffix}")
        loaded = samediff.load(tmp_path / f"model{suffix}")
        assert_array_equal(loaded.params(), half.params(), strict=True)
        assert_array_equal(loaded.updater_state(), half.updater_state(), strict=True)


def test_float16_loses_neither_adams_divisor_nor_a_large_weight():
    net = one_weight(dtype="float16", updater=train.Adam(0.01))
    net.fit([DataSet([[0.03]], [[0.0]]), DataSet([[0.0]], [[0.0]])])
    assert 0.97 < net.params().item() < 1
    with pytest.raises(NumericalError, match=r"'0_W' holds 100000.*bfloat16"):
        one_weight(1e5).astype("float16")


def test_the_memory_report_counts_bytes():
    layers = [nn.Dense(10, frozen=True), nn.BatchNorm(), nn.RnnOutput(2, updater=train.Sgd())]
    net = MultiLayerNetwork(nn.SequenceInput(3), layers)
    report = net.memory_report(8, steps=5)
    assert [tuple(vars(layer).values()) for layer in report.layers.values()] == [
        (160, 0, 0, 1600), (160, 160, 80, 1600), (88, 0, 88, 320)
    ]  # fmt: skip
    assert (report.inference, report.training) == (408 + 3200, 4256 + 480 + 3200)
    assert "Inference: 3.5 KiB" in str(report)
    with pytest.raises(ShapeError, match="Pass `steps`"):
        net.memory_report()


def test_tensorboard_reads_what_the_listener_writes(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    net = one_weight(updater=train.Sgd(0.25))
    for name, model in {"graph": net.to_samediff(), "network": net}.items():
        listener = train.TensorBoardListener(tmp_path / name, every=2, histograms=True)
        model.fit(ONE, epochs=3, listeners=[listener])
        listener.add({"accuracy": 0.5}, step=3)
        with pytest.raises(ConfigError, match="numbers by name"):
            listener.add({"accuracy": [0.5, 1]}, step=3)
        events = reader.EventAccumulator(str(tmp_path / name), {"histograms": 0}).Reload()
        assert [(x.step, x.value) for x in events.Scalars("score")] == [(0, 1), (2, 1 / 16)]
        assert events.Scalars("accuracy")[0].value == 0.5
        assert [x.histogram_value.max for x in events.Histograms("0_W")] == [0.5, 0.125]


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "NaN"), (1e5, "too large for float16")])
def test_a_parameter_that_cannot_be_kept_is_refused(bad, message):
    net = one_weight(dtype="float16")
    with pytest.raises(NumericalError, match=f"'0_W'.*{message}"):
        net.set_params([bad])
    with pytest.raises(NumericalError, match=f"'0_W'.*{message}"):
        net.param_table["0_W"] = [[bad]]
    assert net.params().tolist() == [1]


def test_assigned_updater_state_is_finite_and_keeps_its_divisor():
    net = one_weight(dtype="float16")
    with pytest.raises(NumericalError, match="updater state of '0_W'"):
        net.set_updater_state([0, np.nan])
    net.set_updater_state([0, 1e-12])
    assert net.updater_state().tolist() == [0, 2**-24]


def test_a_table_outlives_a_change_of_settings():
    table = (net := one_weight()).param_table
    net.l2 = 0.1
    table["0_W"] = [[3]]
    assert net.params().tolist() == [3]
