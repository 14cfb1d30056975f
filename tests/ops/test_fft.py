"""Gradients of real functions that pass through complex numbers, and bad input."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, ShapeError
from samediff.ops import fft
from tests.ops.case import normal
from tests.ops.peer import torch


def chain(transforms, parts, x, y):
    z = transforms.ifftn(transforms.fft(parts.complex(x, y), n=6) ** 2)
    spectrum = transforms.rfft(parts.imag(z)) * parts.conj(transforms.ifft(z, n=4))
    back = transforms.irfftn(transforms.rfftn(transforms.irfft(spectrum, n=7)) ** 2)
    return (back**2).sum() + (parts.angle(z) * parts.real(transforms.fftn(z))).sum()


@pytest.mark.skipif(torch is None, reason="needs PyTorch")
def test_gradients_are_pytorchs():
    x, y = normal(2, 3, 5)
    tensors = [torch.tensor(part, requires_grad=True) for part in (x, y)]
    chain(torch.fft, torch, *tensors).backward()
    with jax.enable_x64():
        gradients = jax.jit(jax.grad(lambda x, y: chain(fft, fft, x, y), (0, 1)))(x, y)
    assert_allclose(gradients, [tensor.grad.numpy() for tensor in tensors], rtol=1e-8)


def test_the_angle_of_zero_has_the_gradient_zero():
    assert jax.grad(lambda x: fft.angle(fft.complex(x, x)))(0.0) == 0


def test_mistakes():
    with pytest.raises(ConfigError, match="'ortho'"):
        fft.fft(np.ones(4), norm="orthonormal")
    with pytest.raises(ShapeError, match=r"fft.rfft cannot take complex128\[4\]"):
        fft.rfft(np.ones(4, complex))
    with pytest.raises(ShapeError, match="must be real"):
        fft.complex(np.ones(4, complex), 1.0)
