"""Resizing, colours and boxes."""

from functools import partial
from typing import Any

import numpy as np

from samediff.formats.tensorflow.translators.tools import Translator, bare, known, scalar, typed
from samediff.ops import base, image
from samediff.ops.table import Tensor


def _resize(
    method: str,
    x: Tensor,
    size: Tensor,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    coordinates = "half_pixel" if half_pixel_centers else "asymmetric"
    how: dict[str, Any] = {"coordinates": "align_corners" if align_corners else coordinates}
    if method == "nearest":
        how["rounding"] = "half_up" if align_corners or half_pixel_centers else "floor"
        return image.resize(x, size=known(size), method=method, **how)
    if method == "bicubic" and not half_pixel_centers:
        how["cubic_a"] = -0.75
    how["repeat_edges"] = not half_pixel_centers
    return image.resize(typed(x, "float32"), size=known(size), method=method, **how)


def _crop_and_resize(
    x: Tensor,
    boxes: Tensor,
    indices: Tensor,
    size: Tensor,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0,
) -> Tensor:
    how = {"size": known(size), "method": method, "fill": extrapolation_value}
    return image.crop_and_resize(typed(x, "float32"), boxes, indices, **how)


def _suppress(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor,
    overlap: Tensor = None,
    least: Tensor = None,
    *,
    iou_threshold: float = 0.5,
    pad_to_max_output_size: bool = False,
) -> Tensor:
    """TensorFlow also drops a box whose score equals the threshold."""
    kept = image.non_max_suppression(
        boxes,
        scores if least is None else base.where(scores > least, scores, np.nan),
        max_boxes=scalar(most),
        iou_threshold=iou_threshold if overlap is None else scalar(overlap),
    )
    count = kept.length(0)
    if pad_to_max_output_size:
        kept = base.pad(kept, padding=((0, scalar(most)),))[: scalar(most)]
    return typed(kept, "int32"), typed(count, "int32")


def _adjusting(adjust: Translator) -> Translator:
    return lambda x, amount: adjust(x, typed(amount, x.dtype))


TRANSLATORS: dict[str, Translator] = {
    **{f"NonMaxSuppression{version}": _suppress for version in ("", "V2", "V3", "V4")},
    "AdjustContrastv2": _adjusting(image.adjust_contrast),
    "AdjustHue": _adjusting(image.adjust_hue),
    "AdjustSaturation": _adjusting(image.adjust_saturation),
    "CropAndResize": _crop_and_resize,
    "HSVToRGB": bare(image.hsv_to_rgb),
    "RGBToHSV": bare(image.rgb_to_hsv),
    "ResizeArea": lambda x, n: image.resize(typed(x, "float32"), size=known(n), method="area"),
    "ResizeBicubic": partial(_resize, "bicubic"),
    "ResizeBilinear": partial(_resize, "bilinear"),
    "ResizeNearestNeighbor": partial(_resize, "nearest"),
}
