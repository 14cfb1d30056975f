"""Models made by real Keras 3, with many layers in each."""

import os
import warnings
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

from samediff.formats import keras as adapter
from samediff.nn.network import restore

os.environ.setdefault("KERAS_BACKEND", "jax")
keras = pytest.importorskip("keras")
L = keras.layers


def normal(*shape):
    return np.random.default_rng(0).normal(size=(2, *shape)).astype("float32")


def chained(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


def sequential():
    model = keras.Sequential(
        [
            L.Input((5,), dtype="int32"),
            L.Embedding(7, 3),
            L.SpatialDropout1D(0.5),
            L.Conv1D(3, 2, padding="causal", activation="relu"),
            L.Bidirectional(L.LSTM(2, return_sequences=True), merge_mode="ave"),
            L.SimpleRNN(3, use_bias=False),
            L.Dropout(0.5),
            L.Dense(3, "sigmoid", kernel_regularizer=keras.regularizers.L1L2(0.1, 0.2)),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
    return model, [np.array([[1, 0, 6, 2, 2], [3, 4, 5, 0, 0]])]


def images():
    x = L.Input((7, 6, 2))
    inner = keras.Sequential([L.Input((4,)), L.Dense(3), L.BatchNormalization(), L.Dense(4)])
    y = chained(
        x,
        L.Rescaling([0.5, 2.0], 0.1),
        L.Normalization(mean=[1, 2], variance=[3, 4]),
        L.Conv2D(4, (2, 3), strides=2, padding="same", groups=2, activation="hard_silu"),
        L.Conv2DTranspose(2, (3, 2), strides=(2, 3), padding="same"),
        L.ZeroPadding2D(((1, 0), (0, 2))),
        L.DepthwiseConv2D(2, depth_multiplier=2, dilation_rate=2),
        L.AveragePooling2D(3, 2, "same"),
        L.PReLU(shared_axes=[1]),
        L.SeparableConv2D(4, 2, depth_multiplier=2),
        L.ReLU(1.5, 0.1, 0.2),
    )
    pools = [inner(L.GlobalMaxPooling2D()(y)), inner(L.GlobalAveragePooling2D()(y) * 2 - 1)]
    first = chained(y, L.Dense(2), L.MaxPooling2D(2, data_format="channels_first"))
    flat = L.Flatten(data_format="channels_first")(first)
    z = L.Concatenate()([L.Minimum()(pools), L.Dot(1, normalize=True)(pools), flat])
    return keras.Model(x, L.Dense(3, "softmax")(z)), [normal(7, 6, 2)]


def masked():
    ids, x = L.Input((5,), dtype="int32"), L.Input((5, 3))
    words, steps = L.Embedding(7, 3, mask_zero=True)(ids), L.Masking(9.0)(x)
    y, h, c = L.LSTM(3, return_sequences=True, return_state=True)(words)
    y = L.LayerNormalization()(y)
    z = L.LSTM(3, return_sequences=True, go_backwards=True)(steps, initial_state=[h, c])
    both = L.Bidirectional(L.GRU(2, return_sequences=True))(L.Multiply()([words, steps]))
    queries, values = L.Dense(3)(words), L.Dense(3)(steps)
    seen = L.MultiHeadAttention(2, 2)(queries, values, use_causal_mask=True)
    ends = [both, L.GlobalAveragePooling1D()(seen), L.AdditiveAttention()([words, steps])]
    ends += [L.SimpleRNN(2)(L.Add()([y, z])), L.GlobalAveragePooling1D()(L.Add()([queries, seen]))]
    features = normal(5, 3)
    features[0, [1, 4]] = 9
    return keras.Model([ids, x], ends), [np.array([[0, 1, 0, 2, 3], [3, 4, 5, 0, 0]]), features]


def others():
    x, video = L.Input((6, 4)), L.Input((2, 3, 3, 2))
    step = L.Input((4,))
    twice = keras.Model(step, L.Dense(4, "gelu")(step))
    y = chained(
        x,
        L.SeparableConv1D(4, 2, padding="same"),
        L.Conv1DTranspose(4, 2, strides=3, output_padding=1),
        L.DepthwiseConv1D(2, strides=3),
        L.GroupNormalization(2),
        L.LayerNormalization(axis=(1, 2), center=False),
        L.RMSNormalization(),
        L.EinsumDense("abc,cd->abd", (6, 4), bias_axes="d", activation="log_softmax"),
        L.GRU(4, reset_after=False, recurrent_activation="hard_sigmoid", return_sequences=True),
        L.Permute((2, 1)),
        L.UpSampling1D(),
        L.Cropping1D((1, 2)),
    )
    grouped = L.GroupQueryAttention(2, 4, 2)(x, L.Dense(4)(y))
    luong = L.Attention(use_scale=True, score_mode="concat")([x, grouped], use_causal_mask=True)
    frames = L.TimeDistributed(L.Conv2D(2, 2))(video)
    volume = chained(frames, L.Conv3DTranspose(2, 2), L.Conv3D(4, 2), L.GlobalMaxPooling3D())
    last = L.Bidirectional(L.LSTM(2))(L.RepeatVector(2)(twice(twice(volume))))
    picture = L.UpSampling2D(interpolation="bilinear")(L.Reshape((3, 4, 2))(x))
    ends = [luong, last, keras.ops.mean(keras.ops.exp(picture[:, 1:]), axis=2)]
    return keras.Model([x, video], ends), [normal(6, 4), normal(2, 3, 3, 2)]


def preprocessed():
    """As in transfer learning: ResNet's and VGG's preprocessing turns RGB into BGR."""
    x = L.Input((6, 4, 3))
    y = chained(
        keras.applications.resnet50.preprocess_input(L.Pipeline([L.Rescaling(50)])(x)),
        L.Rescaling(0.01),
        L.Conv2D(4, 1),
        L.SpatialDropout2D(0.5),
        L.AdaptiveMaxPooling2D((3, 2)),
    )
    y = L.Concatenate()([y[..., ::-1], y[:, :, :, 1:3]])
    flat = L.Flatten()(L.AdaptiveAveragePooling2D(1)(y * L.GlobalMaxPooling2D(keepdims=True)(y)))
    return keras.Model(x, L.Dense(2)(keras.ops.cast(flat, "float32"))), [normal(6, 4, 3)]


def video():
    x = L.Input((3, 4, 3, 2))
    y = chained(
        x,
        L.Conv3D(2, (1, 2, 1)),
        L.BatchNormalization(),
        L.TimeDistributed(L.Conv2D(2, 2)),
        L.TimeDistributed(L.Flatten()),
        L.LSTM(3, return_sequences=True),
    )
    return keras.Model(x, L.Dense(2)(y[:, -1, :] + y[:, 1])), [normal(3, 4, 3, 2)]


def rarer():
    x, image = L.Input((7, 3)), L.Input((5, 7, 3))
    y = chained(x, L.Dense(4), L.AdaptiveAveragePooling1D(3))
    augmentations = [L.RandomInvert(), L.RandomPerspective(), L.RandomPosterization(2)]
    augmentations += [L.RandomElasticTransform(), L.RandomColorDegeneration(0.5), L.RandAugment()]
    z = chained(image, *augmentations, L.AugMix(), L.CutMix(), L.MixUp())
    ends = [
        keras.ops.stack([keras.ops.clip(y, -0.1, 0.2), y], axis=1),
        L.AdaptiveMaxPooling2D((2, 3), data_format="channels_first")(z),
        z[..., -1],
    ]
    return keras.Model([x, image], ends), [normal(7, 3), normal(5, 7, 3)]


def _application(name):
    model = getattr(keras.applications, name)(weights=None, input_shape=(32, 32, 3), classes=5)
    return keras.Model(model.input, [model.output, model.layers[-2].output]), [normal(32, 32, 3)]


MAKERS = {x.__name__: x for x in (sequential, images, masked, others, preprocessed, video, rarer)}
APPLICATIONS = ["MobileNetV2", "ResNet50", "EfficientNetB0"]


@cache
def made(name):
    """A model with no weight left at 0 or 1, its inputs, and Keras's outputs."""
    rng = np.random.default_rng(1)

    def draw(_, shape, dtype=None):
        """Keras's own initializers compile a program for each shape."""
        return rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype("float32")

    with (
        warnings.catch_warnings(action="ignore"),
        patch.object(keras.initializers.VarianceScaling, "__call__", draw),
        patch.object(keras.initializers.Orthogonal, "__call__", draw),
    ):
        model, inputs = MAKERS[name]() if name in MAKERS else _application(name)
        for weight in model.weights:
            if weight.path.endswith(("gamma", "variance", "scale")):
                weight.assign(rng.uniform(0.6, 1.1, weight.shape))
            elif name in MAKERS or weight.path.endswith(("beta", "moving_mean")):
                weight.assign(rng.uniform(-0.6, 0.6, weight.shape))
        outputs = model.predict_on_batch(inputs if len(inputs) > 1 else inputs[0])
    return model, inputs, outputs if isinstance(outputs, list) else [outputs]


def imported(model, path, **options):
    with warnings.catch_warnings(action="ignore"):
        model.save(path)
        return restore(adapter.read(path, **options))


def assert_all_close(outputs, expected):
    outputs = outputs if isinstance(outputs, list) else [outputs]
    for ours, theirs in zip(outputs, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)
