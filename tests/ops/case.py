"""How an op's reference case is written. The cases are in `cases/`, a file for each namespace."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from samediff import ops


@dataclass
class Case:
    """One call of an op, with what it must give. It needs `numpy`, `torch` or `check`."""

    op: str
    inputs: list
    """NumPy arrays, with floats in float64; numbers; None."""
    attributes: dict = field(default_factory=dict)
    _: KW_ONLY
    numpy: Callable | None = None
    """The same on the inputs in NumPy or SciPy. Its finite differences give the gradient."""
    torch: Callable | None = None
    """The same in PyTorch, whose autograd gives the gradient."""
    check: Callable | None = None
    """Assertions on the results, where no values can be expected, as for random draws."""
    dl4j: tuple = ()
    """A call that must give the same in real DL4J: `("math.clipByNorm", x, 2.0, [1])`."""
    wrt: tuple[int, ...] | None = None
    """The inputs whose gradient is compared. By default, all that are floats."""
    rtol: float = 1e-9
    call: Callable | None = None
    """How users reach the op, if not as a function of `samediff.ops`."""

    def __call__(self, *inputs):
        """Run the op, and return its results as a list."""
        if self.call:
            return as_list(self.call(*inputs))
        namespace, function = self.op.split(".")
        return as_list(getattr(getattr(ops, namespace), function)(*inputs, **self.attributes))

    @property
    def differentiated(self):
        floats = [i for i, x in enumerate(self.inputs) if is_float_array(x)]
        return floats if self.wrt is None else list(self.wrt)


def is_float_array(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def as_list(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def normal(*shape, seed=0):
    """The same random numbers for the same arguments, whichever cases come before."""
    return np.asarray(np.random.default_rng([seed, *shape]).normal(size=shape))


def uniform(low, high, *shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).uniform(low, high, shape))
