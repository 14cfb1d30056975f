"""Redmon and Farhadi's classifier, and their detectors."""

from collections.abc import Sequence
from typing import Any

from samediff import nn
from samediff.zoo._wiring import Wiring, checked, images

Priors = Sequence[tuple[float, float]]

_LEAKY = nn.Activation("leakyrelu(0.1)")
_VOC_BOXES = ((1.08, 1.19), (3.42, 4.41), (6.63, 11.38), (9.42, 5.11), (16.62, 10.52))
_COCO_BOXES = (
    (0.57273, 0.677385),
    (1.87446, 2.06253),
    (3.33843, 5.47434),
    (7.88282, 3.52778),
    (9.77052, 9.16828),
)


def darknet19(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.ComputationGraph:
    """The classifier that YOLO2 is built on, by default on 224 by 224."""
    net = _backbone(images(input, 224))
    net.class_means(classes)
    return net.network(settings)


def tiny_yolo(
    classes: int = 20,
    *,
    priors: Priors = _VOC_BOXES,
    input: nn.ImageInput | None = None,
    **settings: Any,
) -> nn.ComputationGraph:
    """A small detector with a cell for every 32 pixels, by default on 416 by 416."""
    net = Wiring(images(input, 416))
    for number, width in enumerate((16, 32, 64, 128, 256, 512, 1024, 1024), 1):
        _conv(net, f"conv{number}", width, 3)
        if number <= 6:
            net.add(f"pool{number}", nn.MaxPool2D(2, stride=2 if number < 6 else 1, padding="same"))
    return _detector(net, classes, priors, settings)


def yolo2(
    classes: int = 80,
    *,
    priors: Priors = _COCO_BOXES,
    input: nn.ImageInput | None = None,
    **settings: Any,
) -> nn.ComputationGraph:
    """A detector with a cell for every 32 pixels, by default on 608 by 608."""
    net = _backbone(images(input, 608))
    _conv(net, "deep1", 1024, 3)
    deep = _conv(net, "deep2", 1024, 3)
    _conv(net, "fine", 64, 1, "stage5_conv5_act")
    net.add("both", nn.Merge(), net.add("fine_folded", nn.SpaceToDepth(2)), deep)
    _conv(net, "mixed", 1024, 3)
    return _detector(net, classes, priors, settings)


def _conv(net: Wiring, name: str, width: int, kernel: int, *sources: str) -> str:
    layer = nn.Conv2D(width, kernel, padding="same", bias=False)
    return net.normalized(name, layer, *sources, then=_LEAKY)


def _backbone(kind: nn.ImageInput) -> Wiring:
    """Each stage doubles the channels, and every second convolution narrows them again."""
    net = Wiring(kind)
    for stage, depth in enumerate((1, 1, 3, 3, 5, 5), 1):
        if stage > 1:
            net.add(f"stage{stage}_pool", nn.MaxPool2D(2, padding="same"))
        for number in range(1, depth + 1):
            width, kernel = (16 << stage, 3) if number % 2 else (8 << stage, 1)
            _conv(net, f"stage{stage}_conv{number}", width, kernel)
    return net


def _detector(
    net: Wiring, classes: int, priors: Any, settings: dict[str, Any]
) -> nn.ComputationGraph:
    head = nn.Yolo2Output(priors)
    net.add("boxes", nn.Conv2D(len(head.priors) * (5 + checked(classes)), 1))
    net.add("output", head)
    return net.network(settings)
