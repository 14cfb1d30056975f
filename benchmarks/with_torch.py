"""PyTorch, eager, at several settings. Its batches are cut and laid out before the clock starts."""

from functools import partial

import numpy as np
import torch

from benchmarks.workloads import LEARNING_RATE, gates_reordered, params_of
from samediff import nn

ALL_THREADS = torch.get_num_threads()


class Model(torch.nn.Module):
    def __init__(self, workload):
        super().__init__()
        net = workload.network()
        self.steps = []
        for name, (layer, *sources) in workload.layers.items():
            function = _translate(layer, params_of(net, name))
            if isinstance(function, torch.nn.Module):
                self.add_module(name, function)
            flatten = isinstance(layer, nn.Dense)
            self.steps.append(
                (name, function, sources, flatten, getattr(layer, "activation", None))
            )

    def forward(self, x):
        values = {"x": x}
        for name, function, sources, flatten, activation in self.steps:
            x = function(*[values[s].flatten(1) if flatten else values[s] for s in sources])
            values[name] = x = torch.relu(x) if activation == "relu" else x
        return x


class Lstm(torch.nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0]


def _loaded(module, **arrays):
    for name, array in arrays.items():
        if array is not None:
            getattr(module, name).data.copy_(torch.from_numpy(np.ascontiguousarray(array)))
    return module


def _translate(layer, params):
    w, b = params.get("W"), params.get("b")
    match layer:
        case nn.Dense() | nn.Output() | nn.RnnOutput():
            return _loaded(torch.nn.Linear(*w.shape), weight=w.T, bias=b)
        case nn.Conv2D():
            geometry = layer.kernel, layer.stride, layer.padding
            conv = torch.nn.Conv2d(w.shape[1], layer.n_out, *geometry, bias=layer.bias)
            return _loaded(conv, weight=w, bias=b)
        case nn.LSTM():
            w, rw, b = (gates_reordered(params[name]).T for name in ("W", "RW", "b"))
            lstm = Lstm(w.shape[1], layer.n_out, batch_first=True)
            lstm.bias_hh_l0.requires_grad_(False)  # The others have one bias.
            return _loaded(lstm, weight_ih_l0=w, weight_hh_l0=rw, bias_ih_l0=b, bias_hh_l0=0 * b)
        case nn.MaxPool2D():
            return torch.nn.MaxPool2d(layer.kernel)
        case nn.BatchNorm():
            return torch.nn.BatchNorm2d(len(params["gamma"]))
        case nn.GlobalPool(mode="avg"):
            return partial(torch.mean, dim=(2, 3))
        case nn.ElementWise(mode="add"):
            return torch.add
        case nn.Activation():
            return lambda x: x
    raise NotImplementedError(layer)


def contender(workload, x, y, *, fused=False, channels_last=False, threads=ALL_THREADS):
    if channels_last and x.ndim != 4:
        return None
    model, x = Model(workload), torch.from_numpy(x)
    if x.ndim == 3:
        x = x.transpose(1, 2).contiguous()
    if channels_last:
        model, x = (item.to(memory_format=torch.channels_last) for item in (model, x))
    trained = [param for param in model.parameters() if param.requires_grad]
    optimizer = torch.optim.Adam(trained, LEARNING_RATE, fused=fused)
    size = workload.batch
    labels = [part.flatten() for part in torch.from_numpy(y).split(size)]
    batches = list(zip(x.split(size), labels, strict=True))
    steps_per_example = y[0].size

    def epoch():
        torch.set_num_threads(threads)
        losses = []
        for features, labels in batches:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(features).flatten(0, -2), labels)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).numpy() * steps_per_example

    return epoch


CONTENDERS = {
    "PyTorch": contender,
    "PyTorch, fused Adam": partial(contender, fused=True),
    "PyTorch, fused Adam, one thread": partial(contender, fused=True, threads=1),
    "PyTorch, fused Adam, channels last": partial(contender, fused=True, channels_last=True),
}
