"""Ops that cuDNN computes as a whole, and the rule that hands them over.

What cuDNN takes, and whether it gets it right, depends on its version and on the GPU. So an op
goes there only after a trial on random arrays of the same shapes has agreed with its definition.
"""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from samediff.kernels.backward import tangents
from samediff.kernels.primitive import KERNELS, Kernel
from samediff.kernels.program import Call
from samediff.kernels.steps import Step

_Function = Callable[..., list[Array]]
_Shapes = tuple[tuple[int, ...], ...]

OPS: dict[str, "Fused"] = {}
"""By the names of both their primitives."""


class Fused:
    """A function of float32 arrays, written twice. The last is a mask, which may be `absent`.

    `by_cudnn` serves either steps in `bfloat16` or those at full precision, and only masks for
    which `takes` holds. If its backward pass `overwrites` what the forward pass has kept, each
    gets a forward pass of its own.
    """

    def __init__(
        self,
        name: str,
        *,
        definition: _Function,
        by_cudnn: _Function,
        results: int,
        bfloat16: bool,
        takes: Callable[[Array], Array] | None = None,
        overwrites: bool = False,
    ) -> None:
        self.name, self.bfloat16 = name, bfloat16
        self._by_cudnn, self._results = by_cudnn, results
        self._takes, self._overwrites = takes, overwrites
        self._verdicts: dict[tuple[Kernel, _Shapes], bool] = {}
        twin = partial(self._pulled_back, definition)
        self.forward = Kernel(f"cudnn_{name}", twin=definition, multiple_results=True)
        self.backward = Kernel(f"cudnn_{name}_backward", twin=twin, multiple_results=True)
        for kernel in self.forward, self.backward:
            kernel.differentiate_twin()
            OPS[kernel.primitive.name] = self
        self._differentiable = jax.custom_jvp(lambda *operands: self.forward(*operands))
        self._differentiable.defjvp(self._jvp, symbolic_zeros=True)

    def __call__(self, *operands: Array) -> list[Array]:
        return [*self._differentiable(*map(jnp.asarray, operands))]

    def call(self, step: Step) -> Call | None:
        """The step of either kernel by cuDNN, if that passes its trial."""
        case = kernel, _ = KERNELS[step.name], tuple(x.shape for x in step.inputs)
        if case not in self._verdicts:
            self._verdicts[case] = self._passes(*case)
        if not self._verdicts[case]:
            return None
        return Call(
            step.inputs, lambda arrays: self._fast(kernel, *(arrays[x] for x in step.inputs))
        )

    def _jvp(self, primals: Sequence[Array], given: Sequence[Any]) -> Any:
        moves = [
            jnp.zeros_like(x) if isinstance(move, SymbolicZero) else move
            for x, move in zip(primals, given, strict=True)
        ]
        if not isinstance(given[-1], SymbolicZero):  # The backward pass leaves the mask out.
            return jax.jvp(self.forward.twin, [*primals], moves)
        results = self.forward(*primals)
        return results, tangents(self.backward, moves[:-1], primals, results)

    def _pulled_back(self, function: _Function, *arrays: Array) -> list[Array]:
        errors, (*operands, mask) = arrays[: self._results], arrays[self._results :]
        return [*jax.vjp(lambda *moving: function(*moving, mask), *operands)[1]([*errors])]

    def _fast(self, kernel: Kernel, *arrays: Array) -> Any:
        def by_cudnn(*arrays: Array) -> list[Array]:
            if kernel is self.forward:
                return self._by_cudnn(*arrays)
            apart = lax.optimization_barrier(arrays) if self._overwrites else arrays
            return self._pulled_back(self._by_cudnn, *apart)

        if self._takes is None or not arrays[-1].size:
            return by_cudnn(*arrays)
        return lax.cond(self._takes(arrays[-1]), by_cudnn, kernel.twin, *arrays)

    def _passes(self, kernel: Kernel, shapes: _Shapes) -> bool:
        rng = np.random.default_rng(0)
        arrays = [*(_sample(rng, shape) for shape in shapes[:-1]), _mask(rng, shapes[-1])]
        tolerance = 0.05 if self.bfloat16 else 1e-4
        try:
            got, wanted = (_now(f, arrays) for f in (partial(self._fast, kernel), kernel.twin))
            for a, b in zip(got, wanted, strict=True):
                if not np.abs(a - b).max() <= tolerance * np.abs(b).max():
                    raise ArithmeticError("its results differ from XLA's")
        except NotImplementedError:  # JAX's word for shapes or a GPU that cuDNN does not serve
            return False
        except Exception as error:
            warnings.warn(
                f"cuDNN's trial of {self.name} failed for the shapes {shapes}: {error}. "
                "XLA computes it instead. SAMEDIFF_KERNELS=off skips the trials.",
                RuntimeWarning,
                stacklevel=1,
            )
            return False
        return True


def where_it_fits(bfloat16: bool, step: Step) -> Call | None:
    """The rule for a step on one GPU."""
    op = OPS.get(step.name)
    return op.call(step) if op and op.bfloat16 == bfloat16 else None


def _sample(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """So small that products of them neither saturate a gate nor a softmax."""
    scale = shape[0] ** -0.5 if len(shape) == 2 else shape[-1] ** -0.25
    return rng.standard_normal(shape, np.float32) * np.float32(scale)


def _mask(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Each row ends somewhere in its second half."""
    ends = rng.integers(shape[-1] // 2, shape[-1] + 1, (*shape[:-1], 1))
    return (np.arange(shape[-1]) <= ends).astype(np.float32)


def _now(function: Callable[..., Any], arrays: Sequence[Any]) -> list[Any]:
    """The results, even while another function is being traced.

    All come and go transposed, so that XLA is tempted to choose other layouts, as in a real step.
    """
    turned = [x.T for x in arrays]
    run = jax.jit(lambda *given: [y.T for y in function(*(x.T for x in given))])
    return [np.asarray(y).T for y in run.lower(*turned).compile()(*turned)]
