"""The rule for mixed precision: products in bfloat16, and all else as it is."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff.kernels import attention, cudnn
from samediff.kernels.primitive import KERNELS, Kernel
from samediff.kernels.program import Call, Program
from samediff.kernels.steps import Step, Value

_PRODUCTS = "dot_general", "conv_general_dilated"
_SUMS_IN_FLOAT32 = {"precision": None, "preferred_element_type": np.dtype(np.float32)}


def in_bfloat16(step: Step) -> Call | None:
    """Round both factors of a float32 matrix product or convolution."""
    kernel = KERNELS.get(step.name)
    if kernel and (kernel in (attention.forward, attention.backward) or step.name in cudnn.OPS):
        return _within_twin(kernel, step)
    is_product = kernel.is_bilinear if kernel else step.name in _PRODUCTS
    if not is_product or any(x.aval.dtype != np.float32 for x in (*step.inputs, *step.outputs)):
        return None

    def narrow(*factors: Array) -> Any:
        factors = tuple(x.astype(jnp.bfloat16) for x in factors)
        if kernel:
            return kernel.twin(*factors, **step.params).astype(np.float32)
        return step.equation.primitive.bind(*factors, **{**step.params, **_SUMS_IN_FLOAT32})

    def rounded(*factors: Array) -> Any:
        """The same sums. On the CPU, XLA fails to run `narrow` for some orders of axes."""
        factors = tuple(
            jax.lax.reduce_precision(x, exponent_bits=8, mantissa_bits=7) for x in factors
        )
        return step.equation.primitive.bind(*factors, **step.params)

    def call(arrays: Mapping[Value, Any]) -> Any:
        factors = [jnp.asarray(arrays[x]) for x in step.inputs]
        if step.name == "dot_general":
            return jax.lax.platform_dependent(*factors, cpu=rounded, default=narrow)
        return narrow(*factors)

    return Call(step.inputs, call)


def _within_twin(kernel: Kernel, step: Step) -> Call:
    traced = jax.make_jaxpr(partial(kernel.twin, **step.params))(*(x.aval for x in step.inputs))
    program = Program(traced, [in_bfloat16], inner=True)

    def call(arrays: Mapping[Value, Any]) -> Any:
        results = program(*(arrays[x] for x in step.inputs))
        return results if kernel.primitive.multiple_results else results[0]

    return Call(step.inputs, call)
