"""The names and the weights of Keras 1, as Keras 2 has them."""

from typing import Any

import numpy as np

from samediff.arrays import Array

_CLASSES = {
    "Convolution1D": "Conv1D",
    "Convolution2D": "Conv2D",
    "Convolution3D": "Conv3D",
    "AtrousConvolution1D": "Conv1D",
    "AtrousConvolution2D": "Conv2D",
    "SeparableConvolution2D": "SeparableConv2D",
    "Deconvolution2D": "Conv2DTranspose",
    "TimeDistributedDense": "Dense",
}
_KEYS = {
    "bias": "use_bias",
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "atrous_rate": "dilation_rate",
    "border_mode": "padding",
    "pool_length": "pool_size",
    "length": "size",
    "inner_activation": "recurrent_activation",
    "dropout_W": "dropout",
    "dropout_U": "recurrent_dropout",
    "p": "rate",
    "sigma": "stddev",
    "W_regularizer": "kernel_regularizer",
    "U_regularizer": "recurrent_regularizer",
    "b_regularizer": "bias_regularizer",
    "W_constraint": "kernel_constraint",
    "b_constraint": "bias_constraint",
}
_KERNEL_KEYS = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_GATES = {"LSTM": (0, 2, 1, 3), "GRU": (0, 1, 2)}
"""Where each block of Keras 2 is among the gates that Keras 1 stores one by one."""


def upgraded(kind: str, old: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The class name and the config."""
    config = {_KEYS.get(key, key): value for key, value in old.items()}
    if kernel := [config.pop(key) for key in _KERNEL_KEYS if key in config]:
        config["kernel_size"] = kernel
    if "dim_ordering" in config:
        first = config.pop("dim_ordering") == "th"
        config["data_format"] = "channels_first" if first else "channels_last"
    if kind != "Embedding" and "output_dim" in config:
        config["units"] = config.pop("output_dim")
    if kind.startswith("ZeroPadding"):
        config["padding"] = _margins(kind, config["padding"])
    for key, value in config.items():
        if key.endswith(("_regularizer", "_constraint")) and value:
            own = {"max_value" if k == "m" else k: v for k, v in value.items()}
            config[key] = {"class_name": own.pop("name"), "config": own}
    return _CLASSES.get(kind, kind), config


def _margins(kind: str, padding: Any) -> Any:
    if isinstance(padding, dict):
        sides = ("top", "bottom", "left", "right")[2 * (kind == "ZeroPadding1D") :]
        padding = [padding.get(f"{side}_pad", 0) for side in sides]
    return [padding[:2], padding[2:]] if kind == "ZeroPadding2D" and len(padding) == 4 else padding


def has_separate_gates(kind: str, config: dict[str, Any]) -> bool:
    """Whether a layer has three arrays for each gate."""
    return kind in _GATES and config.get("consume_less") != "gpu"


def upgraded_weights(kind: str, config: dict[str, Any], weights: list[Array]) -> list[Array]:
    """Gates are joined, and kernels have their channels last."""
    if has_separate_gates(kind, config):
        parts = ([weights[3 * gate + part] for gate in _GATES[kind]] for part in range(3))
        return [np.concatenate(blocks, axis=-1) for blocks in parts]
    first = config.get("data_format") == "channels_first"
    if kind == "Conv1D":
        kernel = weights[0]
        if kernel.shape[:2] + kernel.shape[3:] != (config["kernel_size"], 1, config["filters"]):
            kernel = kernel.transpose(2, 3, 1, 0)  # Before Keras 1.1.
        return [kernel[:, 0], *weights[1:]]
    if kind in ("Conv2D", "Conv3D", "Conv2DTranspose"):
        kernel = np.moveaxis(weights[0], (0, 1), (-1, -2)) if first else weights[0]
        return [kernel.swapaxes(-1, -2) if kind == "Conv2DTranspose" else kernel, *weights[1:]]
    if kind == "SeparableConv2D" and first:
        return [*(kernel.transpose(2, 3, 1, 0) for kernel in weights[:2]), *weights[2:]]
    return weights
