import colorsys

import numpy as np
from scipy import ndimage

from tests.ops.case import Case, normal, uniform
from tests.ops.peer import f

IMAGES, RGB = uniform(1, 2, 2, 5, 7, 3), uniform(0, 1, 2, 3, 4, 3)
BOXES = np.array([[0.1, 0.2, 0.8, 0.93], [0.9, -0.3, 0.15, 0.7], [0.3, 0.4, 1.4, 0.56]])
OWNERS = np.int32([1, 0, 1])
RIVALS = np.array(
    [[0, 0, 1, 1], [1, 1.1, 0, 0.1], [0, 0.4, 1, 1.4], [0, 0.7, 1, 1.7], [5, 5, 6, 6]]
)
SCORES = np.array([0.5, 0.9, 0.7, 0.6, 0.1])
YUV = [[0.299, 0.587, 0.114], [-0.14714, -0.28886, 0.436], [0.615, -0.51499, -0.10001]]
YIQ = [[0.299, 0.587, 0.114], [0.5959, -0.2746, -0.3213], [0.2115, -0.5227, 0.3112]]
FLOATS = IMAGES.astype("float32")


def java_ints(*values):
    return np.array(values, np.int32)


def interpolate(size, mode, **settings):
    return lambda x: f.interpolate(x.movedim(-1, 1), size, mode=mode, **settings).movedim(1, -1)


def resize(size, method, antialias=False, **reference):
    """A case that real DL4J's `imageResize` also answers."""
    name = "Resize" + {"mitchell": "Mitchellcubic"}.get(method, method.title())
    dl4j = ("image.imageResize", FLOATS, java_ints(*size), False, antialias, name)
    settings = {"size": size, "method": method, "antialias": antialias}
    return Case("image.resize", [IMAGES], settings, dl4j=dl4j, **reference)


def filtered(size, curve, antialias=False):
    """Resizing by dense matrices, whose rows are `curve` of the distances between centres."""

    def matrix(old, new):
        distances = abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - np.arange(old))
        weights = curve(distances / (max(old / new, 1) if antialias else 1))
        return weights / weights.sum(1, keepdims=True)

    return lambda x: np.einsum("ih,jw,nhwc->nijc", *map(matrix, x.shape[1:3], size), x)


def lanczos(radius):
    return lambda d: np.sinc(d) * np.sinc(d / radius) * (d < radius)


def mitchell(d):
    near, far = 21 * d**3 - 36 * d**2 + 16, -7 * d**3 + 36 * d**2 - 60 * d + 32
    return np.select([d < 1, d < 2], [near, far])


def catmull_rom(d):
    return np.select([d < 1, d < 2], [(3 * d - 5) * d**2 + 2, (1 - d) * (2 - d) ** 2])


def area(x):
    """Cut each pixel into 3 x 9 equal parts, of which a new pixel covers 5 x 7."""
    return x.repeat(3, 1).repeat(9, 2).reshape(2, 3, 5, 9, 7, 3).mean((2, 4))


def crops(order):
    def sample(x, boxes, indices):
        def grid(top, left, bottom, right):
            rows, columns = 4 * np.linspace(top, bottom, 3), 6 * np.linspace(left, right, 4)
            return np.meshgrid(rows, columns, range(3), indexing="ij")

        return np.array(
            [
                ndimage.map_coordinates(x[index], grid(*box), order=order, cval=-1)
                for box, index in zip(boxes, indices, strict=True)
            ]
        )

    return sample


def each_pixel(function):
    return lambda x: np.apply_along_axis(lambda pixel: function(*pixel), -1, x)


to_hsv, from_hsv = each_pixel(colorsys.rgb_to_hsv), each_pixel(colorsys.hsv_to_rgb)


def turned(x, delta):
    hsv = to_hsv(x)
    hsv[..., 0] = (hsv[..., 0] + np.reshape(delta, (-1, 1, 1))) % 1
    return from_hsv(hsv)


def contrasted(x, factor):
    mean = x.mean((2, 3), keepdims=True)
    return mean + factor[:, None, None, None] * (x - mean)


def is_a_block(y):
    assert y.shape == (2, 3, 4)
    top, left = divmod(y[0, 0, 0], 7)
    assert np.array_equal(y, np.arange(70).reshape(2, 5, 7)[:, top : top + 3, left : left + 4])


def near(matrix):
    """The published constants have few digits. Real DL4J checks the others."""
    return lambda y: np.testing.assert_allclose(y, RGB @ np.transpose(matrix), atol=2e-3)


RESIZES = [
    resize((8, 3), "nearest", torch=interpolate((8, 3), "nearest-exact")),
    resize((8, 3), "bilinear", torch=interpolate((8, 3), "bilinear")),
    resize((8, 3), "bilinear", True, torch=interpolate((8, 3), "bilinear", antialias=True)),
    # DL4J rounds a bicubic's offsets to 1/1024, which loses nothing at these sizes.
    resize((8, 4), "bicubic", numpy=filtered((8, 4), catmull_rom)),
    resize((9, 3), "bicubic", True, torch=interpolate((9, 3), "bicubic", antialias=True)),
    resize((3, 9), "area", numpy=area),
    resize((9, 3), "mitchell", True, numpy=filtered((9, 3), mitchell, True)),
    resize((9, 4), "gaussian", numpy=filtered((9, 4), lambda d: np.exp(-2 * d**2) * (d < 1.5))),
    resize((9, 3), "lanczos3", True, numpy=filtered((9, 3), lanczos(3), True)),
    resize((9, 3), "lanczos5", numpy=filtered((9, 3), lanczos(5))),
    Case(
        "image.resize",
        [IMAGES],
        {
            "size": (9, 5),
            "method": "bicubic",
            "coordinates": "align_corners",
            "cubic_a": -0.75,
            "repeat_edges": True,
        },
        torch=interpolate((9, 5), "bicubic", align_corners=True),
        dl4j=("image.resizeBiCubic", FLOATS, java_ints(9, 5), True, False),
    ),
    Case(
        "image.resize",
        [IMAGES],
        {"size": (8, 3), "coordinates": "asymmetric"},
        numpy=lambda x: ndimage.affine_transform(
            x, np.diag([1, 5 / 8, 7 / 3, 1]), 0, (2, 8, 3, 3), order=1, mode="nearest"
        ),
        dl4j=("image.resizeBiLinear", IMAGES, 8, 3, False, False),
    ),
    Case(
        "image.resize",
        [normal(2, 3, 4, 5, 6)],
        {
            "size": (None, 8, 4),
            "method": "nearest",
            "coordinates": "asymmetric",
            "rounding": "floor",
            "channels_last": False,
        },
        torch=lambda x: f.interpolate(x, (7, 8, 4)),
    ),
]

REGIONS = [
    Case(
        "image.crop_and_resize",
        [IMAGES, BOXES, OWNERS],
        {"size": (3, 4), "fill": -1.0},
        numpy=crops(1),
        dl4j=(
            "image.cropAndResize",
            FLOATS,
            BOXES.astype("float32"),
            java_ints(*OWNERS),
            java_ints(3, 4),
            -1.0,
        ),
    ),
    Case(
        "image.crop_and_resize",
        [IMAGES, BOXES, OWNERS],
        {"size": (3, 4), "fill": -1.0, "method": "nearest"},
        numpy=crops(0),
    ),
    Case(
        "image.extract_patches",
        [IMAGES],
        {"kernel": (2, 3), "stride": (2, 1), "dilation": (1, 2)},
        numpy=lambda x: np.concatenate(
            [x[:, i : i + 4 : 2, 2 * j : 2 * j + 3] for i, j in np.ndindex(2, 3)], 3
        ),
        dl4j=("image.extractImagePatches", IMAGES, [2, 3], [2, 1], [1, 2], False),
    ),
    Case(
        "image.random_crop",
        [np.arange(70).reshape(2, 5, 7), 3],
        {"shape": (None, 3, 4)},
        check=is_a_block,
    ),
    # Box 1 covers boxes 0 and 2. Only box 2 covers box 3, which so stays.
    Case(
        "image.non_max_suppression",
        [RIVALS, SCORES],
        {"score_threshold": 0.2},
        numpy=lambda boxes, scores: np.array([1, 3]),
    ),
    Case(
        "image.non_max_suppression",
        [RIVALS, SCORES],
        {"max_boxes": 3, "iou_threshold": 0.6},
        numpy=lambda boxes, scores: np.array([1, 2, 3]),
        dl4j=("image.nonMaxSuppression", RIVALS, SCORES, 3, 0.6, 0.0),
    ),
]

COLOURS = [
    Case("image.rgb_to_hsv", [RGB], numpy=to_hsv, dl4j=("image.rgbToHsv", RGB)),
    Case("image.hsv_to_rgb", [RGB], numpy=from_hsv, dl4j=("image.hsvToRgb", RGB)),
    Case("image.rgb_to_yuv", [RGB], check=near(YUV), dl4j=("image.rgbToYuv", RGB)),
    Case("image.yuv_to_rgb", [RGB], check=near(np.linalg.inv(YUV)), dl4j=("image.yuvToRgb", RGB)),
    Case("image.rgb_to_yiq", [RGB], check=near(YIQ), dl4j=("image.rgbToYiq", RGB)),
    Case("image.yiq_to_rgb", [RGB], check=near(np.linalg.inv(YIQ)), dl4j=("image.yiqToRgb", RGB)),
    Case(
        "image.adjust_hue", [RGB, np.array(-0.3)], numpy=turned, dl4j=("image.adjustHue", RGB, -0.3)
    ),
    Case(
        "image.adjust_saturation",
        [RGB, 1.5],
        numpy=lambda x, factor: from_hsv(np.minimum(to_hsv(x) * [1, factor, 1], [1, 1, 9])),
        dl4j=("image.adjustSaturation", RGB, 1.5),
    ),
    Case(
        "image.adjust_contrast",
        [RGB, 1.5],
        numpy=lambda x, k: k * x + (1 - k) * x.mean((1, 2), keepdims=True),
        dl4j=("image.adjustContrast", RGB, 1.5),
    ),
    Case(
        "image.adjust_contrast",
        [RGB, np.array([0.5, 2.0])],
        {"channels_last": False},
        numpy=contrasted,
    ),
]

CASES = RESIZES + REGIONS + COLOURS
