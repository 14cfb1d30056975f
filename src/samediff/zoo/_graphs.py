"""The architectures with branches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from samediff import nn
from samediff.zoo._wiring import RELU, Wiring, checked, images

_HALF, _SUM = nn.Dropout(rate=0.5), nn.ElementWise("add")
_conv = partial(nn.Conv2D, padding="same", activation="relu")
_separable = partial(nn.SeparableConv2D, kernel=3, padding="same", bias=False)


def resnet50(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.ComputationGraph:
    """DL4J's form of He's network, by default on 224 by 224. `pretrained` has the usual form.

    It also halves the images in its first stage, and ends with a max pool.
    """
    net = Wiring(images(input, 224))
    net.normalized("stem", nn.Conv2D(64, 7, stride=2, padding=3))
    net.add("stem_pool", nn.MaxPool2D(3, stride=2))
    for stage, depth in enumerate((3, 4, 6, 3), 1):
        for block in range(1, depth + 1):
            name, skip, width = f"stage{stage}_block{block}", net.last, 32 << stage
            net.normalized(f"{name}_in", nn.Conv2D(width, 1, stride=2 if block == 1 else 1))
            net.normalized(f"{name}_mid", nn.Conv2D(width, 3, padding="same"))
            main = net.normalized(f"{name}_out", nn.Conv2D(4 * width, 1), then=None)
            if block == 1:
                wider = nn.Conv2D(4 * width, 1, stride=2)
                skip = net.normalized(f"{name}_skip", wider, skip, then=None)
            net.add(f"{name}_sum", _SUM, main, skip)
            net.add(name, RELU)
    net.add("pool", nn.MaxPool2D(3, stride=2))
    net.add("output", nn.Output(checked(classes)))
    return net.network(settings)


def squeezenet(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.ComputationGraph:
    """SqueezeNet 1.1, of Iandola and others, by default on 227 by 227."""
    net = Wiring(images(input, 227))
    net.add("stem", nn.Conv2D(64, 3, stride=2, activation="relu"))
    for number, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 2):
        if number in (2, 4, 6):
            net.add(f"pool{number - 1}", nn.MaxPool2D(3, stride=2))
        squeezed = net.add(f"fire{number}_squeeze", _conv(width, 1))
        wide = [net.add(f"fire{number}_{k}x{k}", _conv(4 * width, k), squeezed) for k in (1, 3)]
        net.add(f"fire{number}", nn.Merge(), *wide)
    net.add("dropout", _HALF)
    net.class_means(classes, "relu")
    return net.network(settings)


def unet(*, input: nn.ImageInput | None = None, **settings: Any) -> nn.ComputationGraph:
    """Ronneberger's network, with a probability for each pixel, by default of 512 by 512.

    The sides must be multiples of 16.
    """
    net, skips = Wiring(images(input, 512)), {}

    def twice(name: str, level: int) -> None:
        for number in 1, 2:
            net.add(f"{name}{level}_conv{number}", _conv(32 << level, 3))

    for level in range(1, 6):
        if level > 1:
            net.add(f"down{level}_pool", nn.MaxPool2D(2))
        twice("down", level)
        skips[level] = net.add(f"down{level}_dropout", _HALF) if level >= 4 else net.last
    for level in range(4, 0, -1):
        net.add(f"up{level}_resize", nn.Upsampling2D(2))
        narrowed = net.add(f"up{level}_narrow", _conv(32 << level, 2))
        net.add(f"up{level}_both", nn.Merge(), skips[level], narrowed)
        twice("up", level)
    net.add("pair", _conv(2, 3))
    net.add("scores", nn.Conv2D(1, 1))
    net.add("output", nn.CnnLossLayer(activation="sigmoid", loss="xent"))
    return net.network(settings)


def xception(
    classes: int = 1000, *, input: nn.ImageInput | None = None, **settings: Any
) -> nn.ComputationGraph:
    """Chollet's network of separable convolutions, by default on 299 by 299."""
    net = Wiring(images(input, 299))
    net.normalized("block1_conv1", nn.Conv2D(32, 3, stride=2, bias=False))
    net.normalized("block1_conv2", nn.Conv2D(64, 3, bias=False))
    blocks = [(128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024)]
    for number, widths in enumerate(blocks, 2):
        _xception_block(net, f"block{number}", widths, is_active=number == 2)
    net.normalized("block14_conv1", _separable(1536))
    net.normalized("block14_conv2", _separable(2048))
    net.add("pool", nn.GlobalPool("avg"))
    net.add("output", nn.Output(checked(classes)))
    return net.network(settings)


def _xception_block(net: Wiring, name: str, widths: Sequence[int], *, is_active: bool) -> None:
    """A block of two convolutions halves the images. `is_active`: a ReLU has just been applied."""
    skip = net.last
    for number, width in enumerate(widths, 1):
        if number > 1 or not is_active:
            net.add(f"{name}_act{number}", RELU)
        net.normalized(f"{name}_conv{number}", _separable(width), then=None)
    main = net.last
    if len(widths) == 2:
        main = net.add(f"{name}_pool", nn.MaxPool2D(3, stride=2, padding="same"))
        halving = nn.Conv2D(widths[-1], 1, stride=2, padding="same", bias=False)
        skip = net.normalized(f"{name}_skip", halving, skip, then=None)
    net.add(name, _SUM, main, skip)
