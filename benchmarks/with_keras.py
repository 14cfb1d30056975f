"""Keras 3 on JAX, compiled, with channels-last data and, where it helps, many steps at a time."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

from benchmarks.workloads import LEARNING_RATE, gates_reordered, params_of
from samediff import nn


def _apply(layer, params, x, *others):
    activation = "relu" if getattr(layer, "activation", None) == "relu" else None
    weights = []
    match layer:
        case nn.Dense() | nn.Output() | nn.RnnOutput():
            built, w = keras.layers.Dense(layer.n_out, activation), params["W"]
            if x.ndim == 4:  # Keras flattens with the channels last.
                _, height, width, channels = x.shape
                w = w.reshape(channels, height * width, -1).swapaxes(0, 1).reshape(w.shape)
                x = keras.layers.Flatten()(x)
            weights = [w, params["b"]]
        case nn.Conv2D():
            x = keras.layers.ZeroPadding2D(layer.padding)(x) if any(layer.padding) else x
            built = keras.layers.Conv2D(
                layer.n_out, layer.kernel, layer.stride, activation=activation, use_bias=layer.bias
            )
            weights = [params["W"].transpose(2, 3, 1, 0), *([params["b"]] if layer.bias else [])]
        case nn.LSTM():
            built = keras.layers.LSTM(layer.n_out, return_sequences=True)
            weights = [gates_reordered(params[name]) for name in ("W", "RW", "b")]
        case nn.MaxPool2D():
            built = keras.layers.MaxPooling2D(layer.kernel)
        case nn.BatchNorm():
            built = keras.layers.BatchNormalization(momentum=layer.decay, epsilon=layer.eps)
        case nn.GlobalPool(mode="avg"):
            built = keras.layers.GlobalAveragePooling2D()
        case nn.ElementWise(mode="add"):
            built, x = keras.layers.Add(), [x, *others]
        case nn.Activation():
            built = keras.layers.Activation(activation)
        case _:
            raise NotImplementedError(layer)
    y = built(x)
    if weights:
        built.set_weights(weights)
    return y


def contender(workload, x, y):
    x, net = np.ascontiguousarray(np.moveaxis(x, 1, -1)), workload.network()
    values = {"x": keras.Input(x.shape[1:])}
    for name, (layer, *sources) in workload.layers.items():
        values[name] = _apply(layer, params_of(net, name), *(values[s] for s in sources))
    model = keras.Model(values["x"], values[workload.output])
    # XLA's convolution is far slower inside the loop that runs several steps.
    together = 1 if x.ndim == 4 else min(32, len(x) // workload.batch)
    model.compile(
        keras.optimizers.Adam(LEARNING_RATE, epsilon=1e-8),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=together,
        jit_compile=True,
    )

    def epoch():
        history = model.fit(x, y, workload.batch, shuffle=False, verbose=0)
        return np.array(history.history["loss"]) * y[0].size

    return epoch


CONTENDERS = {"Keras on JAX": contender}
