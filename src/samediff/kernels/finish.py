"""What a kernel does to its result while that is still in the cache."""

import math
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from samediff.kernels.library import Library, absent


class Finish(NamedTuple):
    """`clip(y * scale + shift + addend, low, high)`, or 0 where `gate` is not positive.

    `scale` and `shift` go by channel.
    """

    scale: Array | None = None
    shift: Array | None = None
    addend: Array | None = None
    gate: Array | None = None
    low: float = -math.inf
    high: float = math.inf

    def call(self, library: Library, name: str, y: Any, a: Array, b: Array, layout: Any) -> Any:
        """Call a handler that native/finish.h wraps."""
        if self.scale is not None and self.shift is None:
            nothing: Any = np.full(self.scale.shape, -0.0, np.float32)
            return self._replace(shift=nothing).call(library, name, y, a, b, layout)
        arrays = (absent() if x is None else x for x in self[:4])
        layout, limits = np.asarray(layout, np.int64), np.array(self[4:], np.float32)
        return library.call(name, y, a, b, *arrays, layout=layout, numbers=limits)


AS_IT_IS = Finish()
