"""Resizing, cropping and colour.

As in DL4J, and unlike in `cnn`, the channels are last unless `channels_last=False` puts them before
the height. Images of whole numbers become float32 wherever values are mixed.
"""

from samediff.ops.image.colour import (
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    hsv_to_rgb,
    rgb_to_hsv,
    rgb_to_yiq,
    rgb_to_yuv,
    yiq_to_rgb,
    yuv_to_rgb,
)
from samediff.ops.image.regions import (
    crop_and_resize,
    extract_patches,
    non_max_suppression,
    random_crop,
)
from samediff.ops.image.resizing import resize

__all__ = [
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "crop_and_resize",
    "extract_patches",
    "hsv_to_rgb",
    "non_max_suppression",
    "random_crop",
    "resize",
    "rgb_to_hsv",
    "rgb_to_yiq",
    "rgb_to_yuv",
    "yiq_to_rgb",
    "yuv_to_rgb",
]
