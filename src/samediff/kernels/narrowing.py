"""The rule for mixed precision: products in bfloat16, and all else as it is."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from samediff.kernels.primitive import KERNELS
from samediff.kernels.program import Call, Step, Value

_PRODUCTS = "dot_general", "conv_general_dilated"
_SUMS_IN_FLOAT32 = {"precision": None, "preferred_element_type": np.dtype(np.float32)}


def in_bfloat16(step: Step) -> Call | None:
    """Round both factors of a float32 matrix product or convolution."""
    kernel = KERNELS.get(step.name)
    is_product = kernel.is_bilinear if kernel else step.name in _PRODUCTS
    if not is_product or any(x.aval.dtype != np.float32 for x in (*step.inputs, *step.outputs)):
        return None

    def call(arrays: Mapping[Value, Any]) -> Any:
        factors = (jnp.asarray(arrays[x], jnp.bfloat16) for x in step.inputs)
        if kernel:
            return kernel.twin(*factors, **step.params).astype(np.float32)
        return step.equation.primitive.bind(*factors, **{**step.params, **_SUMS_IN_FLOAT32})

    return Call(step.inputs, call)
