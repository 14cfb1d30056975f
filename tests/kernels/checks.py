import jax
import numpy as np
from numpy.testing import assert_allclose


def draws(*shapes, scale=1.0):
    rng = np.random.default_rng(0)
    return [(scale * rng.normal(size=shape)).astype("float32") for shape in shapes]


def assert_same(got, wanted, tolerance=1e-5):
    """Each array may differ by `tolerance` of its largest value."""
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert np.shape(a) == np.shape(b)
        assert_allclose(a, b, atol=tolerance * np.abs(b).max(initial=0), rtol=1e-4)


def with_gradients(function):
    """The results, and the gradient of a sum in which each of them has its own weight."""

    def both(*arguments):
        results, pull_back = jax.vjp(function, *arguments)
        return results, pull_back(jax.tree.map(weights_like, results))

    return both


def weights_like(y):
    return np.cos(np.arange(np.prod(y.shape), dtype="float32")).reshape(y.shape)


def by_torch(torch, function, *arguments):
    """What `with_gradients` must give, in float64."""
    tensors = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in arguments]
    results = function(*tensors)
    weighted = (y * torch.tensor(weights_like(y)) for y in jax.tree.leaves(results))
    sum(y.sum() for y in weighted).backward()
    return jax.tree.map(lambda y: y.detach().numpy(), (results, [x.grad for x in tensors]))
