"""Reading DL4J's convolutions, pools and ops on images."""

import math
from collections.abc import Callable
from typing import Any

from samediff.formats.flat_graph.readers.call import Call, Reader, known, limited, listed, plain
from samediff.ops import cnn, image
from samediff.ops.table import Tensor

_Function = Callable[..., Tensor]
_METHODS = (
    *("bilinear", "nearest", "bicubic", "area"),
    *("gaussian", "lanczos3", "lanczos5", "mitchell"),
)
_COLOURS = ("rgb_to_hsv", "hsv_to_rgb", "rgb_to_yuv", "yuv_to_rgb", "rgb_to_yiq", "yiq_to_rgb")


def _window(n: Call, axes: int) -> dict[str, Any]:
    """The arguments start with kernel, stride, padding and dilation for each axis, then a mode."""
    kernel, stride, padding, dilation = (n.i[k * axes :][:axes] for k in range(4))
    for size in (math.prod(kernel), *stride, *padding, *dilation):
        limited(size)
    mode = n.option((padding, "same", "causal"), n.i[4 * axes], "padding mode")
    return {"kernel": kernel, "stride": stride, "padding": mode, "dilation": dilation}


def _convolution(function: _Function, axes: int, filters: int = 1) -> Reader:
    def read(n: Call, x: Tensor, *weights: Tensor) -> Tensor:
        window = _window(n, axes)
        del window["kernel"]
        space = range(1, axes + 1)
        layouts = (None, (*(k + 1 for k in space), 1, 0), (*space, axes + 1, 0))
        if order := n.option(layouts, n.integer(4 * axes + 2), "layout of weights"):
            weights = (*(w.permute(order) for w in weights[:filters]), *weights[filters:])
        return function(x, *weights, channels_last=bool(n.integer(4 * axes + 1)), **window)

    return read


def _pool(function: _Function, axes: int, extra: str | None = None) -> Reader:
    def read(n: Call, x: Tensor) -> Tensor:
        settings, number = _window(n, axes), n.integer(4 * axes + 1)
        if extra:
            settings[extra] = number if extra == "p" else bool(number)
        return function(x, channels_last=bool(n.integer(4 * axes + 2)), **settings)

    return read


def _upsampling(function: _Function, axes: int) -> Reader:
    return lambda n, x: function(
        x, scale=tuple(map(limited, n.i[:axes])), channels_last=not n.integer(axes)
    )


def _col2im(n: Call, x: Tensor) -> Tensor:
    stride, padding, size, dilation = (n.i[k : k + 2] for k in (0, 2, 4, 6))
    return cnn.col2im(x, size=size, stride=stride, padding=padding, dilation=dilation)


def _patches(n: Call, x: Tensor) -> Tensor:
    limited(n.i[0] * n.i[1])
    padding = "same" if n.i[6] else 0
    return image.extract_patches(
        x, kernel=n.i[:2], stride=n.i[2:4], dilation=n.i[4:6], padding=padding
    )


def _size(n: Call, size: Tensor) -> tuple[Any, ...]:
    return tuple(map(limited, n.i[:2] if size is None else listed(size)))


def _resize(n: Call, x: Tensor, size: Tensor) -> Tensor:
    method, (height, width) = n.option(_METHODS, n.integer(0), "method"), _size(n, size)
    antialias = n.flag(1) and method not in ("nearest", "area")
    sizes = (height, None if n.flag(0) else width)
    return image.resize(x, size=sizes, method=method, antialias=antialias)


def _resize_by(method: str) -> Reader:
    def read(n: Call, x: Tensor, size: Tensor = None) -> Tensor:
        coordinates = "align_corners" if n.flag(0) else "half_pixel" if n.flag(1) else "asymmetric"
        settings: dict[str, Any] = {}
        if method == "bicubic" and coordinates != "half_pixel":
            settings = {"cubic_a": -0.75, "repeat_edges": True}
        if method == "nearest" and coordinates == "asymmetric":
            settings = {"rounding": "floor"}
        sizes = _size(n, size)
        return image.resize(x, size=sizes, method=method, coordinates=coordinates, **settings)

    return read


def _crop(n: Call, x: Tensor, boxes: Tensor, indices: Tensor, size: Tensor) -> Tensor:
    method = n.option(("bilinear", "nearest"), n.integer(0), "method")
    return image.crop_and_resize(
        x, boxes, indices, size=_size(n, size), method=method, fill=n.real(0)
    )


def _adjust(function: _Function) -> Reader:
    return lambda n, x, amount=None: function(x, n.t[0] if amount is None else amount)


READERS: dict[str, Reader] = {
    "conv1d": _convolution(cnn.conv1d, 1),
    "conv2d": _convolution(cnn.conv2d, 2),
    "conv3dnew": _convolution(cnn.conv3d, 3),
    "deconv2d": _convolution(cnn.deconv2d, 2),
    "deconv3d": _convolution(cnn.deconv3d, 3),
    "depthwise_conv2d": _convolution(cnn.depthwise_conv2d, 2),
    "sconv2d": _convolution(cnn.separable_conv2d, 2, filters=2),
    "maxpool2d": _pool(cnn.max_pool2d, 2),
    "maxpool3dnew": _pool(cnn.max_pool3d, 3),
    "avgpool2d": _pool(cnn.avg_pool2d, 2, "count_padding"),
    "avgpool3dnew": _pool(cnn.avg_pool3d, 3, "count_padding"),
    "pnormpool2d": _pool(cnn.pnorm_pool2d, 2, "p"),
    "upsampling2d": _upsampling(cnn.upsampling2d, 2),
    "upsampling3d": _upsampling(cnn.upsampling3d, 3),
    "lrn": lambda n, x: cnn.local_response_norm(
        x, radius=limited(n.i[0]), bias=n.t[0], alpha=n.t[1], beta=n.t[2], channels_last=True
    ),
    "space_to_depth": lambda n, x: cnn.space_to_depth(x, block=n.i[0], channels_last=bool(n.i[1])),
    "depth_to_space": lambda n, x: cnn.depth_to_space(x, block=n.i[0], channels_last=bool(n.i[1])),
    "space_to_batch": lambda n, x, padding: cnn.space_to_batch(
        x, block=n.i[0], padding=known(padding), channels_last=True
    ),
    "batch_to_space": lambda n, x, crop: cnn.batch_to_space(
        x, block=n.i[0], crop=known(crop), channels_last=True
    ),
    "im2col": lambda n, x: cnn.im2col(x, **_window(n, 2)),
    "col2im": _col2im,
    "extract_image_patches": _patches,
    "image_resize": _resize,
    "resize_bilinear": _resize_by("bilinear"),
    "resize_bicubic": _resize_by("bicubic"),
    "resize_nearest_neighbor": _resize_by("nearest"),
    "crop_and_resize": _crop,
    "random_crop": lambda _, x, shape: image.random_crop(x, shape=listed(shape)),
    "non_max_suppression": lambda n, boxes, scores: image.non_max_suppression(
        boxes, scores, max_boxes=n.i[0], iou_threshold=n.t[0], score_threshold=n.t[1]
    ),
    **{name: plain(getattr(image, name)) for name in _COLOURS},
    "adjust_hue": _adjust(image.adjust_hue),
    "adjust_saturation": _adjust(image.adjust_saturation),
    **dict.fromkeys(["adjust_contrast", "adjust_contrast_v2"], _adjust(image.adjust_contrast)),
}
