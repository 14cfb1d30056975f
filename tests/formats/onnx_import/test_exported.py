"""Models that PyTorch exported."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import DataSet, ops, train
from samediff.formats.onnx import read
from tests.formats.onnx_import.peer import assert_as_runtime, normal


@pytest.mark.thorough
def test_values_and_gradients_are_pytorchs_with_free_axes(tmp_path):
    torch = pytest.importorskip("torch")
    nn, f = torch.nn, torch.nn.functional

    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(2, 3, 3, padding=1), nn.GroupNorm(1, 3)
            self.lstm = nn.LSTM(6, 2, batch_first=True, bidirectional=True)
            self.gru, self.rnn = nn.GRU(4, 3, batch_first=True), nn.RNN(3, 4, batch_first=True)
            self.out = nn.Linear(4, 2)

        def forward(self, x):
            x = f.interpolate(self.norm(self.conv(x)), scale_factor=(1.5, 1), mode="bilinear")
            x = f.max_pool2d(f.gelu(x), 2).permute(0, 2, 1, 3)
            x = self.lstm(x.reshape(x.shape[0], x.shape[1], 6))[0]
            return self.out(self.rnn(self.gru(x)[0])[0][:, -1])

    torch.manual_seed(0)
    model, path, x = Mixed().eval(), tmp_path / "model.onnx", normal(3, 2, 6, 4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            *(model, (torch.zeros(1, 2, 4, 4),), path),
            input_names=["x"],
            output_names=["y"],
            dynamic_axes={"x": {0: "batch", 2: "time"}},
            dynamo=False,
        )
    sd = read(path)
    assert_as_runtime(sd, path, {"x": x}, {"x": normal(2, 2, 8, 4)})
    (sd["y"] ** 2).mark_as_loss()
    (model(torch.tensor(x)) ** 2).sum().backward()
    for name, slope in sd.gradients({"x": x}, "conv.weight", "out.weight").items():
        assert_allclose(slope, model.get_parameter(name).grad, rtol=1e-3, atol=1e-6)


def tokens(batch, length):
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.ones_like(ids)
    mask[0, length // 2 :] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


@pytest.mark.exhaustive
def test_minilm_matches_onnx_runtime_and_fine_tunes(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    try:
        cached = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"needs Xenova/all-MiniLM-L6-v2 from Hugging Face: {error}")
    read(cached).save(tmp_path / "minilm.samediff")
    sd = samediff.load(tmp_path / "minilm.samediff")
    assert_as_runtime(sd, cached, tokens(2, 9), tokens(5, 14), atol=1e-4)

    feeds, labels = tokens(4, 6), np.eye(2)[[0, 1, 1, 0]]
    head = sd.constant("head", normal(384, 2) / 20)  # So that only the encoder can learn.
    logits = sd["last_hidden_state"].mean(1) @ head
    ops.loss.softmax_cross_entropy(sd.placeholder("labels", (None, 2)), logits).mark_as_loss()
    data = DataSet([*feeds.values()], [labels])
    before = sd.losses[0].eval(feeds | {"labels": labels})
    sd.fit(data, features=[*feeds], labels=["labels"], updater=train.Adam(1e-4), epochs=5)
    assert sd.losses[0].eval(feeds | {"labels": labels}) < before / 2
