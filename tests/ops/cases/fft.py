"""Gradients through complex numbers are in test_fft.py: the contract follows only real ones."""

import numpy as np

from tests.ops.case import Case, normal

X, Y = normal(2, 2, 3, 5)
Z = X + 1j * Y


def like_numpy(name, x, **settings):
    return Case(f"fft.{name}", [x], settings, numpy=lambda x: getattr(np.fft, name)(x, **settings))


CASES = [
    like_numpy("fft", X, n=4, axis=1),
    like_numpy("ifft", Z, norm="ortho"),
    like_numpy("rfft", X, norm="forward"),
    like_numpy("irfft", Z, n=7),
    like_numpy("fftn", normal(2, 3, 4, 5)),
    like_numpy("ifftn", Z, s=(4, 3), axes=(0, 2)),
    like_numpy("rfftn", X, axes=(2, 1)),
    like_numpy("irfftn", Z, s=(3, 9), axes=(1, 2)),
    Case("fft.complex", [X, Y[0]], numpy=lambda x, y: x + 1j * y),
    Case("fft.real", [Z], numpy=np.real),
    Case("fft.imag", [Z], numpy=np.imag),
    Case("fft.conj", [Z], numpy=np.conj),
    Case("fft.angle", [Z], numpy=np.angle),
]
