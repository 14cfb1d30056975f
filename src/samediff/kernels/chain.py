"""Finding the element-wise steps that a `Finish` can stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from samediff.kernels.finish import Finish
from samediff.kernels.library import floats
from samediff.kernels.packing import Packs
from samediff.kernels.steps import Step, Value


@dataclass
class Chain:
    """How a value follows from `source`: channel by channel, an addend, limits, a gate."""

    source: Value
    by_channel: list[tuple[str, Value]] = field(default_factory=list)
    """Each is "add", "sub" or "mul", with a number or a value for each channel."""
    addend: Value | None = None
    gate: Value | None = None
    low: float = -math.inf
    high: float = math.inf

    @property
    def reads(self) -> list[Value]:
        return [*(row for _, row in self.by_channel), *filter(None, (self.addend, self.gate))]

    def finish(self, arrays: Mapping[Value, Any]) -> Finish:
        """What the kernel is to do."""
        rows = (arrays[row] for _, row in self.by_channel)
        scale, shift = _folded(self._names, self.source.shape[-1], *rows)
        addend, gate = (arrays[x] if x else None for x in (self.addend, self.gate))
        return Finish(scale, shift, addend, gate, self.low, self.high)

    def with_packs(self, packs: Packs) -> "Chain":
        """The same, with a batch norm folded beforehand."""
        names, channels = self._names, self.source.shape[-1]
        if not {"sub", "mul"} <= {*names}:
            return self
        rows = [row for _, row in self.by_channel]
        scale, shift = (
            packs.derived(_Folded(names, channels, part), rows, floats(channels)) for part in (0, 1)
        )
        if not (scale and shift):
            return self
        return replace(self, by_channel=[("mul", scale), ("add", shift)])

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.by_channel)


@dataclass(frozen=True)
class _Folded:
    names: tuple[str, ...]
    channels: int
    part: int

    def __call__(self, *rows: Any) -> Any:
        return _folded(self.names, self.channels, *rows)[self.part]


def _folded(names: tuple[str, ...], channels: int, *rows: Any) -> tuple[Any, Any]:
    """The steps as a scale and a shift. So a batch norm joins the convolution before it."""
    scale = shift = None
    for name, given in zip(names, rows, strict=True):
        row = jnp.broadcast_to(jnp.ravel(given), (channels,)).astype("float32")
        if name == "mul":
            scale = row if scale is None else scale * row
            shift = None if shift is None else shift * row
        else:
            row = row if name == "add" else -row
            shift = row if shift is None else shift + row
    return scale, shift


def chains(value: Value, *, back_to: Value | None = None) -> list[Chain]:
    """The longest ways back from `value`.

    They stop at `back_to`, or without that, at a value that is also needed elsewhere.
    """

    def step_of(x: Value, *names: str) -> Step | None:
        goes_on = x is not back_to if back_to else x is value or x.uses == 1
        return x.made_by(*names) if goes_on else None

    limits, (x, gate) = {}, gated(value) or (value, None)
    for name, side in ("min", "high"), ("max", "low"):
        if step := step_of(x, name):
            limit, other = sorted(step.inputs, key=lambda y: number(y) is None)
            if (found := number(limit)) is not None and not math.isnan(found):
                limits[side], x = found, other

    starts: list[tuple[Value, Value | None]] = [(x, None)]
    if (step := step_of(x, "add", "add_any")) and step.inputs[0].shape == step.inputs[1].shape:
        starts += [(step.inputs[0], step.inputs[1]), (step.inputs[1], step.inputs[0])]

    found_chains = []
    for x, addend in starts:
        by_channel: list[tuple[str, Value]] = []
        while step := step_of(x, "add", "sub", "mul"):
            main, row = step.inputs
            if step.name != "sub" and main.shape != x.shape:
                main, row = row, main
            if main.shape != x.shape or any(size != 1 for size in row.shape[:-1]):
                break
            by_channel.insert(0, (step.name, origin(row)))
            x = main
        found_chains.append(Chain(x, by_channel, addend, gate, **limits))
    return found_chains


def gated(value: Value) -> tuple[Value, Value] | None:
    """If `value` is `where(gate > 0, x, 0)`, as the gradient of a rectifier is: x and the gate."""
    if not (select := value.made_by("select_n")) or len(select.inputs) != 3:
        return None
    is_positive, zeros, x = select.inputs
    compare = is_positive.made_by("gt")
    if not compare or number(compare.inputs[1]) != 0 or number(zeros, spread=True) != 0:
        return None
    gate = compare.inputs[0]
    return (x, gate) if (gate.shape, gate.aval.dtype) == (x.shape, np.float32) else None


def origin(value: Value) -> Value:
    """What `value` is but for axes of size 1."""
    while step := value.made_by("broadcast_in_dim", "reshape", "squeeze"):
        if step.inputs[0].aval.size != value.aval.size or (
            step.params.get("dimensions") and step.name == "reshape"
        ):
            break
        value = step.inputs[0]
    return value


def number(value: Value, *, spread: bool = False) -> float | None:
    """The constant scalar that `value` is, or that it is filled with if `spread`."""
    while step := value.made_by("convert_element_type", *(["broadcast_in_dim"] if spread else [])):
        if step.params.get("new_dtype", np.float32) != np.float32:
            return None
        value = step.inputs[0]
    is_known = isinstance(value.constant, int | float | np.generic | np.ndarray)
    return float(value.constant) if is_known and value.shape == () else None
