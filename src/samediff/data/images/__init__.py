"""Loading images, transforming them, and turning arrays back into pictures."""

from samediff.data.images.color import ConvertColor, Equalize
from samediff.data.images.geometry import CenterCrop, Crop, Flip, RandomCrop, Resize, Rotate, Warp
from samediff.data.images.pictures import activation_grid, to_image
from samediff.data.images.transform import Pipeline

__all__ = [
    "CenterCrop",
    "ConvertColor",
    "Crop",
    "Equalize",
    "Flip",
    "Pipeline",
    "RandomCrop",
    "Resize",
    "Rotate",
    "Warp",
    "activation_grid",
    "to_image",
]
