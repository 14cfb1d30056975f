"""ResNets with the ImageNet weights of `timm` (Wightman, Touvron and Jégou; Apache-2.0)."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from samediff import nn
from samediff.arrays import Array
from samediff.config import one_of
from samediff.data import ImageLoader, Standardizer, images
from samediff.errors import FormatError
from samediff.files import PathLike, as_path, open_to_read
from samediff.formats.archive import LooseFiles, blaming
from samediff.hub import hub_file
from samediff.zoo._wiring import RELU, Wiring

# The blocks in each stage, and each convolution of a block as its kernel and share of the width.
_RESNETS = {
    "resnet18": ((2, 2, 2, 2), ((3, 1), (3, 1))),
    "resnet50": ((3, 4, 6, 3), ((1, 1), (3, 1), (1, 4))),
}
_NAME = one_of("a pretrained network", _RESNETS)
_WEIGHTS, _CONFIG = "model.safetensors", "config.json"
_WITH_LABELS = "microsoft/resnet-50"  # timm's repositories do not list ImageNet's classes.
_SIDE, _RESIZED = 224, 235
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BATCH_NORM = {"gamma": "weight", "beta": "bias", "mean": "running_mean", "var": "running_var"}


def pretrained(name: str, folder: PathLike | None = None, **settings: Any) -> nn.ComputationGraph:
    """Load "resnet18" or "resnet50", whose `predict` goes from image files to ImageNet's labels.

    The weights come from the Hugging Face hub, or from `model.safetensors` in `folder`. Layers have
    their names in `timm`; "pool" gives the features, and "fc" the logits.
    """
    name = _NAME.check(name, "`name` of pretrained")
    if folder is None:
        path, config = hub_file(f"timm/{name}.a1_in1k", _WEIGHTS), hub_file(_WITH_LABELS, _CONFIG)
    else:
        path, config = (as_path(folder).expanduser() / file for file in (_WEIGHTS, _CONFIG))
    with open_to_read(path) as file, blaming(path, path):
        weights = safetensors.load(file.read())
    net = _resnet(name, len(weights.get("fc.bias", range(1000)))).network(settings)
    _assign(net, weights, f"{path} does not hold timm's {name}")
    steps = [
        images.Resize(_RESIZED, _RESIZED, cover=True),
        images.CenterCrop(_SIDE, _SIDE, rounded=True),
    ]
    net.preprocessing = ImageLoader(_SIDE, _SIDE, resizing="bicubic", transforms=steps)
    net.normalizer = scaler = Standardizer()
    scaler.mean, scaler.std = 255 * np.array(_MEAN), 255 * np.array(_STD)
    if config.is_file():
        with blaming(config, config):
            net.class_names = _labels(config)
    return net


def _resnet(name: str, classes: int) -> Wiring:
    depths, convolutions = _RESNETS[name]
    net, channels = Wiring(nn.ImageInput(None, None, 3)), 64

    def normalized(conv: str, norm: str, width: int, kernel: int, stride: int, *source: str) -> str:
        layer = nn.Conv2D(width, kernel, stride=stride, padding=kernel // 2, bias=False)
        net.add(conv, layer, *source)
        return net.add(norm, nn.BatchNorm(log_std=False))

    normalized("conv1", "bn1", channels, 7, 2)
    net.add("act1", RELU)
    net.add("maxpool", nn.MaxPool2D(3, stride=2, padding=1))
    for stage, depth in enumerate(depths, 1):
        for number in range(depth):
            block, skip, width = f"layer{stage}.{number}", net.last, 32 << stage
            stride = halving = 2 if stage > 1 and number == 0 else 1
            for n, (kernel, share) in enumerate(convolutions, 1):
                if n > 1:
                    net.add(f"{block}.act{n - 1}", RELU)
                own, halving = (halving, 1) if kernel == 3 else (1, halving)
                normalized(f"{block}.conv{n}", f"{block}.bn{n}", width * share, kernel, own)
            main, old, channels = net.last, channels, width * convolutions[-1][1]
            if channels != old:
                down = f"{block}.downsample"
                skip = normalized(f"{down}.0", f"{down}.1", channels, 1, stride, skip)
            net.add(f"{block}.sum", nn.ElementWise("add"), main, skip)
            net.add(f"layer{stage}" if number == depth - 1 else block, RELU)
    net.add("pool", nn.GlobalPool("avg"))
    net.add("fc", nn.Dense(classes))
    net.add("output", nn.LossLayer(activation="softmax", loss="mcxent"))
    return net


def _assign(net: nn.ComputationGraph, weights: Mapping[str, Array], problem: str) -> None:
    unused = {name for name in weights if not name.endswith("num_batches_tracked")}
    for key, own in net.param_table.items():
        layer, _, param = key.rpartition("_")
        theirs = f"{layer}.{({'W': 'weight', 'b': 'bias'} | _BATCH_NORM)[param]}"
        found = weights[theirs].T if key == "fc_W" and theirs in weights else weights.get(theirs)
        if found is None or found.shape != own.shape:
            came = "lacks it" if found is None else f"has {found.shape}"
            raise FormatError(
                f"{problem}: expected {theirs} of the shape {own.shape}, but it {came}."
            )
        net.param_table[key] = found
        unused.remove(theirs)
    if unused:
        raise FormatError(f"{problem}: it also has {min(unused)}, and is some larger network.")


def _labels(path: Path) -> list[str] | None:
    """The classes in either library's configuration. ImageNet has two that are called "crane"."""
    config = LooseFiles(path, {"": path}).json("")
    by_id = config.get("id2label") or {}
    names = config.get("label_names") or [by_id[str(n)] for n in range(len(by_id))]
    counts = Counter(names)
    return [x if counts[x] == 1 else f"{x} ({n})" for n, x in enumerate(names)] or None
