"""More names of `nn`."""

from samediff.nn.detection import DetectedObject, non_max_suppression
from samediff.nn.layers.center_loss import CenterLossOutput
from samediff.nn.layers.one_class import OCNNOutput
from samediff.nn.layers.output import Cnn3DLossLayer, CnnLossLayer, RnnLossLayer
from samediff.nn.layers.yolo import Yolo2Output
from samediff.nn.losses import FMeasureLoss, Loss, MixtureDensityLoss

__all__ = [
    "CenterLossOutput",
    "Cnn3DLossLayer",
    "CnnLossLayer",
    "DetectedObject",
    "FMeasureLoss",
    "Loss",
    "MixtureDensityLoss",
    "OCNNOutput",
    "RnnLossLayer",
    "Yolo2Output",
    "non_max_suppression",
]
