"""Convolution, pooling and their kin, over sequences (1-D), images (2-D) and volumes (3-D).

Data is `(batch, channels, *space)`, or `(batch, *space, channels)` if `channels_last`. A `kernel`,
`stride` or `dilation` is one number, or one for each axis of space. `padding` is one number, a
number or `(before, after)` for each axis, or a mode that gives `ceil(size / stride)` outputs:
"same" (an odd cell goes last), "same_lower" (it goes first) or, in 1-D, "causal".
"""

from samediff.ops.cnn.blocks import (
    batch_to_space,
    col2im,
    depth_to_space,
    im2col,
    space_to_batch,
    space_to_depth,
    upsampling1d,
    upsampling2d,
    upsampling3d,
)
from samediff.ops.cnn.convolution import (
    conv1d,
    conv2d,
    conv3d,
    deconv1d,
    deconv2d,
    deconv3d,
    depthwise_conv2d,
    separable_conv2d,
)
from samediff.ops.cnn.local import dilation2d, local_response_norm
from samediff.ops.cnn.pooling import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool2d_with_argmax,
    max_pool3d,
    pnorm_pool1d,
    pnorm_pool2d,
    pnorm_pool3d,
)

__all__ = [
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_to_space",
    "col2im",
    "conv1d",
    "conv2d",
    "conv3d",
    "deconv1d",
    "deconv2d",
    "deconv3d",
    "depth_to_space",
    "depthwise_conv2d",
    "dilation2d",
    "im2col",
    "local_response_norm",
    "max_pool1d",
    "max_pool2d",
    "max_pool2d_with_argmax",
    "max_pool3d",
    "pnorm_pool1d",
    "pnorm_pool2d",
    "pnorm_pool3d",
    "separable_conv2d",
    "space_to_batch",
    "space_to_depth",
    "upsampling1d",
    "upsampling2d",
    "upsampling3d",
]
