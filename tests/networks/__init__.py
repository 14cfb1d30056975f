"""Small networks that cover every layer and setting between them.

Each module has `NETWORKS`, which gives for each name a function of the dtype. It may list names in:

- `QUICK`: those that `make test` takes through the slow tests.
- `MASKED`, `MASKED_IN_FLOAT32`: those that DL4J also runs with masks, in float64 or in float32.
- `NATIVE_ONLY`: those that a DL4J zip cannot hold.
- `NOT_TRAINED_ALIKE`: those whose training draws numbers, or meets a faulty gradient of DL4J's.

`DATA` may give for a name the function that stands in for `parts.data_for`.
"""

from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pytest

from tests.networks import parts

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]


def _listed(key):
    return [name for module in _MODULES for name in getattr(module, key, ())]


def _joined(key):
    return {k: v for module in _MODULES for k, v in getattr(module, key, {}).items()}


NETWORKS, _DATA = _joined("NETWORKS"), _joined("DATA")
assert len(NETWORKS) == len(_listed("NETWORKS"))
QUICK, MASKED, MASKED_IN_FLOAT32 = map(_listed, ("QUICK", "MASKED", "MASKED_IN_FLOAT32"))
NATIVE_ONLY, NOT_TRAINED_ALIKE = map(_listed, ("NATIVE_ONLY", "NOT_TRAINED_ALIKE"))


def case(name, *others):
    """Parameters for a slow test. `make test` runs it on the networks in `QUICK` only."""
    return pytest.param(name, *others, marks=() if name in QUICK else pytest.mark.thorough)


def perturbed(name, dtype="float64"):
    """The network `name`, with no parameter left at a value that could hide a mistake."""
    net = NETWORKS[name](dtype)
    net.set_params(net.params() + np.random.default_rng(1).uniform(-0.2, 0.2, net.num_params))
    return net


def data_for(net, name=None, **options):
    """A batch for `net`, which is the network `name` if that is given."""
    return _DATA.get(name, parts.data_for)(net, **options)
