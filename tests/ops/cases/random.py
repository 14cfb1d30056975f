import jax
import numpy as np
from scipy import stats

from tests.ops.case import Case

MANY = {"shape": (20_000,)}
RAW_KEY = np.array([3, 4], np.uint32)
UNLIKELY = 1e-3


def follows(*distributions, dtype="float32"):
    """Test each column of the draws against a distribution of SciPy's."""

    def check(y):
        assert y.dtype == dtype
        assert len(y) == 20_000
        for draws, expected in zip(y.reshape(len(y), -1).T, distributions, strict=True):
            low, high = expected.support()
            assert low <= draws.min() <= draws.max() <= high
            if hasattr(expected, "pmf"):
                counts = np.bincount(draws.astype(int), minlength=high + 1)
                test = stats.chisquare(counts, len(y) * expected.pmf(np.arange(high + 1)))
            else:
                test = stats.kstest(draws, expected.cdf)
            assert test.pvalue > UNLIKELY

    return check


def folded(key, number):
    return np.array(jax.random.key_data(jax.random.fold_in(jax.random.wrap_key_data(key), number)))


CASES = [
    Case("random.fold_in", [RAW_KEY, 5], numpy=folded),
    Case("random.uniform", [1, -1.0, 3.0], MANY, check=follows(stats.uniform(-1, 4))),
    Case(
        "random.normal",
        [RAW_KEY, np.array([1.0, -4.0]), np.array([2.0, 0.5])],
        {"shape": (20_000, 2)},
        check=follows(stats.norm(1, 2), stats.norm(-4, 0.5)),
    ),
    Case(
        "random.normal_truncated",
        [2, 1.0, 2.0],
        MANY | {"dtype": "float64"},
        check=follows(stats.truncnorm(-2, 2, 1, 2), dtype="float64"),
    ),
    Case("random.lognormal", [3, 1.0, 0.5], MANY, check=follows(stats.lognorm(0.5, scale=np.e))),
    Case("random.exponential", [4, np.full(20_000, 2.0)], check=follows(stats.expon(scale=2))),
    Case("random.bernoulli", [5, 0.3], MANY, check=follows(stats.bernoulli(0.3))),
    Case(
        "random.binomial",
        [6, 5, 0.3],
        MANY | {"dtype": "int32"},
        check=follows(stats.binom(5, 0.3), dtype="int32"),
    ),
]
