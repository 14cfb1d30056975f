"""A kernel as a JAX primitive with two lowerings."""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.extend.core import Jaxpr, Primitive, subjaxprs
from jax.interpreters import ad, batching, mlir

from samediff.kernels import runtime
from samediff.kernels.library import Library
from samediff.kernels.program import Call
from samediff.kernels.steps import Step

KERNELS: dict[str, "Kernel"] = {}
"""By the name of the primitive."""


class Kernel:
    """One function, written twice. The owner adds its derivative rules to `primitive`.

    `twin(*operands, **settings)` is plain JAX. It defines the result, and serves other devices and
    dtypes. `native(library, *operands, **settings)` calls our C++, for float32 on the CPU, wherever
    `suits(*operands, **settings)` holds for their shapes. Settings must be hashable.

    A kernel that `finishes` takes a `Finish` as the setting `finish` of `native`.

    The first `per_example` operands share their first axis, the batch, with the results. `vmap`
    over only these makes a larger batch; any other `vmap` runs the twin.
    """

    def __init__(
        self,
        name: str,
        *,
        twin: Callable[..., Any],
        native: Callable[..., Any] | None = None,
        suits: Callable[..., bool] = lambda *operands, **settings: True,
        per_example: int = 0,
        multiple_results: bool = False,
        finishes: bool = False,
    ) -> None:
        twin = _at_full_precision(twin)
        self.twin, self.native, self.suits = twin, native, suits
        self.per_example, self.finishes = per_example, finishes
        self.is_bilinear = self.sums_examples = False
        """`are_bilinear` sets these."""
        self._compiled = jax.jit(self._bind, static_argnums=0)

        self.primitive = Primitive(f"samediff_{name}")
        KERNELS[self.primitive.name] = self
        self.primitive.multiple_results = multiple_results
        self.primitive.def_impl(self._run)
        self.primitive.def_abstract_eval(self._result_types)
        batching.primitive_batchers[self.primitive] = self._batch
        mlir.register_lowering(self.primitive, mlir.lower_fun(twin, multiple_results))
        mlir.register_lowering(self.primitive, self._lower_for_cpu, platform="cpu")

    def __call__(self, *operands: Array, **settings: Any) -> Any:
        return self.primitive.bind(*_vary_alike(operands), **settings)

    def runs_natively(self, *operands: Any, **settings: Any) -> bool:
        """Whether the C++ takes arrays of these shapes and types."""
        is_float32 = operands[0].dtype == np.float32
        return self.native is not None and is_float32 and self.suits(*operands, **settings)

    def differentiate_twin(self) -> None:
        """Give the kernel the derivatives of its twin."""

        def jvp(primals: Sequence[Array], tangents: Sequence[Any], **settings: Any) -> Any:
            moving = {n: x for n, x in enumerate(tangents) if type(x) is not ad.Zero}

            def twin(moved: dict[int, Array]) -> Any:
                return self.twin(*(dict(enumerate(primals)) | moved).values(), **settings)

            return jax.jvp(twin, ({n: primals[n] for n in moving},), (moving,))

        ad.primitive_jvps[self.primitive] = jvp

    def _bind(self, settings: tuple[tuple[str, Any], ...], *operands: Array) -> Any:
        return self.primitive.bind(*operands, **dict(settings))

    def _run(self, *operands: Array, **settings: Any) -> Any:
        with jax.disable_jit(False):
            return self._compiled(tuple(settings.items()), *operands)

    def _result_types(self, *operands: Any, **settings: Any) -> Any:
        types = jax.make_jaxpr(partial(self.twin, **settings))(*operands).out_avals
        return types if self.primitive.multiple_results else types[0]

    def _batch(self, operands: Sequence[Array], axes: Sequence[int | None], **settings: Any) -> Any:
        count = self.per_example
        if any(axis is not None for axis in axes[count:]):
            result = jax.vmap(partial(self.twin, **settings), tuple(axes))(*operands)
        else:
            stacks = jax.vmap(lambda *same: same, tuple(axes[:count]))(*operands[:count])
            merged = (lax.collapse(stack, 0, 2) for stack in stacks)
            result = jax.tree.map(
                lambda y: y.reshape(stacks[0].shape[:2] + y.shape[1:]),
                self(*merged, *operands[count:], **settings),
            )
        return result, [0] * len(result) if self.primitive.multiple_results else 0

    def _lower_for_cpu(self, ctx: Any, *operands: Any, **settings: Any) -> Any:
        """What `jax.export` makes must run without our library."""
        exports = ctx.module_context.lowering_parameters.for_export
        function = self.twin if exports else self._on_cpu
        return mlir.lower_fun(function, self.primitive.multiple_results)(ctx, *operands, **settings)

    def _on_cpu(self, *operands: Array, **settings: Any) -> Any:
        if self.native and self.runs_natively(*operands, **settings):
            library = runtime.active_library()
            if library is not None:
                return self.native(library, *operands, **settings)
        return self.twin(*operands, **settings)


def native_kernel(step: Step) -> Kernel | None:
    """The kernel of this step, if its C++ takes such operands."""
    kernel, types = KERNELS.get(step.name), (x.aval for x in step.inputs)
    return kernel if kernel and kernel.runs_natively(*types, **step.params) else None


def natively(library: Library, step: Step) -> Call | None:
    """The rule that calls a kernel's C++ at once, as its lowering would later."""
    if not ((kernel := native_kernel(step)) and (native := kernel.native)):
        return None
    return Call(
        step.inputs,
        lambda arrays: native(library, *(arrays[x] for x in step.inputs), **step.params),
    )


def suits_loop(jaxpr: Jaxpr) -> bool:
    """Whether no convolution is left to XLA, which runs one far slower inside a loop."""
    for equation in jaxpr.eqns:
        name, types = equation.primitive.name, (x.aval for x in equation.invars)
        if name == "conv_general_dilated":
            return False
        kernel = KERNELS.get(name)
        if kernel and kernel.is_bilinear and not kernel.runs_natively(*types, **equation.params):
            return False
    return all(map(suits_loop, subjaxprs(jaxpr)))


def has_native(*arrays: Array) -> bool:
    """Whether the C++ is in use, and these are in float32, not empty, and of known sizes."""
    return _are_plain(arrays) and runtime.are_native()


def has_cudnn(*arrays: Array) -> bool:
    """Like `has_native`, for a GPU."""
    return _are_plain(arrays) and runtime.cudnn_in_use()


def _are_plain(arrays: Sequence[Array]) -> bool:
    sizes = [size for x in arrays for size in x.shape]
    if any(map(jax.export.is_symbolic_dim, sizes)) or 0 in sizes:
        return False
    return all(x.dtype == np.float32 for x in arrays)


def _at_full_precision(twin: Callable[..., Any]) -> Callable[..., Any]:
    """A twin is traced as late as lowering, when its caller's precision no longer holds.

    A GPU would then round the factors of float32 products to TF32.
    """

    def precise(*operands: Any, **settings: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return twin(*operands, **settings)

    return precise


def transpose_into_each_other(first: Kernel, second: Kernel) -> None:
    """Differentiate two kernels that are linear in their first operand; any others are indices."""

    def define(kernel: Kernel, transpose: Kernel) -> None:
        def jvp(primals: Sequence[Array], tangents: Sequence[Array], **settings: Any) -> Any:
            return kernel(*primals, **settings), kernel(tangents[0], *primals[1:], **settings)

        def pull_back(cotangent: Any, _: Any, *indices: Array, **settings: Any) -> Any:
            gradient = transpose(ad.instantiate_zeros(cotangent), *indices, **settings)
            return gradient, *(None for _ in indices)

        ad.primitive_jvps[kernel.primitive] = jvp
        ad.primitive_transposes[kernel.primitive] = pull_back

    define(first, second)
    define(second, first)


def are_bilinear(forward: Kernel, input_gradient: Kernel, filter_gradient: Kernel) -> None:
    """Differentiate `y(x, w)`, `dx(dy, w)` and `dw(x, dy)`, which are each other's transposes."""
    forward.is_bilinear = input_gradient.is_bilinear = filter_gradient.is_bilinear = True
    filter_gradient.sums_examples = True
    ad.defbilinear(
        forward.primitive,
        lambda dy, _, w, **settings: input_gradient(dy, w, **settings),
        lambda dy, x, _, **settings: filter_gradient(x, dy, **settings),
    )
    ad.defbilinear(
        input_gradient.primitive,
        lambda x, _, w, **settings: forward(x, w, **settings),
        lambda x, dy, _, **settings: filter_gradient(x, dy, **settings),
    )
    ad.defbilinear(
        filter_gradient.primitive,
        lambda w, _, dy, **settings: input_gradient(dy, w, **settings),
        lambda w, x, _, **settings: forward(x, w, **settings),
    )


def _vary_alike(operands: Sequence[Array]) -> list[Array]:
    """Under `shard_map`, mark where a replicated operand meets a sharded one, as `lax` does.

    The mark's transpose is what sums the replicated operand's gradient over the devices.
    """
    varying = [jax.typeof(operand).manual_axis_type.varying for operand in operands]
    every = frozenset().union(*varying)
    return [
        lax.pcast(operand, tuple(every - own), to="varying") if own != every else operand
        for operand, own in zip(operands, varying, strict=True)
    ]
