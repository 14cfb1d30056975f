"""PyTorch's ONNX exports as networks, against PyTorch: here, and as a zip in real DL4J."""

import pytest

import samediff
from samediff import DataSet, UnsupportedError
from samediff.formats import lifting
from tests.formats.lifting import models
from tests.formats.lifting.models import F, Model, assert_labels, exported, lifted, nn, torch
from tests.fragments import fragment

thorough = pytest.mark.thorough


def check(dl4j, folder, net, data, close=1e-5):
    assert_labels(net.output(data), data, close)
    net.save(folder / "model.zip")
    assert_labels(dl4j.run(folder / "model.zip", net, DataSet(data.features)).outputs, data, close)


@pytest.mark.parametrize(
    "build",
    [
        *(models.mlp, models.cnn, models.lstm),
        *(pytest.param(x, marks=thorough) for x in (models.lenet, models.unet, models.signal)),
    ],
)
def test_the_torchscript_exporter(dl4j, tmp_path, build):
    check(dl4j, tmp_path, *lifted(build, tmp_path))


@pytest.mark.parametrize(
    "build",
    [
        *(pytest.param(x, marks=thorough) for x in (models.mlp, models.cnn, models.lstm)),
        *(
            pytest.param(x, marks=pytest.mark.exhaustive)
            for x in (models.lenet, models.unet, models.signal)
        ),
    ],
)
def test_the_dynamo_exporter(dl4j, tmp_path, build):
    check(dl4j, tmp_path, *lifted(build, tmp_path, dynamo=True))


def test_a_lifted_network_has_plain_layers_and_trains(tmp_path):
    net, data = lifted(models.lenet, tmp_path)
    layers = net.__getstate__().architecture.layers
    assert [*layers] == ["conv2d_1", "maxpool2d_1", "flatten_1", "y0"]
    assert (layers["conv2d_1"].activation, layers["y0"].loss) == ("relu", "mse")
    data = DataSet(data.features, models.listed(data.labels)[0] + 1)
    assert net.score(data) == pytest.approx(1, rel=1e-4)
    net.fit(data, epochs=3)
    assert net.score(data) < 0.99


def test_all_that_layers_lack_is_listed(tmp_path):
    def forward(m, x):
        y = m.gru(F.gelu(m.norm(x + torch.arange(12.0).reshape(4, 3))))[0]
        return m.lstm(y)[1][1][0], y[:, ::2].log_softmax(-1)

    recurrent = {"gru": nn.GRU(3, 3, batch_first=True), "lstm": nn.LSTM(3, 3, batch_first=True)}
    sd = exported(Model([(None, 4, 3)], forward, norm=nn.LayerNorm(3), **recurrent), tmp_path)
    with pytest.raises(UnsupportedError) as caught:
        lifting.to_network(sd)
    for part in ("several axes", "layer_norm", "no GRU", "last cell", "log_softmax", ".fb file"):
        assert part in str(caught.value)
    assert "log1p" not in str(caught.value)


class Block(nn.Module):
    def __init__(self, n_in, n_out):
        super().__init__()
        stride = n_out // n_in
        self.conv1 = nn.Conv2d(n_in, n_out, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(n_out, n_out, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(n_out), nn.BatchNorm2d(n_out)
        shortcut = nn.Conv2d(n_in, n_out, 1, stride, bias=False), nn.BatchNorm2d(n_out)
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else ()))

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


def resnet18(weights):
    def forward(m, x):
        x = F.max_pool2d(m.bn1(m.conv1(x)).relu(), 3, 2, 1)
        return m.fc(F.adaptive_avg_pool2d(m.layer4(m.layer3(m.layer2(m.layer1(x)))), 1).flatten(1))

    widths = (64, 64, 128, 256, 512)
    model = Model(
        [(None, 3, 224, 224)],
        forward,
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        fc=nn.Linear(512, 1000),
        **{
            f"layer{n}": nn.Sequential(Block(*widths[n - 1 : n + 1]), Block(widths[n], widths[n]))
            for n in (1, 2, 3, 4)
        },
    )
    model.load_state_dict(weights)
    return model


@pytest.mark.exhaustive
@pytest.mark.parametrize("dynamo", [False, True])
def test_timms_resnet18_runs_on_the_jvm(dl4j, tmp_path, dynamo):
    from safetensors.torch import load_file

    hub = pytest.importorskip("huggingface_hub")
    try:
        weights = load_file(hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    except OSError as error:
        pytest.skip(f"needs timm/resnet18.a1_in1k from Hugging Face: {error}")
    check(dl4j, tmp_path, *lifted(lambda: resnet18(weights), tmp_path, dynamo), close=1e-4)


@thorough
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_the_manuals_export(tmp_path, monkeypatch):
    pytest.importorskip("onnxscript")
    monkeypatch.chdir(tmp_path)
    model, example = nn.Sequential(nn.Linear(3, 2), nn.Tanh()), torch.ones(4, 3)
    exec(fragment("pytorch.md"), {"torch": torch, "model": model, "example": example})
    found = samediff.load("model.onnx").output({"x": example.numpy()}, "y")["y"]
    assert found == pytest.approx(model(example).detach().numpy(), abs=1e-6)
