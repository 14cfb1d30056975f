"""PyTorch models, each with many things to lift, and the way from one to a network."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import DataSet
from samediff.formats import lifting, onnx
from samediff.nn.network import restore

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
nn, F = torch.nn, torch.nn.functional


class Model(nn.Module):
    """`shapes` are those of the inputs, where None is free. The first axis is the batch."""

    def __init__(self, shapes, function, **parts):
        super().__init__()
        self.shapes, self.function = shapes, function
        for name, part in parts.items():
            self.add_module(name, part)
        for part in self.modules():
            if hasattr(part, "running_var"):
                for tensor in (part.running_mean, part.running_var, part.weight, part.bias):
                    nn.init.uniform_(tensor, 0.5, 1.5)
        self.eval()

    def forward(self, *inputs):
        return self.function(self, *inputs)

    def inputs(self, batch, free):
        def draw(shape):
            shape = (shape[0] or batch, *(n or free for n in shape[1:]))
            return torch.randint(9, shape) if hasattr(self, "embedding") else torch.randn(shape)

        return [*map(draw, self.shapes)]


def mlp():
    def forward(m, x, extra):
        h = m.first((x - torch.arange(6.0)) / 4)
        h = h + F.silu(m.residual(h))
        a, b = h.chunk(2, 1)
        joined = torch.cat([b * torch.sigmoid(a), F.hardswish(extra), h.clamp(max=0.2)], 1)
        return m.classes(joined).softmax(1), torch.sigmoid(m.flag(F.mish(h)))

    first = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.LeakyReLU(0.1), nn.Dropout())
    heads = {"classes": nn.Linear(15, 4), "flag": nn.Linear(8, 1, bias=False)}
    return Model([(None, 6), (None, 3)], forward, first=first, residual=nn.Linear(8, 8), **heads)


def lenet():
    """Exported as most are, for one example."""
    layers = nn.Sequential(nn.Conv2d(1, 3, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    return Model(
        [(1, 1, 8, 10)], lambda m, x: m.out(m.layers(x)), layers=layers, out=nn.Linear(36, 2)
    )


def cnn():
    def forward(m, x):
        h = m.stem(x)
        h = h + m.block(h) * m.gate(h)
        h = m.tail(torch.cat([h, m.side(h)], 1))
        return m.out(h.permute(0, 2, 3, 1).reshape(h.size(0), -1)) + m.pooled(h.mean((2, 3)))

    return Model(
        [(None, 3, 13, 10)],
        forward,
        stem=nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1),
            nn.ReLU6(),
            nn.BatchNorm2d(4),
            nn.MaxPool2d(2, ceil_mode=True),
        ),
        block=nn.Sequential(
            nn.Conv2d(4, 8, 3, padding=2, dilation=2, groups=4),
            nn.PReLU(8),
            nn.Conv2d(8, 4, 1, groups=2, bias=False),
        ),
        gate=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(4, 4, 1), nn.Hardsigmoid()),
        side=nn.Sequential(nn.ZeroPad2d((1, 0, 0, 1)), nn.Conv2d(4, 2, 2), nn.ELU()),
        tail=nn.AvgPool2d(3, 2, padding=1),
        out=nn.Linear(72, 3),
        pooled=nn.Linear(6, 3),
    )


def unet():
    def forward(m, x):
        low = m.down(x)
        joined = torch.cat([m.up(low), F.interpolate(low, scale_factor=2), x], 1)
        return m.out(joined[:, :, 1:-1]).softmax(1)

    down, up = nn.Conv2d(2, 3, 3, 2, 1), nn.ConvTranspose2d(3, 2, 3, 2, 1, output_padding=1)
    return Model([(None, 2, None, None)], forward, down=down, up=up, out=nn.Conv2d(7, 3, 1))


def lstm():
    def forward(m, x):
        y, (h, _) = m.lstm(m.embedding(x))
        return m.last(y[:, -1]), m.ends(torch.cat([h[-2], h[-1]], 1)), m.each(y).softmax(-1)

    return Model(
        [(None, None)],
        forward,
        embedding=nn.Embedding(9, 3),
        lstm=nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True),
        **{name: nn.Linear(8, 2) for name in ("last", "ends", "each")},
    )


def signal():
    def forward(m, x):
        y, (h, _) = m.lstm(m.convolution(x).permute(2, 0, 1))
        steps = m.each(y.reshape(-1, 3)).reshape(len(y), -1, 2).permute(1, 2, 0)
        return m.out(h[-1] + m.rnn(y)[0].amax(0)), steps

    return Model(
        [(None, 2, 9)],
        forward,
        convolution=nn.Sequential(nn.Conv1d(2, 5, 3, padding=1), nn.Tanh(), nn.MaxPool1d(2)),
        lstm=nn.LSTM(5, 3),
        rnn=nn.RNN(3, 3),
        each=nn.Linear(3, 2),
        out=nn.Linear(3, 1),
    )


def exported(model, folder, dynamo=False):
    names = [f"x{n}" for n in range(len(model.shapes))]
    free = [[axis for axis, n in enumerate(shape) if n is None] for shape in model.shapes]
    if dynamo:
        pytest.importorskip("onnxscript")
        axes = {"dynamic_shapes": (tuple(dict.fromkeys(f, torch.export.Dim.AUTO) for f in free),)}
    else:
        axes = {
            "dynamic_axes": {x: {k: f"n{k}" for k in f} for x, f in zip(names, free, strict=True)}
        }
    inputs = tuple(model.inputs(2, 8))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            inputs,
            folder / "model.onnx",
            dynamo=dynamo,
            verbose=False,
            input_names=names,
            output_names=[f"y{n}" for n in range(len(listed(model(*inputs))))],
            **axes,
        )
    return onnx.read(folder / "model.onnx")


def listed(outputs):
    return [*outputs] if isinstance(outputs, list | tuple) else [outputs]


def lifted(build, folder, dynamo=False):
    """The network, and a batch of other sizes than the export saw, labelled by PyTorch."""
    torch.manual_seed(0)
    model = build()
    net = restore(lifting.to_network(exported(model, folder, dynamo)))
    model.shapes = [(None, *shape[1:]) for shape in model.shapes]
    inputs = model.inputs(5, 6)
    outputs = [y.detach().numpy() for y in listed(model(*inputs))]
    return net, DataSet([x.numpy().astype(np.float32) for x in inputs], outputs)


def assert_labels(outputs, data, close=1e-5):
    for y, expected in zip(listed(outputs), listed(data.labels), strict=True):
        assert_allclose(y, expected, rtol=1e-4, atol=close)
