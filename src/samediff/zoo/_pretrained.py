"""ResNets with the ImageNet weights of `timm` (Wightman, Touvron and Jégou; Apache-2.0)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from samediff import nn
from samediff.arrays import Array
from samediff.config import number, one_of
from samediff.data import ImageLoader, Standardizer, images
from samediff.errors import FormatError, UnsupportedError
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
# timm's `pretrained_cfg` for the weights on the hub.
_A1 = {
    "input_size": (3, 224, 224),
    "crop_pct": 0.95,
    "crop_mode": "center",
    "interpolation": "bicubic",
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}
_RESIZING = {"bicubic": "bicubic", "bilinear": "pillow"}
_SHARE = number("above 0 and at most 1", lambda v: 0 < v <= 1)
_FIX = "Pass the name that goes with these weights, or no folder."
_BATCH_NORM = {"gamma": "weight", "beta": "bias", "mean": "running_mean", "var": "running_var"}


def pretrained(name: str, folder: PathLike | None = None, **settings: Any) -> nn.ComputationGraph:
    """Load "resnet18" or "resnet50", whose `predict` goes from image files to ImageNet's labels.

    The weights come from the Hugging Face hub, or from `model.safetensors` in `folder`. Layers have
    their names in `timm`; "pool" gives the features, and "fc" the logits.
    """
    name = _NAME.check(name, "`name` of pretrained")
    if folder is None:
        path, config = hub_file(f"timm/{name}.a1_in1k", _WEIGHTS), hub_file(_WITH_LABELS, _CONFIG)
    elif (path := as_path(folder).expanduser()).is_file():
        config = path.with_name(_CONFIG)
    else:
        path, config = path / _WEIGHTS, path / _CONFIG
    with open_to_read(path) as file, blaming(path, path):
        weights = safetensors.load(file.read())
    net = _resnet(name, len(weights.get("fc.bias", range(1000)))).network(settings)
    _assign(net, weights, f"{path} does not hold timm's {name}")
    with blaming(config, config):
        stated = LooseFiles(config, {"": config}).json("") if config.is_file() else {}
        net.preprocessing, net.normalizer = _preparation(_A1 | stated.get("pretrained_cfg", {}))
        net.class_names = _labels(stated)
    return net


def _preparation(stated: Mapping[str, Any]) -> tuple[ImageLoader, Standardizer]:
    """What timm does to a picture before the network sees it."""
    (_, side, width), mode, rule = (stated[k] for k in ("input_size", "crop_mode", "interpolation"))
    if side != width or mode != "center" or rule not in _RESIZING:
        raise UnsupportedError(
            f"expected a square centre crop after bicubic or bilinear resizing, but it asks for "
            f"{side} by {width}, {mode!r} and {rule!r}. Take `pretrained_cfg` out of it, and set "
            "the network's `preprocessing` yourself."
        )
    resized = int(side / _SHARE.check(stated["crop_pct"], "`crop_pct`"))
    steps = [
        images.Resize(resized, resized, cover=True),
        images.CenterCrop(side, side, rounded=True),
    ]
    scaler = Standardizer()
    scaler.mean, scaler.std = (255 * np.array(stated[k], float).reshape(3) for k in ("mean", "std"))
    return ImageLoader(side, side, resizing=_RESIZING[rule], transforms=steps), scaler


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
        for index in range(depth):
            block, skip, width = f"layer{stage}.{index}", net.last, 32 << stage
            stride = halving = 2 if stage > 1 and index == 0 else 1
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
            net.add(f"layer{stage}" if index == depth - 1 else block, RELU)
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
                f"{problem}: expected {theirs} of the shape {own.shape}, but it {came}. {_FIX}"
            )
        net.param_table[key] = found
        unused.remove(theirs)
    if unused:
        raise FormatError(
            f"{problem}: it also has {min(unused)}, and is some larger network. {_FIX}"
        )


def _labels(config: Mapping[str, Any]) -> list[str] | None:
    """The classes in either library's configuration. ImageNet has two that are called "crane"."""
    by_id = config.get("id2label") or {}
    names = config.get("label_names") or [by_id[str(n)] for n in range(len(by_id))]
    counts = Counter(names)
    return [x if counts[x] == 1 else f"{x} ({n})" for n, x in enumerate(names)] or None
