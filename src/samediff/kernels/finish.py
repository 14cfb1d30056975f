"""What a kernel does to its result while that is still in the cache."""

import math
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from samediff.kernels.library import Library, absent


class Finish(NamedTuple):
    """`clip(y * scale + shift + addend, low, high)`, by channel but for the addend."""

    scale: Array | None = None
    shift: Array | None = None
    addend: Array | None = None
    low: float = -math.inf
    high: float = math.inf

    def call(self, library: Library, name: str, y: Any, a: Array, b: Array, layout: Any) -> Any:
        """Call a handler of SAMEDIFF_FINISHING_HANDLER."""
        arrays = (absent() if x is None else x for x in (self.scale, self.shift, self.addend))
        limits: dict[str, Any] = {"low": np.float32(self.low), "high": np.float32(self.high)}
        return library.call(name, y, a, b, *arrays, layout=np.asarray(layout, np.int64), **limits)


AS_IT_IS = Finish()
