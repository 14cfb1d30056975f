import io

import numpy as np
import pytest

from samediff import MultiLayerNetwork, nn
from samediff.data import ImageLoader, Standardizer, TableEncoder
from tests.serve.tools import CLASSES, IRIS_MEAN, IRIS_STD, iris_network, serving, with_weights

for _module in ("fastapi_offline", "orjson", "prometheus_client", "uvicorn"):
    pytest.importorskip(_module)


@pytest.fixture(autouse=True, scope="package")
def _no_token():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SAMEDIFF_TOKEN", raising=False)
        yield


@pytest.fixture(scope="package")
def iris(tmp_path_factory):
    """Four named numbers, standardized, and three named classes."""
    net = iris_network()
    net.normalizer = Standardizer().fit(np.array([IRIS_MEAN - IRIS_STD, IRIS_MEAN + IRIS_STD]))
    net.feature_names, net.class_names = ["sepal length", "b", "c", "d"], CLASSES
    net.save(path := tmp_path_factory.mktemp("iris") / "iris.samediff")
    with serving(path, max_batch=4, max_body=100_000) as client:
        yield client


@pytest.fixture(scope="package")
def houses():
    """The features are size, its gap, blue and red; the price is 200 + 100 * their weighted sum."""
    rows = {
        "size": [1.0, 3.0, None, 1.0, 3.0, None],
        "colour": ["red", "blue"] * 3,
        "price": [100.0, 300.0] * 3,
    }
    encoder = TableEncoder.fit(rows, label="price", task="regression")
    assert encoder.feature_names == ["size", "size is missing", "colour = blue", "colour = red"]
    net = MultiLayerNetwork(nn.VectorInput(4), [nn.Output(1, activation="identity", loss="mse")])
    net = with_weights(net, [[1], [10], [100], [1000]])
    net.preprocessing, net.normalizer = encoder, encoder.standardizer()
    with serving(net, name="houses", max_batch=2) as client:
        yield client


@pytest.fixture(scope="package")
def colours():
    """The class is the strongest channel, and its logit that channel's mean over 100."""
    pytest.importorskip("PIL")
    net = MultiLayerNetwork(nn.ImageInput(2, 2, 3), [nn.GlobalPool("avg"), nn.Output(3)])
    net.param_table["1_W"] = np.eye(3) / 100
    net.preprocessing, net.class_names = ImageLoader(2, 2), ["red", "green", "<blue>"]
    with serving(net, name="colours", max_batch=2) as client:
        yield client


@pytest.fixture(scope="package")
def png():
    def png(colour):
        file = io.BytesIO()
        pytest.importorskip("PIL.Image").new("RGB", (7, 5), colour).save(file, "PNG")
        return file.getvalue()

    return png
