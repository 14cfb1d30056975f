"""The rule that runs a product or a convolution together with the steps that finish it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from samediff.kernels import conv, product
from samediff.kernels.chain import Chain, chains
from samediff.kernels.library import Library, floats
from samediff.kernels.packing import Packs
from samediff.kernels.primitive import native_kernel
from samediff.kernels.program import Call
from samediff.kernels.steps import Step, Value

_ENDS = {"dot_general", conv.forward.primitive.name, "transpose"}
_ENDS |= {"add", "add_any", "sub", "mul", "min", "max", "select_n"}
_FEWEST_SCALED = 1 << 14


def finished(library: Library, packs: Packs | None, step: Step) -> Call | None:
    """Compute the step's result in the kernel that its chain starts with."""
    y = step.outputs[0]
    if step.name not in _ENDS or y.aval.dtype != np.float32 or not y.shape:
        return None
    found = chains(y)
    for chain in found:
        if chain.source is not y and chain.source.uses > 1:
            continue
        if start := _start(library, packs, chain.source):
            return _call(*start, chain.with_packs(packs) if packs else chain)
    return next(filter(None, (_scaled(library, chain) for chain in found)), None)


def _start(
    library: Library, packs: Packs | None, value: Value
) -> tuple[Callable[..., Any], Sequence[Value]] | None:
    """The kernel that gives `value` and takes a `finish`, and its operands."""
    if dot := product.find(value):
        dot = dot.with_packs(packs) if packs else dot
        return partial(dot.call, library), dot.operands
    if not (step := value.step):
        return None
    if step.name == "squeeze":  # As after a convolution in one dimension
        (whole,) = step.inputs
        keeps_channels = whole.uses == 1 and whole.shape[-1:] == value.shape[-1:]
        if keeps_channels and (found := _start(library, packs, whole)):
            return partial(_reshaped, found[0], value.shape), found[1]
    if not ((kernel := native_kernel(step)) and kernel.native and kernel.finishes):
        return None
    if packs and kernel is conv.forward and (start := conv.with_packs(library, packs, step)):
        return start
    return partial(kernel.native, library, **step.params), step.inputs


def _reshaped(
    kernel: Callable[..., Any], shape: tuple[int, ...], *operands: Any, finish: Any
) -> Any:
    return kernel(*operands, finish=finish).reshape(shape)


def _scaled(library: Library, chain: Chain) -> Call | None:
    """A batch norm on its own. Subtracting its mean first keeps the digits that folding loses."""
    x, steps = chain.source, chain.by_channel
    if [name for name, _ in steps[:2]] != ["sub", "mul"] or x.aval.size < _FEWEST_SCALED:
        return None
    if (mean := steps[0][1]).aval.size != x.shape[-1]:
        return None

    def scale(*operands: Any, finish: Any) -> Any:
        return finish.call(library, "scale", floats(*x.shape), *operands, [])

    return _call(scale, [x, mean], replace(chain, by_channel=steps[1:]))


def _call(kernel: Callable[..., Any], operands: Sequence[Value], chain: Chain) -> Call:
    return Call(
        [*operands, *chain.reads],
        lambda arrays: kernel(*(arrays[x] for x in operands), finish=chain.finish(arrays)),
    )
