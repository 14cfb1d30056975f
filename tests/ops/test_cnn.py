"""What the contract leaves out: bad input, corners of the geometry, and the float32 kernels."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, ShapeError
from samediff.ops import cnn
from samediff.ops.windows import Window
from tests.ops.case import is_float_array, normal
from tests.ops.cases.cnn import CONVOLUTIONS, POOLS
from tests.ops.peer import f, torch

X, W = np.ones((2, 4, 6, 5)), np.ones((3, 3, 4, 6))
UP = W.swapaxes(2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cnn.conv2d(X[0], W), r"4 axes \(batch, channels, height, width\)"),
        (lambda: cnn.conv2d(X, W[0]), "filters with 4 axes"),
        (lambda: cnn.conv2d(X, W, channels_last=True), "for 4 input channels, but the data has 5"),
        (lambda: cnn.conv2d(X, W, np.ones(1)), "one bias for each of 6"),
        (lambda: cnn.conv2d(X, W[:, :, :1], groups=4), "does not split into 4 groups"),
        (lambda: cnn.conv2d(X, W, dilation=(1, 3)), "spans 7 cells, but the width .* only 5"),
        (lambda: cnn.deconv2d(X, W), "for 6 input channels"),
        (lambda: cnn.deconv2d(X, UP, padding=4), "cuts 8 cells from a height of only 8"),
        (lambda: cnn.separable_conv2d(X, W, W), r"\(1, 1, 24, out\)"),
        (lambda: cnn.max_pool1d(X[0], kernel=6), "length of the sequence is only 5"),
        (lambda: cnn.dilation2d(X, np.ones((2, 2, 1))), r"\(height, width, 4\)"),
        (lambda: cnn.space_to_depth(X, block=2), "do not tile 6 x 5"),
        (lambda: cnn.depth_to_space(X, block=3), "multiple of the block's 9"),
        (lambda: cnn.batch_to_space(X, block=(2, 1), crop=3), "Crop less"),
        (lambda: cnn.col2im(cnn.im2col(X, kernel=2), size=6), r"hold \(5, 5\) windows"),
    ],
)
def test_wrong_shapes(call, message):
    with pytest.raises(ShapeError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cnn.conv2d(X, W, padding="causal"), "`padding` must be"),
        (lambda: cnn.conv2d(X, W, padding=((1, 1), (0, -1))), "`padding` must be"),
        (lambda: cnn.conv2d(X, W, stride=(1, 1, 1)), "`stride` must be"),
        (lambda: cnn.conv2d(X, W, groups=0), "`groups` must be"),
        (lambda: cnn.deconv2d(X, UP, output_padding=1), "less than the stride"),
        (lambda: cnn.deconv2d(X, UP, stride=2, padding="same", output_padding=1), "fixes the size"),
        (lambda: cnn.max_pool2d(X, kernel=2, padding="same", ceil_mode=True), "already rounds up"),
        (lambda: cnn.pnorm_pool2d(X, kernel=2, p=0), "`p` must be"),
        (lambda: cnn.upsampling2d(X, scale=1.5), "`scale` must be"),
        (lambda: cnn.space_to_batch(X, block=2, padding="same"), "`padding` must be"),
    ],
)
def test_wrong_settings(call, message):
    with pytest.raises(ConfigError, match=message):
        call()


@pytest.mark.skipif(torch is None, reason="needs PyTorch")
def test_ceil_mode_gives_pytorchs_sizes():
    for size, kernel, stride, padding in np.ndindex(9, 5, 5, 3):
        if min(size, kernel, stride) > 0 and 2 * padding <= kernel <= size + 2 * padding:
            y = f.max_pool1d(torch.ones(1, 1, size), kernel, stride, padding, ceil_mode=True)
            window = Window(kernel, stride, padding, axes=1, ceil_mode=True)
            assert window.positions(0, size) == y.shape[-1]


def test_a_norm_of_zeros_has_the_gradient_zero():
    x = np.float32([[[0, 0, 3, 0]]])
    for p in (1, 1.5, 2):
        gradient = jax.jit(jax.grad(lambda x, p=p: cnn.pnorm_pool1d(x, kernel=2, p=p).sum()))(x)
        assert_allclose(gradient, [[[0, 0, 1, 0]]], rtol=1e-6)


def test_bytes_are_pooled_and_convolved():
    x = np.uint8([[[200, 250, 7, 9]]])
    assert cnn.max_pool1d(x, kernel=2, dilation=2, stride=1).tolist() == [[[200, 250]]]
    assert cnn.avg_pool1d(x, kernel=2).tolist() == [[[225, 8]]]
    assert cnn.conv1d(x, np.ones((2, 1, 1), "float32"), stride=2).tolist() == [[[450, 16]]]


@pytest.mark.parametrize(
    "case",
    [case for case in CONVOLUTIONS + POOLS if case.op.startswith("cnn.deconv") or "3d" in case.op],
    ids=lambda case: case.op,
)
def test_float32_which_runs_in_the_kernels_agrees_with_float64(case):
    inputs = [x.astype("float32") if is_float_array(x) else x for x in case.inputs]
    assert_allclose(case(*inputs)[0], case(*case.inputs)[0], atol=1e-4)


def test_a_deconvolution_is_the_transpose_whatever_the_padding():
    x, w = np.float32(normal(2, 4, 9)), np.float32(normal(3, 4, 5))
    for padding in ("causal", "same_lower", (4, 1)):
        y = cnn.conv1d(x, w, padding=padding)
        back = cnn.deconv1d(y, w, padding=padding)
        assert (x * back).sum() == pytest.approx((y * y).sum(), rel=1e-5)


@pytest.mark.skipif(torch is None, reason="needs PyTorch")
@pytest.mark.parametrize("size", [(2, 4), (4, 4), (4, 4, 1)], ids=str)
def test_a_padded_pair_at_stride_two_beside_a_wide_filter(size):
    axes = len(size)
    x, w = normal(2, 2, *size), normal(*(2, 3, 1)[:axes], 2, 3)
    settings = {"stride": (2, 1, 1)[:axes], "padding": (1, 0, 0)[:axes]}
    ours, theirs = (getattr(library, f"conv{axes}d") for library in (cnn, f))
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda x, w: (ours(x, w, **settings) ** 2).sum()))(x, w)
    x = torch.tensor(x, requires_grad=True)
    (theirs(x, torch.tensor(w).permute(-1, -2, *range(axes)), **settings) ** 2).sum().backward()
    assert_allclose(np.asarray(gradient), x.grad, atol=1e-12)
