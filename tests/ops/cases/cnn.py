import numpy as np

from tests.ops.case import Case, normal
from tests.ops.peer import f, torch

STEPS, IMAGES, VOLUMES = normal(2, 4, 9), normal(2, 4, 7, 6), normal(2, 2, 5, 6, 7)
LAST = IMAGES.transpose(0, 2, 3, 1)
B, EVEN = normal(6), normal(2, 4, 6, 4)
W1, W2, W3 = normal(3, 4, 6), normal(2, 3, 4, 6), normal(2, 3, 4, 2, 6)
UP2, UP3, DEPTH = normal(3, 2, 6, 4), normal(2, 3, 4, 6, 2), normal(3, 2, 4, 2)
POINT, COLUMNS = normal(1, 1, 8, 6), normal(2, 3, 2, 3, 4, 2)
SAME, VALID = {"paddingMode": "SAME"}, {"paddingMode": "VALID"}


def config(**settings):
    """DL4J's names for settings with an item per axis: `k=(2, 3)` is `kH` and `kW`."""
    return {
        letter + axis: n
        for letter, sizes in settings.items()
        for axis, n in zip("DHW"[-len(sizes) :], sizes, strict=True)
    }


def filters(w):
    """Our layout of filters as PyTorch's."""
    return w.movedim((-1, -2), (0, 1))


def last(function):
    return lambda x, *rest: function(x.movedim(-1, 1), *rest).movedim(1, -1)


def depthwise(x, w, b, *settings):
    return f.conv2d(x, filters(w.reshape(*w.shape[:2], 1, -1)), b, *settings, groups=x.shape[1])


def dilated_mean(x):
    total, count = (
        f.unfold(cells, (2, 3), 2, 1, (1, 2)).reshape(2, 4, 6, 7, 2).sum(2)
        for cells in (x, torch.ones_like(x))
    )
    return total / count


def morphology(x, w):
    padded = np.pad(x, ((0, 0), (0, 0), (0, 1), (2, 2)), constant_values=-np.inf)
    shifts = [
        padded[:, :, i : i + 7 : 2, 2 * j : 2 * j + 6] + w[i, j, :, None, None]
        for i, j in np.ndindex(2, 3)
    ]
    return np.max(shifts, 0)


def phases(x):
    """The pixels at each place in a block of 2 x 2, with the channels last."""
    return [x[:, i::2, j::2] for i, j in np.ndindex(2, 2)]


def interleaved(parts):
    batch, height, width, channels = parts[0].shape
    whole = np.empty((batch, 2 * height, 2 * width, channels))
    for phase, part in zip(phases(whole), parts, strict=True):
        phase[:] = part
    return whole


CONVOLUTIONS = [
    Case(
        "cnn.conv1d",
        [STEPS, W1, B],
        {"stride": 2, "dilation": 2, "padding": "causal"},
        torch=lambda x, w, b: f.conv1d(f.pad(x, (4, 0)), filters(w), b, 2, 0, 2),
        dl4j=("cnn.conv1d", STEPS, W1, B, {"k": 3, "s": 2, "d": 2, "paddingMode": "CAUSAL"}),
    ),
    Case(
        "cnn.conv1d",
        [STEPS, normal(2, 2, 6)],
        {"padding": "same_lower", "groups": 2},
        torch=lambda x, w: f.conv1d(f.pad(x, (1, 0)), filters(w), groups=2),
    ),
    Case(
        "cnn.conv2d",
        [IMAGES, W2, B],
        {"stride": (2, 1), "padding": "same", "dilation": (1, 2)},
        torch=lambda x, w, b: f.conv2d(f.pad(x, (2, 2, 0, 1)), filters(w), b, (2, 1), 0, (1, 2)),
        dl4j=("cnn.conv2d", IMAGES, W2, B, config(k=(2, 3), s=(2, 1), d=(1, 2)) | SAME),
    ),
    Case(
        "cnn.conv2d",
        [LAST, normal(2, 3, 2, 6)],
        {"padding": (1, (0, 2)), "groups": 2, "channels_last": True},
        torch=last(lambda x, w: f.conv2d(f.pad(x, (0, 2, 1, 1)), filters(w), groups=2)),
    ),
    Case(
        "cnn.conv3d",
        [VOLUMES, W3, B],
        {"stride": (1, 2, 3), "padding": (1, 0, 2), "dilation": (2, 1, 1)},
        torch=lambda x, w, b: f.conv3d(x, filters(w), b, (1, 2, 3), (1, 0, 2), (2, 1, 1)),
        dl4j=(
            "cnn.conv3d",
            VOLUMES,
            W3,
            B,
            config(k=(2, 3, 4), s=(1, 2, 3), p=(1, 0, 2), d=(2, 1, 1))
            | VALID
            | {"dataFormat": "NCDHW", "biasUsed": True},
        ),
    ),
    Case(
        "cnn.deconv1d",
        [STEPS, normal(3, 3, 4), B],
        {"stride": 3, "padding": 1, "output_padding": 2, "dilation": 2, "groups": 2},
        torch=lambda x, w, b: f.conv_transpose1d(x, filters(w), b, 3, 1, 2, 2, 2),
    ),
    Case(
        "cnn.deconv2d",
        [IMAGES, UP2, B],
        {"stride": (2, 1), "padding": "same"},
        torch=lambda x, w, b: f.conv_transpose2d(x, filters(w), b, (2, 1))[..., :-1, :-1],
        dl4j=("cnn.deconv2d", IMAGES, UP2, B, config(k=(3, 2), s=(2, 1)) | {"isSameMode": True}),
    ),
    Case(
        "cnn.deconv3d",
        [VOLUMES, UP3, B],
        {"stride": (2, 1, 2), "padding": (0, 1, 2)},
        torch=lambda x, w, b: f.conv_transpose3d(x, filters(w), b, (2, 1, 2), (0, 1, 2)),
        dl4j=(
            "cnn.deconv3d",
            VOLUMES,
            UP3,
            B,
            config(k=(2, 3, 4), s=(2, 1, 2), p=(0, 1, 2)) | {"dataFormat": "NCDHW"},
        ),
    ),
    Case(
        "cnn.depthwise_conv2d",
        [IMAGES, DEPTH, normal(8)],
        {"stride": (1, 2), "padding": (1, 0)},
        torch=lambda x, w, b: depthwise(x, w, b, (1, 2), (1, 0)),
        dl4j=(
            "cnn.depthWiseConv2d",
            IMAGES,
            DEPTH,
            normal(8),
            config(k=(3, 2), s=(1, 2), p=(1, 0)),
        ),
    ),
    Case(
        "cnn.separable_conv2d",
        [IMAGES, DEPTH, POINT, B],
        {"dilation": 2},
        torch=lambda x, d, p, b: f.conv2d(depthwise(x, d, None, 1, 0, 2), filters(p), b),
        dl4j=("cnn.separableConv2d", IMAGES, DEPTH, POINT, B, config(k=(3, 2), d=(2, 2))),
    ),
]

POOLS = [
    Case(
        "cnn.max_pool1d",
        [STEPS],
        {"kernel": 2, "stride": 3, "dilation": 3, "ceil_mode": True},
        torch=lambda x: f.max_pool1d(x, 2, 3, 0, 3, ceil_mode=True),
    ),
    Case(
        "cnn.max_pool2d",
        [IMAGES],
        {"kernel": 3, "stride": 2, "padding": 1},
        torch=lambda x: f.max_pool2d(x, 3, 2, 1),
        dl4j=("cnn.maxPooling2d", IMAGES, config(k=(3, 3), s=(2, 2), p=(1, 1))),
    ),
    Case(
        "cnn.max_pool3d",
        [VOLUMES.round()],
        {"kernel": (2, 3, 3), "stride": 2, "padding": 1},
        torch=lambda x: f.max_pool3d(x, (2, 3, 3), 2, 1),
        dl4j=(
            "cnn.maxPooling3d",
            VOLUMES.round(),
            config(k=(2, 3, 3), s=(2, 2, 2), p=(1, 1, 1)) | {"isNCDHW": True},
        ),
    ),
    Case(
        "cnn.max_pool2d_with_argmax",
        [IMAGES],
        {"kernel": (3, 2), "padding": 1},
        torch=lambda x: f.max_pool2d(x, (3, 2), padding=1, return_indices=True),
    ),
    Case(
        "cnn.max_pool2d_with_argmax",
        [IMAGES],
        {"kernel": 2, "padding": 1, "dilation": (3, 2)},
        torch=lambda x: f.max_pool2d(x, 2, 2, 1, (3, 2), return_indices=True),
    ),
    Case(
        "cnn.avg_pool1d",
        [STEPS],
        {"kernel": 4, "stride": 3, "padding": 1, "ceil_mode": True, "count_padding": True},
        torch=lambda x: f.avg_pool1d(x, 4, 3, 1, ceil_mode=True, count_include_pad=True),
    ),
    Case(
        "cnn.avg_pool2d",
        [IMAGES],
        {"kernel": (3, 2), "padding": 1},
        torch=lambda x: f.avg_pool2d(x, (3, 2), padding=1, count_include_pad=False),
        dl4j=("cnn.avgPooling2d", IMAGES, config(k=(3, 2), s=(3, 2), p=(1, 1))),
    ),
    Case(
        "cnn.avg_pool2d",
        [IMAGES],
        {"kernel": (2, 3), "stride": (1, 2), "padding": 1, "dilation": 2},
        torch=dilated_mean,
        dl4j=("cnn.avgPooling2d", IMAGES, config(k=(2, 3), s=(1, 2), p=(1, 1), d=(2, 2))),
    ),
    Case(
        "cnn.avg_pool3d",
        [VOLUMES],
        {"kernel": (2, 3, 3), "stride": 2, "padding": 1},
        torch=lambda x: f.avg_pool3d(x, (2, 3, 3), 2, 1, count_include_pad=False),
        dl4j=(
            "cnn.avgPooling3d",
            VOLUMES,
            config(k=(2, 3, 3), s=(2, 2, 2), p=(1, 1, 1)) | {"isNCDHW": True},
        ),
    ),
    Case(
        "cnn.pnorm_pool1d",
        [STEPS],
        {"kernel": 3, "stride": 2, "p": 3},
        torch=lambda x: f.lp_pool1d(x.abs(), 3, 3, 2),
    ),
    Case(
        "cnn.pnorm_pool2d",
        [LAST],
        {"kernel": 2, "padding": "same", "channels_last": True},
        torch=last(lambda x: f.lp_pool2d(f.pad(x, (0, 0, 0, 1)), 2, 2)),
    ),
    Case(
        "cnn.pnorm_pool3d",
        [VOLUMES],
        {"kernel": (2, 3, 2), "p": 1.5},
        torch=lambda x: f.lp_pool3d(x.abs(), 1.5, (2, 3, 2)),
    ),
]

OTHERS = [
    Case(
        "cnn.local_response_norm",
        [LAST],
        {"radius": 1, "alpha": 0.25, "channels_last": True},
        torch=last(lambda x: f.local_response_norm(x, 3, 3 * 0.25, 0.75, 2)),
        dl4j=(
            "cnn.localResponseNormalization",
            LAST,
            {"depth": 1, "alpha": 0.25, "beta": 0.75, "bias": 2.0},
        ),
    ),
    Case(
        "cnn.dilation2d",
        [IMAGES, normal(2, 3, 4)],
        {"stride": (2, 1), "padding": "same", "dilation": (1, 2)},
        numpy=morphology,
    ),
    Case("cnn.upsampling1d", [STEPS], {"scale": 3}, torch=lambda x: f.interpolate(x, 27)),
    Case(
        "cnn.upsampling2d",
        [IMAGES],
        {"scale": (2, 3)},
        torch=lambda x: f.interpolate(x, (14, 18)),
        dl4j=("cnn.upsampling2d", IMAGES, 2, 3, True),
    ),
    Case(
        "cnn.upsampling3d",
        [VOLUMES],
        {"scale": (2, 1, 3)},
        torch=lambda x: f.interpolate(x, (10, 6, 21)),
        dl4j=("cnn.upsampling3d", VOLUMES, True, 2, 1, 3),
    ),
    Case(
        "cnn.space_to_depth",
        [EVEN],
        {"block": 2, "channels_last": True},
        numpy=lambda x: np.concatenate(phases(x), 3),
        dl4j=("cnn.spaceToDepth", EVEN, 2, "NHWC"),
    ),
    Case(
        "cnn.depth_to_space",
        [normal(2, 8, 3, 5)],
        {"block": 2},
        numpy=lambda x: np.moveaxis(interleaved(np.split(np.moveaxis(x, 1, 3), 4, 3)), 3, 1),
        dl4j=("cnn.depthToSpace", normal(2, 8, 3, 5), 2, "NCHW"),
    ),
    Case(
        "cnn.space_to_batch",
        [normal(2, 3, 5, 2)],
        {"block": 2, "padding": ((1, 2), (1, 2)), "channels_last": True},
        numpy=lambda x: np.concatenate(phases(np.pad(x, ((0, 0), (1, 2), (1, 2), (0, 0))))),
        dl4j=("cnn.spaceToBatch", normal(2, 3, 5, 2), [2, 2], [1, 2], [1, 2]),
    ),
    Case(
        "cnn.batch_to_space",
        [normal(8, 3, 4, 2)],
        {"block": 2, "crop": ((1, 0), (1, 2)), "channels_last": True},
        numpy=lambda x: interleaved(np.split(x, 4))[:, 1:, 1:-2],
        dl4j=("cnn.batchToSpace", normal(8, 3, 4, 2), [2, 2], [1, 0], [1, 2]),
    ),
    Case(
        "cnn.im2col",
        [IMAGES],
        {"kernel": (2, 3), "stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)},
        torch=lambda x: f.unfold(x, (2, 3), (1, 2), (1, 0), (2, 1)).reshape(2, 4, 2, 3, 4, 2),
        dl4j=("cnn.im2Col", IMAGES, config(k=(2, 3), s=(2, 1), p=(1, 0), d=(1, 2))),
    ),
    Case(
        "cnn.col2im",
        [COLUMNS],
        {"size": (7, 6), "stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)},
        torch=lambda x: f.fold(x.reshape(2, 18, 8), (7, 6), (2, 3), (1, 2), (1, 0), (2, 1)),
        dl4j=("cnn.col2Im", COLUMNS, config(k=(7, 6), s=(2, 1), p=(1, 0), d=(1, 2))),
    ),
]

CASES = CONVOLUTIONS + POOLS + OTHERS
