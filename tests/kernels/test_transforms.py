"""Every JAX transformation of the kernels must give what it gives on JAX's own operations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from samediff.kernels import avg_pool2d, conv2d, max_pool2d

PADDING = (1, 0), (1, 1)


def ours(x, w):
    y = jnp.tanh(conv2d(x, w, stride=(1, 2), padding=PADDING, dilation=(2, 1)))
    y = max_pool2d(y, kernel=(2, 2), stride=(2, 2), padding=((0, 0), (0, 0)))
    y = avg_pool2d(y, kernel=(2, 1), stride=(1, 1), padding=((0, 0), (0, 0)), count_padding=True)
    return jnp.sin(y).sum()


def plain(x, w):
    layout = "NHWC", "HWIO", "NHWC"
    y = jnp.tanh(lax.conv_general_dilated(x, w, (1, 2), PADDING, None, (2, 1), layout))
    y = y.reshape(-1, 4, 2, 2, 2, 16).max((2, 4))
    return jnp.sin((y[:, 1:] + y[:, :-1]) / 2).sum()


def gradient(f):
    return jax.grad(f, (0, 1))


def gradient_of_gradient(f):
    return gradient(lambda x, w: sum((g**2).sum() for g in gradient(f)(x, w)))


def jvp(f):
    return lambda x, w: jax.jvp(f, (x, w), (jnp.cos(x), jnp.cos(w)))


TRANSFORMS = {
    "grad": gradient,
    "grad of grad": gradient_of_gradient,
    "jvp": jvp,
    "jvp of grad": lambda f: jvp(gradient(f)),
    "grad of jvp": lambda f: gradient(lambda x, w: jvp(f)(x, w)[1]),
    "remat": lambda f: gradient(jax.checkpoint(f)),
    "vmap over images": lambda f: lambda x, w: jax.vmap(gradient(f), (1, None))(x[None], w),
    "vmap over filters": lambda f: gradient(
        lambda x, w: jax.vmap(f, (None, 2))(x, jnp.stack([w, w / 2], 2)).sum()
    ),
}


def operands():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 9, 7, 8)), 0.1 * rng.normal(size=(2, 3, 8, 16))
    return x.astype("float32"), w.astype("float32")


def assert_same(got, wanted):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert_allclose(a, b, atol=1e-5 * np.abs(b).max(), rtol=1e-4, strict=True)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_compiled(name):
    transform = TRANSFORMS[name]
    wanted = jax.jit(transform(plain))(*operands())
    assert_same(jax.jit(transform(ours))(*operands()), wanted)
    with jax.enable_x64():
        assert_same(jax.jit(transform(ours))(*operands()), wanted)


@pytest.mark.parametrize("disable_jit", [False, True])
def test_eager(disable_jit):
    wanted = jax.jit(gradient(plain))(*operands())
    with jax.disable_jit(disable_jit):
        assert_same(gradient(ours)(*operands()), wanted)


def test_shard_map():
    mesh = jax.sharding.Mesh(jax.devices()[:1], "batch")
    sharded = jax.shard_map(
        lambda x, w: lax.psum(ours(x, w), "batch"),
        mesh=mesh,
        in_specs=(jax.P("batch"), jax.P()),
        out_specs=jax.P(),
    )
    for dtype in ("float32", "float64"):
        with jax.enable_x64():
            x, w = (a.astype(dtype) for a in operands())
            assert_same(jax.jit(gradient(sharded))(x, w), jax.jit(gradient(plain))(x, w))


def test_float32_on_the_cpu_runs_the_kernels(instruction_set):
    traced = jax.jit(gradient(ours)).trace(*operands())
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    handlers = "conv", "conv_dx", "conv_dw", "max_pool", "unpool", "sum_pool", "spread"
    assert [name for name in handlers if f"@samediff_{instruction_set}_{name}(" not in text] == []


@pytest.mark.parametrize(("platform", "dtype"), [("cuda", "float32"), ("cpu", "float16")])
def test_other_devices_and_dtypes_run_the_twins(platform, dtype):
    traced = jax.jit(gradient(ours)).trace(*(a.astype(dtype) for a in operands()))
    assert "custom_call" not in traced.lower(lowering_platforms=(platform,)).as_text()
