"""Files of Keras 1 and 2: DL4J's recordings, and some that are written by hand."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff.errors import FormatError
from samediff.formats import keras as adapter
from samediff.nn.network import restore

h5py = pytest.importorskip("h5py")


@pytest.mark.filterwarnings("ignore:The network from")
@pytest.mark.parametrize("pattern", ["simple*", pytest.param("[!s]*", marks=pytest.mark.thorough)])
def test_recorded_outputs(fixtures, pattern):
    folders = sorted((fixtures / "keras").glob(pattern))
    assert folders
    for folder in folders:
        with h5py.File(folder / "io.h5") as file:
            x, y = (next(iter(file[key].values()))[()] for key in ("inputs", "predictions"))
        net = restore(adapter.read(folder / "model.h5"))
        assert_allclose(net.output(x), y, rtol=1e-4, atol=1e-5, err_msg=folder.name)


def first_version_file(path, suffix):
    config = {"name": "c", "nb_filter": 1, "nb_row": 1, "nb_col": 2, "bias": False}
    config |= {"border_mode": "same", "dim_ordering": "th", "batch_input_shape": [None, 1, 1, 3]}
    model = {
        "class_name": "Sequential",
        "config": [{"class_name": "Convolution2D", "config": config}],
    }
    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version="1.2.2", model_config=json.dumps(model), layer_names=["c"])
        file[f"c/c_W{suffix}"] = np.float32([[[[1, 10]]]])
        file["c"].attrs["weight_names"] = [f"c_W{suffix}"]
    return path


@pytest.mark.parametrize(("suffix", "expected"), [("", [1, 12, 23]), (":0", [21, 32, 3])])
def test_theano_mirrors_kernels_and_pads_in_front(tmp_path, suffix, expected):
    net = restore(adapter.read(first_version_file(tmp_path / "model.h5", suffix)))
    assert_allclose(net.output(np.float32([[[[1, 2, 3]]]])), [[[expected]]])


def test_tensorflows_functions_between_layers(tmp_path):
    """What `preprocess_input` of ResNet and VGG leaves in a model of Keras 2."""

    def step(kind, name, function, source, **arguments):
        config = {"name": name, "function": function}
        return {"class_name": kind, "config": config, "inbound_nodes": [[source, 0, 0, arguments]]}

    backwards = [{"class_name": "__ellipsis__"}, {"start": None, "stop": None, "step": -1}]
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, 1, 1, 3]}},
        step("SlicingOpLambda", "bgr", "__operators__.getitem", "x", slice_spec=backwards),
        step("TFOpLambda", "y", "nn.bias_add", "bgr", bias=[10, 20, 30], data_format="NHWC"),
    ]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}
    model = {"class_name": "Functional", "config": {"layers": layers, **ends}}
    with h5py.File(path := tmp_path / "model.h5", "w") as file:
        file.attrs.update(keras_version="2.9.0", model_config=json.dumps(model))
    net = restore(adapter.read(path))
    assert_allclose(net.output(np.float32([[[[1, 2, 3]]]])), [[[[13, 22, 31]]]])
    net.save(tmp_path / "model.zip")


def test_weights_must_be_within_the_file(tmp_path):
    with h5py.File(path := first_version_file(tmp_path / "model.h5", ""), "a") as file:
        del file["c/c_W"]
        file["c/c_W"] = h5py.ExternalLink(first_version_file(tmp_path / "other.h5", ""), "c/c_W")
    with pytest.raises(FormatError, match="link"):
        adapter.read(path)
    with h5py.File(path, "a") as file:
        del file["c/c_W"]
        file.create_dataset("c/c_W", shape=(10**6, 10**6), dtype="float32")
    with pytest.raises(FormatError, match="claims"):
        adapter.read(path)
