import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ComputationGraph, ConfigError, DataSet, MultiLayerNetwork, nn, train

RNG = np.random.default_rng(0)
DATA = DataSet(RNG.normal(size=(6, 2)), RNG.integers(2, size=6))


def chain(*layers, size=2):
    return MultiLayerNetwork(nn.VectorInput(size), layers, updater=train.Sgd(0.5), seed=0)


def graph():
    layers = {
        "a": (nn.Dense(3, activation="tanh"), "x"),
        "norm": (nn.BatchNorm(), "a"),
        "b": (nn.Dense(4), "norm"),
        "side": (nn.Dense(2), "y"),
        "both": (nn.Merge(), "b", "side"),
        "out": (nn.Output(5), "both"),
    }
    return ComputationGraph({"x": nn.VectorInput(2), "y": nn.VectorInput(1)}, layers, "out", seed=0)


def kept(new, old):
    table = old.param_table
    pairs = ((key, x, table[key]) for key, x in new.param_table.items() if key in table)
    return [key for key, x, y in pairs if key.endswith("W") and np.array_equal(x, y)]


@pytest.mark.parametrize("suffix", [".samediff", ".zip"])
def test_a_frozen_layer_stays_frozen_in_a_file(tmp_path, suffix):
    net = chain(nn.Dense(3, activation="tanh", frozen=True), nn.Output(2))
    net.save(tmp_path / f"model{suffix}")
    loaded = samediff.load(tmp_path / f"model{suffix}")
    loaded.fit(DATA, epochs=3)
    assert kept(loaded, net) == ["0_W"]
    assert_array_equal(loaded.param_table["0_b"], 0)
    assert "Dense (tanh), frozen" in loaded.summary()
    assert "(8 trainable)" in loaded.summary()


@pytest.mark.parametrize("off", [0, None, nn.Dropout(rate=0)], ids=repr)
def test_fine_tuning_can_turn_dropout_off(tmp_path, off):
    net = chain(nn.Dense(4, dropout=nn.Dropout(keep=0.5)), nn.Output(1, loss="l1"), size=16)
    tuned, ones = net.transfer(dropout=off), DataSet(np.ones((1, 16)), [[99.0]])
    assert tuned.layers["0"].dropout is None
    tuned.save(tmp_path / "model.zip")
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        assert b"Dropout" not in archive.read("configuration.json")
    if off == 0:
        scores = [tuned.score(ones, training=True) for _ in "ab"]
        assert scores == pytest.approx([99 - net.output(ones).item()] * 2)


def test_a_chain_is_edited_by_index_or_label():
    net = chain(nn.Dense(3, name="first"), nn.Dense(3), nn.Dense(4, l2=0.5), nn.Output(2))
    net.class_names = ["no", "yes"]
    new = net.transfer(freeze="first", remove=[1, -1], add=[nn.Dense(2), nn.Output(7)], l2=0.1)
    assert [(x.n_out, x.frozen) for x in new.layers.values()] == [
        (3, True), (4, False), (2, False), (7, False)
    ]  # fmt: skip
    assert_array_equal(new.param_table["1_W"], net.param_table["2_W"])
    assert (new.l2, new.class_names) == (0.1, None)
    assert net.transfer(freeze=0).class_names == ["no", "yes"]


def test_a_graph_is_resized_rewired_and_frozen_again():
    net = graph()
    assert kept(net.transfer(resize={"b": 9}), net) == ["a_W", "side_W"]
    assert kept(net.transfer(replace={"out": nn.Output(5)}), net) == ["a_W", "side_W", "b_W"]
    new = net.transfer(
        freeze="b", remove=["side", "out"], add={"new": (nn.Output(2), "both")}, outputs=["new"]
    )
    assert ([*new.inputs], new.param_table["new_W"].shape) == (["x"], (4, 2))
    assert [name for name, x in new.layers.items() if x.frozen] == ["a", "norm", "b"]
    again = new.transfer(freeze="a", remove="norm", rewire={"b": "a"})
    assert [name for name, x in again.layers.items() if x.frozen] == ["a"]
    with pytest.warns(UserWarning, match="'b'.*frozen, but its parameters are new"):
        net.transfer(freeze="b", resize={"b": 9})


def test_an_output_layer_in_the_place_of_the_logits_warns():
    layers = {"fc": (nn.Dense(5), "x"), "output": (nn.LossLayer(), "fc")}
    net = ComputationGraph({"x": nn.VectorInput(3)}, layers, ["output"])
    with pytest.warns(UserWarning, match="Output 'fc' is not an output"):
        net.transfer(replace={"fc": nn.Output(2)})
    net.transfer(replace={"fc": nn.Output(2)}, remove="output", outputs=["fc"])


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"freeze": "nrom"}, "`freeze` names 'nrom'.*Did you mean 'norm'"),
        ({"remove": "norm"}, "'b' has nothing left to read.*rewire"),
        ({"remove": "out"}, "every output"),
        ({"resize": {"both": 3}}, r"\(Merge\) has no `n_out`"),
        ({"add": {"a": (nn.Dense(1), "x")}}, "'a', which is taken"),
        ({"replace": [nn.Dense(1)]}, "dictionary by name"),
        ({"updatr": train.Sgd()}, "no setting 'updatr'. Did you mean 'updater'"),
    ],
)
def test_a_wrong_edit_is_named(edits, message):
    with pytest.raises(ConfigError, match=message):
        graph().transfer(**edits)


def test_training_on_cached_features_is_training_the_frozen_network():
    data = DataSet([DATA.features, DATA.features[:, :1]], DATA.labels)
    plain, cached = (graph().transfer(freeze="norm") for _ in "ab")
    helper = nn.TransferLearningHelper(cached)
    features = helper.featurize(data)
    assert [x.shape for x in features.features] == [(6, 1), (6, 3)]
    scores = helper.fit(features, epochs=2).scores + helper.fit(features).scores
    assert_allclose(scores, plain.fit(data, epochs=3).scores, rtol=1e-5)
    assert_allclose(cached.params(), plain.params(), atol=1e-6)
    assert_allclose(cached.updater_state(), plain.updater_state(), atol=1e-6)
    assert_array_equal(plain.param_table["norm_mean"], 0)
    assert cached.iteration == 3


def test_class_names_stay_as_long_as_the_classes_do():
    net = chain(nn.Dense(2), nn.Dense(2), nn.LossLayer())
    net.class_names = ["no", "yes"]
    assert net.transfer(remove=1).class_names == ["no", "yes"]
    assert net.transfer(resize={1: 3}).class_names is None


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"dropout": 0.5}, r"`dropout` of transfer.*nn.Dropout\(rate"),
        ({"remove": 0, "replace": {0: nn.Dense(1)}}, "'0', which is also replaced"),
        ({"inputs": {"x": nn.VectorInput(3)}}, "one input is called 'input'"),
        ({"add": {"a": (nn.Dense(1), "1")}}, "takes a list of layers"),
        ({"remove": [0, 1]}, "Keep or `add` a layer"),
    ],
)
def test_a_wrong_edit_of_a_chain_is_named(edits, message):
    with pytest.raises(ConfigError, match=message):
        chain(nn.Dropout(rate=0.5), nn.LossLayer()).transfer(**edits)
