"""Keras 3 on JAX, compiled, with channels-last data and, where it helps, many steps at a time."""

import keras
import numpy as np

from benchmarks.case import LEARNING_RATE, gates_reordered


def _convolution(layer, w, x, activation):
    x = keras.layers.ZeroPadding2D(layer.padding)(x) if any(layer.padding) else x
    settings = {"strides": layer.stride, "activation": activation, "use_bias": layer.bias}
    if layer.kind == "DepthwiseConv2D":
        return keras.layers.DepthwiseConv2D(layer.kernel, **settings), w, x
    return keras.layers.Conv2D(layer.n_out, layer.kernel, **settings), w.transpose(2, 3, 1, 0), x


def _apply(layer, params, x, *others):
    activation = "relu" if getattr(layer, "activation", None) == "relu" else None
    weights = []
    match layer.kind:
        case "Dense" | "Output" | "RnnOutput":
            built, w = keras.layers.Dense(layer.n_out, activation), params["W"]
            if x.ndim == 4:  # Keras flattens with the channels last.
                _, height, width, channels = x.shape
                w = w.reshape(channels, height * width, -1).swapaxes(0, 1).reshape(w.shape)
                x = keras.layers.Flatten()(x)
            weights = [w, params["b"]]
        case "Conv2D" | "DepthwiseConv2D":
            built, w, x = _convolution(layer, params["W"], x, activation)
            weights = [w, params["b"]] if layer.bias else [w]
        case "LSTM":
            built = keras.layers.LSTM(layer.n_out, return_sequences=True)
            weights = [gates_reordered(params[name]) for name in ("W", "RW", "b")]
        case "MultiHeadAttention":
            built = keras.layers.MultiHeadAttention(layer.heads, layer.key_size)
            weights = [params[kind + part] for part in "qkvo" for kind in "Wb"]
        case "EmbeddingSequence":
            built, weights = keras.layers.Embedding(layer.n_in, layer.n_out), [params["W"]]
        case "MaxPool2D":
            built = keras.layers.MaxPooling2D(layer.kernel)
        case "BatchNorm":
            built = keras.layers.BatchNormalization(momentum=layer.decay, epsilon=layer.eps)
        case "LayerNorm":
            built = keras.layers.LayerNormalization(epsilon=layer.eps)
        case "GlobalPool":
            built = getattr(keras.layers, f"GlobalAveragePooling{x.ndim - 2}D")()
        case "ElementWise":
            built, x, others = keras.layers.Add(), [x, *others], ()
        case "Activation":
            built = keras.layers.Activation(activation)
        case _:
            raise NotImplementedError(layer.kind)
    y = built(x, *others)
    if weights:
        pairs = zip(weights, built.weights, strict=True)
        built.set_weights([array.reshape(variable.shape) for array, variable in pairs])
    return y


def trainer(case):
    x, y, mask = case.data()
    if case.layers[0].kind == "EmbeddingSequence":
        x = x[:, 0].astype(np.int32)
    x = np.ascontiguousarray(np.moveaxis(x, 1, -1))
    values = {"x": keras.Input(x.shape[1:], dtype=x.dtype.name)}
    for layer in case.layers:
        values[layer.name] = _apply(layer, case.params(layer), *map(values.get, layer.sources))
    model = keras.Model(values["x"], values[case.layers[-1].name])
    # Keras averages over time steps, where DL4J sums.
    model.compile(
        keras.optimizers.Adam(LEARNING_RATE, epsilon=1e-8),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        loss_weights=float(y[0].size),
        steps_per_execution=1 if x.ndim == 4 else 512,  # XLA's convolution is slow in a loop.
        jit_compile=True,
    )

    def train(steps):
        rows = slice(steps * case.batch)
        # Padding comes last, so it is enough to leave it out of the loss.
        weights = None if mask is None else mask[rows]
        fitted = model.fit(
            x[rows], y[rows], case.batch, sample_weight=weights, shuffle=False, verbose=0
        )
        return fitted.history["loss"][0]

    return train
