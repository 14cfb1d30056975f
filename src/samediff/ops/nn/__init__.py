"""Activations, affine maps, normalization, dropout, attention and global pooling."""

from samediff.ops.nn.activations import (
    crelu,
    elu,
    exact_gelu,
    gelu,
    hard_sigmoid,
    hard_tanh,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    precise_gelu,
    prelu,
    relu,
    relu6,
    selu,
    sigmoid,
    softmax,
    softplus,
    softsign,
    swish,
    tanh,
    tanh_gelu,
)
from samediff.ops.nn.attention import dot_product_attention, multi_head_dot_product_attention
from samediff.ops.nn.derivatives import (
    hard_tanh_derivative,
    leaky_relu_derivative,
    sigmoid_derivative,
    softmax_derivative,
    softsign_derivative,
)
from samediff.ops.nn.layers import KEEP as KEEP
from samediff.ops.nn.layers import POOLING as POOLING
from samediff.ops.nn.layers import bias_add, dropout, global_pool, linear, relu_layer
from samediff.ops.nn.named import ACTIVATION as ACTIVATION
from samediff.ops.nn.named import ACTIVATIONS as ACTIVATIONS
from samediff.ops.nn.noise import noise_like as noise_like
from samediff.ops.nn.normalization import batch_norm, batch_norm_training, layer_norm

__all__ = [
    "batch_norm",
    "batch_norm_training",
    "bias_add",
    "crelu",
    "dot_product_attention",
    "dropout",
    "elu",
    "exact_gelu",
    "gelu",
    "global_pool",
    "hard_sigmoid",
    "hard_tanh",
    "hard_tanh_derivative",
    "layer_norm",
    "leaky_relu",
    "leaky_relu_derivative",
    "linear",
    "log_sigmoid",
    "log_softmax",
    "multi_head_dot_product_attention",
    "precise_gelu",
    "prelu",
    "relu",
    "relu6",
    "relu_layer",
    "selu",
    "sigmoid",
    "sigmoid_derivative",
    "softmax",
    "softmax_derivative",
    "softplus",
    "softsign",
    "softsign_derivative",
    "swish",
    "tanh",
    "tanh_gelu",
]
