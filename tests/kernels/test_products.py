"""Products and sums, as `kernels.jit` finds them in plain JAX. NumPy is the reference."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from samediff import kernels
from tests.kernels.checks import assert_same, draws

PRODUCTS = {
    "ik,kj->ij": {"i": 23, "k": 150, "j": 83},
    "ki,kj->ij": {"i": 401, "k": 131, "j": 275},
    "ik,jk->ij": {"i": 9, "k": 139, "j": 37},
    "ki,jk->ji": {"i": 6, "k": 3, "j": 300},
    "k,kj->j": {"k": 300, "j": 70},
    "btf,hsf->bhts": {"b": 2, "t": 30, "f": 17, "h": 3, "s": 18},
    "bhqk,bkhs->bqhs": {"b": 2, "h": 3, "q": 20, "k": 21, "s": 10},
    "btf,bto->fo": {"b": 3, "t": 50, "f": 7, "o": 5},
}


def whole_numbers(spec, sizes):
    """Their sums are exact in any order."""
    rng, operands = np.random.default_rng(0), spec.split("->")[0].split(",")
    return [rng.integers(-4, 5, [sizes[x] for x in axes]).astype("float32") for axes in operands]


def test_products_in_any_order_of_axes(on_each_library):
    operands = [whole_numbers(*case) for case in PRODUCTS.items()]

    def products(operands, einsum=jnp.einsum):
        return [einsum(spec, *pair) for spec, pair in zip(PRODUCTS, operands, strict=True)]

    for results in on_each_library(products, operands, handlers=["product"]):
        for spec, got, wanted in zip(PRODUCTS, results, products(operands, np.einsum), strict=True):
            assert_array_equal(got, wanted, err_msg=spec, strict=True)


@pytest.mark.parametrize("odd", [1.0, np.inf, np.nan])
def test_rows_of_zeros_count_only_beside_what_is_not_finite(on_each_library, odd):
    x, w = whole_numbers("ik,kj->ij", {"i": 500, "k": 150, "j": 130})
    dy = x @ w
    x[::3] = dy[1::2] = dy[:200] = 0
    x[6, -1] = dy[3, -1] = 1  # These rows only start with zeros.
    w[7, 100] = x[5, 9] = odd

    def products(x, w, dy):
        return x @ w, dy @ w.T, x.T @ dy

    with np.errstate(invalid="ignore"):
        wanted = products(x, w, dy)
    for got in on_each_library(products, x, w, dy, handlers=["product"]):
        jax.tree.map(assert_array_equal, got, wanted)


@settings(max_examples=12)
@given(st.data())
def test_random_products_and_transposes(data):
    def case():
        sizes = {axis: data.draw(st.sampled_from([1, 2, 5, 17, 33])) for axis in "abcde"}
        roles = {axis: data.draw(st.sampled_from(["01", "02", "12", "012"])) for axis in sizes}
        left, right, result = (
            "".join(data.draw(st.permutations([x for x in sizes if n in roles[x]]))) for n in "012"
        )
        return f"{left},{right}->{result}", sizes

    cases = [case() for _ in range(6)]
    operands = [whole_numbers(*x) for x in cases]

    def products(operands):
        for (spec, _), (a, b) in zip(cases, operands, strict=True):
            left, right, result = spec.replace("->", ",").split(",")
            yield jnp.einsum(f"{left[::-1]},{right}->{result[::-1]}", a.T, b).T

    results = kernels.jit(lambda x: [*products(x)])(operands)
    for (spec, sizes), pair, got in zip(cases, operands, results, strict=True):
        assert_array_equal(got, np.einsum(spec, *pair), err_msg=f"{spec} {sizes}")


def finishes(xp, x, w, row, other, wide):
    def dot(n):
        return (x + n) @ w

    shared = dot(7)
    return [
        xp.maximum(dot(0) + row, 0),
        xp.minimum(xp.maximum((dot(1) - row) * row[None] + 2 + other, 0), 6),
        other + dot(2) * 0.5,
        row - dot(3),
        dot(4) * other,
        dot(5) + other[:, :1],
        xp.maximum(xp.minimum(dot(6), -1), 1),
        shared + row,
        shared * 2,
        xp.where(other > 0, dot(11) + row, 0),
        xp.where(row > 0, dot(12), 0),
        xp.where(other > 1, dot(13), 0),
        dot(8) + wide,
        xp.maximum(dot(9), np.nan),
        xp.maximum(dot(10), row),
    ]


def test_what_follows_a_product(on_each_library):
    operands = draws((20, 30), (30, 21), (21,), (20, 21), (2, 20, 21))
    operands[0][3, 4] = np.nan
    wanted = finishes(np, *operands)
    for got in on_each_library(lambda *x: finishes(jnp, *x), *operands, handlers=["product"]):
        for a, b in zip(got, wanted, strict=True):
            np.testing.assert_allclose(a, b, atol=2e-4, rtol=1e-5)


@pytest.mark.parametrize(
    ("spec", "sizes"),
    [
        ("ik,kj->ij", {"i": 1, "k": 90, "j": 70}),
        ("ik,kj->ij", {"i": 90, "k": 70, "j": 1}),
        ("ik,khj->ihj", {"i": 20, "k": 30, "h": 3, "j": 5}),
        ("hik,hkj->hij", {"i": 1, "k": 90, "h": 3, "j": 70}),
    ],
)
def test_a_bias_reaches_a_result_of_any_shape(on_each_library, spec, sizes):
    def layer(xp, x, w, bias):
        return xp.maximum(xp.einsum(spec, x, w) * bias + bias, 0)

    operands = *whole_numbers(spec, sizes), np.arange(2, sizes["j"] + 2, dtype="float32")
    for got in on_each_library(lambda *x: layer(jnp, *x), *operands, handlers=["product"]):
        assert_array_equal(got, layer(np, *operands))


def test_sums_over_leading_axes(on_each_library):
    def sums(x, y):
        return x.sum(0), x.sum((0, 1)), (x * y).sum((0, 1)), (x * y[0]).sum(0), x.sum(1)

    operands = draws((90, 7, 119), (90, 7, 119))
    wanted = sums(*(x.astype("float64") for x in operands))
    for got in on_each_library(sums, *operands, handlers=["column_sums"]):
        assert_same(got, wanted)


def test_products_inside_loops_and_branches(on_each_library):
    def function(x, w):
        x = jax.lax.scan(lambda x, _: (jnp.tanh(x @ w), None), x, length=2)[0]
        x = jax.lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, s[1] @ w), (0, x))[1]
        return jax.lax.cond(x[0, 0] < np.inf, lambda x: x @ w.T, jnp.negative, x)

    x, w = draws((20, 30), (30, 30), scale=0.2)
    for got in on_each_library(function, x, w, handlers=["product"]):
        assert_same(got, np.tanh(np.tanh(x @ w) @ w) @ w @ w @ w.T)


@pytest.mark.parametrize("wrap", [jax.checkpoint, lambda f: f])
def test_a_function_that_cannot_be_searched_runs_as_it_is(wrap):
    seen = []

    def function(x, w):
        if wrap is not jax.checkpoint:
            jax.debug.callback(seen.append, 1)
        return x @ w

    x, w = draws((20, 30), (30, 30))
    assert_same(kernels.jit(wrap(function))(x, w), x @ w)
    jax.effects_barrier()
    assert len(seen) == (wrap is not jax.checkpoint)
