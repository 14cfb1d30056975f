"""Networks whose score is known beforehand, for testing the search apart from the training."""

import numpy as np

from samediff import DataSet, MultiLayerNetwork, nn

DATA = DataSet(np.float32([[0], [1]]), np.float32([[1], [0]]))


def toy(*scores):
    """A network that has `scores` after its epochs, and the last of them from then on."""
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Output(1, loss="mse")], seed=0)
    net.label_name = " ".join(map(repr, map(float, scores)))
    return net


def recorded(net, data):
    scores = net.label_name.split()
    return float(scores[min(net.epoch, len(scores)) - 1])


def line(pick):
    return toy(pick.number("x", 0, 1))
