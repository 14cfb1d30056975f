import numpy as np
from scipy import stats

from samediff.ops.nn import noise_like
from tests.ops.case import Case


def drawn(shape, law, **attributes):
    def check(y):
        assert y.shape == shape
        assert np.unique(y).size > 0.99 * y.size  # No step or example repeats another's draws.
        assert stats.kstest(y.ravel(), law).pvalue > 1e-3

    return Case(
        "noise.like",
        [np.zeros(shape), 7],
        check=check,
        call=lambda *inputs: noise_like(*inputs, **attributes),
    )


CASES = [drawn((10, 12, 14), "uniform"), drawn((30, 40), "norm", normal=True)]
