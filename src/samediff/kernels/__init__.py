"""Convolution and pooling, each on the fastest lowering for its device and dtype."""

from samediff.kernels.conv import conv2d
from samediff.kernels.pool import avg_pool2d, max_pool2d
from samediff.kernels.runtime import Status, start, status

__all__ = ["Status", "avg_pool2d", "conv2d", "max_pool2d", "start", "status"]
