"""Operations on arrays, by DL4J's namespaces. Layers write their `forward` in these."""

from samediff.ops import base, bitwise, cnn, fft, image, linalg, loss, math, nn, random, rnn

__all__ = [
    "base",
    "bitwise",
    "cnn",
    "fft",
    "image",
    "linalg",
    "loss",
    "math",
    "nn",
    "random",
    "rnn",
]
