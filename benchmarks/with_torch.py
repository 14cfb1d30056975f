"""PyTorch. Its batches are cut, laid out and on the device before the clock starts.

Masked sequences end in padding. Like DL4J, PyTorch runs through it and leaves it out of the loss.
"""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from benchmarks.case import LEARNING_RATE, gates_reordered

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_IGNORED = -100


class Model(torch.nn.Module):
    """From features to logits."""

    def __init__(self, case):
        super().__init__()
        self.steps = []
        for layer in case.layers:
            function = _translate(layer, case.params(layer))
            if isinstance(function, torch.nn.Module):
                self.add_module(layer.name, function)
            relu = getattr(layer, "activation", None) == "relu"
            self.steps.append((layer.name, function, layer.sources, relu))
        self.last_reader = {source: layer.name for layer in case.layers for source in layer.sources}

    def forward(self, x):
        values = {"x": x}
        for name, function, sources, relu in self.steps:
            x = function(*[values[source] for source in sources])
            values[name] = x = torch.relu_(x) if relu else x
            for source in sources:  # Free what a handwritten `forward` would.
                if self.last_reader[source] == name:
                    values.pop(source, None)
        return x

    def fold_batch_norm(self):
        modules = dict(self.eval().named_children())
        for index, (name, function, sources, relu) in enumerate(self.steps):
            if isinstance(function, torch.nn.BatchNorm2d):
                conv = modules[sources[0]]
                folded = torch.nn.utils.fuse_conv_bn_eval(conv, function)
                conv.weight, conv.bias = folded.weight, folded.bias
                self.steps[index] = (name, _same, sources, relu)


class Dense(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1) if x.ndim == 4 else x)


class Lstm(torch.nn.LSTM):
    @torch.compiler.disable  # It does not trace an LSTM.
    def forward(self, x):
        return super().forward(x)[0]


class SelfAttention(torch.nn.Module):
    def __init__(self, heads, params):
        super().__init__()
        joined = (np.concatenate([params[kind + part] for part in "qkv"], -1) for kind in "Wb")
        self.heads, self.inward = heads, _dense(*joined)
        self.outward = _dense(params["Wo"], params["bo"])

    def forward(self, x, *_):
        parts = self.inward(x).unflatten(2, (3, self.heads, -1)).unbind(2)
        found = functional.scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts))
        return self.outward(found.transpose(1, 2).flatten(2))


def _same(x):
    return x


def _loaded(module, **arrays):
    for name, array in arrays.items():
        if array is not None:
            getattr(module, name).data.copy_(torch.from_numpy(array))
    return module


def _dense(w, b):
    return _loaded(Dense(*w.shape), weight=w.T, bias=b)


def _translate(layer, params):
    w, b = params.get("W"), params.get("b")
    match layer.kind:
        case "Dense" | "Output" | "RnnOutput":
            return _dense(w, b)
        case "Conv2D" | "DepthwiseConv2D":
            w, groups = (w, 1) if layer.kind == "Conv2D" else (w.transpose(2, 3, 0, 1), w.shape[2])
            sizes = w.shape[1] * groups, len(w), layer.kernel, layer.stride, layer.padding
            conv = torch.nn.Conv2d(*sizes, groups=groups, bias=layer.bias)
            return _loaded(conv, weight=w, bias=b)
        case "LSTM":
            w, rw, b = (gates_reordered(params[name]).T for name in ("W", "RW", "b"))
            lstm = Lstm(w.shape[1], layer.n_out, batch_first=True)
            lstm.bias_hh_l0.requires_grad_(False)  # The others have one bias.
            return _loaded(lstm, weight_ih_l0=w, weight_hh_l0=rw, bias_ih_l0=b, bias_hh_l0=0 * b)
        case "MultiHeadAttention":
            return SelfAttention(layer.heads, params)
        case "EmbeddingSequence":
            return torch.nn.Embedding.from_pretrained(
                torch.from_numpy(w).contiguous(), freeze=False
            )
        case "MaxPool2D":
            return torch.nn.MaxPool2d(layer.kernel)
        case "BatchNorm":
            return torch.nn.BatchNorm2d(len(params["gamma"]))
        case "LayerNorm":
            return torch.nn.LayerNorm(len(params["gamma"]))
        case "GlobalPool":
            return lambda x: x.mean((2, 3) if x.ndim == 4 else 1)
        case "ElementWise":
            return torch.add
        case "Activation":
            return _same
    raise NotImplementedError(layer.kind)


def _prepared(case, tuned):
    torch.set_flush_denormal(True)  # As XLA does.
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, tuned
    x, y, mask = (None if array is None else torch.from_numpy(array) for array in case.data())
    if case.layers[0].kind == "EmbeddingSequence":
        x = x[:, 0].long()
    elif x.ndim == 3:
        x = x.transpose(1, 2).contiguous()
    model = Model(case)
    if tuned and x.ndim == 4:
        model, x = (item.to(memory_format=torch.channels_last) for item in (model, x))
    return model, x, y, mask


def trainer(case, *, tuned=False, compiled=False):
    model, x, y, mask = _prepared(case, tuned)
    trained = [param for param in model.to(DEVICE).parameters() if param.requires_grad]
    optimizer = torch.optim.Adam(trained, LEARNING_RATE, fused=tuned or None)
    y = y if mask is None else y.masked_fill(mask == 0, _IGNORED)
    parts = zip(x.to(DEVICE).split(case.batch), y.to(DEVICE).split(case.batch), strict=True)
    batches = [(features, labels.flatten().long()) for features, labels in parts]

    def loss_of(features, labels):
        logits = model(features).flatten(0, -2)
        if y.ndim == 1:
            return functional.cross_entropy(logits, labels)
        return functional.cross_entropy(logits, labels, reduction="sum") / case.batch

    loss_of = torch.compile(loss_of, dynamic=False) if compiled else loss_of

    def train(steps):
        losses = []
        for batch in batches[:steps]:
            optimizer.zero_grad()
            loss = loss_of(*batch)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    return train


class Probabilities(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        y = self.model(x).softmax(-1)
        return y.transpose(1, 2) if y.ndim == 3 else y


def for_prediction(case, *, tuned=False, device=DEVICE):
    """A module that gives probabilities, and a function from a batch size to its features."""
    model, x, *_ = _prepared(case, tuned)
    if tuned:
        model.fold_batch_norm()
    return Probabilities(model).to(device).eval(), lambda size: x[:size].to(device)


def predictor(case, *, tuned=False):
    module, features = for_prediction(case, tuned=tuned)

    def predict(x):
        with torch.inference_mode():
            return module(x).cpu().numpy()

    return lambda size: partial(predict, features(size))
