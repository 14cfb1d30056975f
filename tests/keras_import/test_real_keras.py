"""Models that the installed Keras saves give Keras's numbers, here and on the JVM."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import DataSet, MultiLayerNetwork, nn
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.formats import keras as adapter
from samediff.nn.network import restore
from tests.keras_import.models import (
    APPLICATIONS,
    L,
    assert_all_close,
    imported,
    keras,
    made,
    normal,
)

thorough, exhaustive = pytest.mark.thorough, pytest.mark.exhaustive
LARGE = [pytest.param(name, marks=exhaustive) for name in APPLICATIONS]
IN_A_ZIP = [pytest.param(name, marks=thorough) for name in ("images", "video")]
FURTHER = [pytest.param(name, marks=thorough) for name in ("masked", "rarer")]
FURTHER.append(pytest.param("others", marks=exhaustive))


def one_or_list(arrays):
    return arrays if len(arrays) > 1 else arrays[0]


@pytest.mark.parametrize("name", ["sequential", "preprocessed", *IN_A_ZIP, *FURTHER, *LARGE])
def test_outputs_are_those_of_keras(name, tmp_path):
    model, inputs, expected = made(name)
    net = imported(model, tmp_path / "model.keras")
    assert_all_close(net.output(one_or_list(inputs)), expected)
    if name != "rarer":  # Keras cannot write that one as an .h5.
        assert_allclose(imported(model, tmp_path / "model.h5").params(), net.params())
    net.save(tmp_path / "model.samediff")
    assert_all_close(
        samediff.load(tmp_path / "model.samediff").output(one_or_list(inputs)), expected
    )


@thorough
@pytest.mark.parametrize("name", ["sequential", "preprocessed", *IN_A_ZIP, *LARGE])
def test_a_zip_gives_them_on_the_jvm(name, tmp_path, dl4j):
    model, inputs, expected = made(name)
    net = imported(model, tmp_path / "model.keras")
    net.save(path := tmp_path / "model.zip")
    if isinstance(net, MultiLayerNetwork):
        outputs = dl4j.run(path, net, DataSet(inputs[0], np.ones_like(expected[0]))).outputs
    else:
        there = dl4j.ask("LargeGraph", model=str(path), features=inputs[0])
        outputs = [there[str(place)] for place in range(len(expected))]
    assert_all_close(outputs, expected)


@pytest.mark.parametrize("name", FURTHER)
def test_a_flat_graph_gives_them_on_the_jvm(name, tmp_path, dl4j):
    model, inputs, expected = made(name)
    imported(model, source := tmp_path / "model.keras").save(path := tmp_path / "model.fb")
    with warnings.catch_warnings(action="ignore"):
        architecture = adapter.read(source).architecture
    pairs = zip(architecture.inputs.items(), inputs, strict=True)
    feeds = {key: x.reshape(-1, *kind.shape).astype("float32") for (key, kind), x in pairs}
    there = dl4j.ask("Flat", model=str(path), feeds=feeds, outputs=[*architecture.outputs])
    assert_all_close([there["outputs"][key] for key in architecture.outputs], expected)


@thorough
@pytest.mark.parametrize("classes", [1, 3])
def test_training_on_logits_is_that_of_keras(classes, tmp_path):
    dense = L.Dense(classes, kernel_regularizer=keras.regularizers.L1L2(0.1, 0.2))
    model, x, y = keras.Sequential([L.Input((3, 4)), dense]), normal(3, 4), np.eye(2, 3)
    loss = (
        keras.losses.SparseCategoricalCrossentropy
        if classes > 1
        else keras.losses.BinaryCrossentropy
    )
    model.compile(keras.optimizers.Adam(0.1), loss(from_logits=True))
    net, y = imported(model, tmp_path / "model.keras"), y if classes > 1 else y[..., None]
    assert isinstance(net, MultiLayerNetwork)
    assert_allclose(net.score(DataSet(x, y)), model.train_on_batch(x, y), rtol=1e-5)
    model.train_on_batch(x, y)
    net.fit(DataSet(x, y), epochs=2)
    assert_all_close(net.output(x), [model.predict_on_batch(x)])


def test_json_takes_its_weights_from_another_file(tmp_path):
    model, inputs, expected = made("sequential")
    (path := tmp_path / "model.json").write_text(model.to_json())
    model.save_weights(weights := tmp_path / "model.weights.h5")
    assert adapter.is_keras(path, path.read_bytes()[:4096], None)
    assert_all_close(restore(adapter.read(path, weights=weights)).output(inputs[0]), expected)
    with pytest.raises(ConfigError, match="weights="):
        adapter.read(path)
    with pytest.raises(UnsupportedError, match="holds no Keras model"):
        adapter.read(weights)
    weights.write_bytes(weights.read_bytes()[:3000])
    with pytest.raises(FormatError, match="damaged"):
        adapter.read(path, weights=weights)


class Doubled(L.Dense):
    def call(self, x):
        return super().call(2 * x)


class Gain(L.Layer):
    """Like many users' layers, it leaves `trainable` out of its config."""

    def build(self, shape):
        self.gain = self.add_weight((shape[-1],), keras.initializers.Constant(3))

    def call(self, x):
        return x * self.gain

    def get_config(self):
        return {"name": self.name}


def test_a_mapped_layer_gets_its_weights_whatever_its_config_omits(tmp_path):
    def gain(config, weights):
        return nn.ElementWiseMultiplication(), {"W": weights[0], "b": np.zeros(2)}

    model = keras.Sequential([L.Input((2,)), Gain()])
    for name in ("model.keras", "model.h5"):
        net = imported(model, tmp_path / name, layers={"Gain": gain})
        assert_allclose(net.output([[1, 2]]), [[3, 6]])


def test_stored_code_is_refused_by_name_unless_it_is_mapped(tmp_path):
    layers = [L.Input((3,)), L.Lambda(lambda x: x * x, name="square"), Doubled(2, name="own")]
    model, path = keras.Sequential(layers), tmp_path / "model.keras"
    with pytest.raises(UnsupportedError, match=r"(?s)'square' \(Lambda\).*'own' \(Doubled\)"):
        imported(model, path)

    def doubled(config, weights):
        return nn.Dense(config["units"]), {"W": 2 * weights[0], "b": weights[1]}

    net = imported(model, path, layers={"square": nn.Lambda(lambda x: x * x), "Doubled": doubled})
    assert_all_close(net.output(normal(3)), [model.predict_on_batch(normal(3))])
