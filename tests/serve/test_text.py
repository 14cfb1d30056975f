from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import MultiLayerNetwork, nn
from samediff.text import WordTokenizer
from tests.serve.tools import serving, softmax


@pytest.fixture(scope="module")
def moods():
    """A class's logit is the share of the words that are its own."""
    layers = [nn.EmbeddingSequence(3, 2), nn.GlobalPool("avg"), nn.Output(2)]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers)
    net.param_table["0_W"], net.param_table["2_W"] = np.eye(3)[:, 1:], np.eye(2)
    net.preprocessing = WordTokenizer(["", "good", "bad"], max_length=8)
    net.class_names = ["up", "down"]
    with serving(net, name="moods", max_batch=2) as client:
        yield client


def test_texts_in_labels_out(moods):
    assert [x["label"] for x in moods.predict(["Good!", "bad, good, bad"])] == ["up", "down"]
    assert moods.predict({"text": "bad"})[0]["label"] == "down"
    assert "Text 1 must be a string" in moods.error(["good", 3])
    assert moods.ask("/openapi.json").status == 200


def test_texts_by_the_protocol(moods):
    triton = pytest.importorskip("tritonclient.http")
    texts = triton.InferInput("text", [2], "BYTES")
    texts.set_data_from_numpy(np.array(["good", "bad good bad bad"], object))
    with closing(triton.InferenceServerClient(moods.address, network_timeout=120)) as client:
        found = client.infer("moods", [texts]).as_numpy("2")
    assert_allclose(found, softmax(np.array([[1, 0], [0.25, 0.75]])), 1e-6)
