"""The fastest lowering of each heavy op for its device and dtype. `status` says what is in use."""

from samediff.kernels.allocator import aligned as aligned
from samediff.kernels.allocator import aligned_copy as aligned_copy
from samediff.kernels.allocator import arrived as arrived
from samediff.kernels.allocator import is_large as is_large
from samediff.kernels.conv import conv2d as conv2d
from samediff.kernels.conv import xla_conv as xla_conv
from samediff.kernels.depthwise import depthwise_conv2d as depthwise_conv2d
from samediff.kernels.pool import avg_pool2d as avg_pool2d
from samediff.kernels.pool import max_pool2d as max_pool2d
from samediff.kernels.predicting import Prediction as Prediction
from samediff.kernels.primitive import suits_loop as suits_loop
from samediff.kernels.runtime import Status, status
from samediff.kernels.runtime import are_native as are_native
from samediff.kernels.runtime import start as start
from samediff.kernels.tuning import jit as jit

__all__ = ["Status", "status"]
