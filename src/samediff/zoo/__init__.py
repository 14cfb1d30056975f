"""Well-known networks: DL4J's zoo, untrained, and ResNets with ImageNet's weights.

Each architecture takes the settings of a network, such as `seed` and `updater`.
"""

from samediff.zoo._chains import alexnet, lenet, simple_cnn, text_lstm, vgg16, vgg19
from samediff.zoo._darknet import darknet19, tiny_yolo, yolo2
from samediff.zoo._graphs import resnet50, squeezenet, unet, xception
from samediff.zoo._pretrained import pretrained

__all__ = [
    "alexnet",
    "darknet19",
    "lenet",
    "pretrained",
    "resnet50",
    "simple_cnn",
    "squeezenet",
    "text_lstm",
    "tiny_yolo",
    "unet",
    "vgg16",
    "vgg19",
    "xception",
    "yolo2",
]
