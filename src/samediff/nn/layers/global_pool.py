"""Pooling over whole axes."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any

from samediff import ops
from samediff.arrays import Array
from samediff.config import Accepts, Count, one_of
from samediff.errors import ConfigError, DataError, ShapeError
from samediff.nn.inputs import (
    ImageInput,
    InputType,
    SequenceInput,
    VectorInput,
    is_channels_last,
)
from samediff.nn.layers.base import Builtin, Context, Params, check_not_empty, layer
from samediff.ops.nn import POOLING
from samediff.ops.table import Tensor

INNER_AXES = {
    2: ("steps", "features"),
    3: ("height", "width", "channels"),
    4: ("depth", "height", "width", "channels"),
}
"""The axes of one example, channels last, by their number."""

_NAMES = (*INNER_AXES[2], *INNER_AXES[4])
_REDUCE = {"max": ops.base.max, "avg": ops.base.mean, "sum": ops.base.sum}


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


_OVER = Accepts(
    f"the name of an axis, or a tuple of names, from {', '.join(_NAMES)}",
    lambda v: bool(_listed(v)) and all(isinstance(n, str) and n in _NAMES for n in _listed(v)),
    lambda v: tuple(name for name in _NAMES if name in _listed(v)),
)


@layer("global_pool")
@dataclass(frozen=True)
class GlobalPool(Builtin):
    """The "max", "avg", "sum" or "pnorm" of each channel over space, or over the unmasked steps.

    `p` is the power of "pnorm", by default 2. `over` names other axes to pool, as the input types
    name them: over "width", images become sequences with a step for each row. With `keepdims` the
    pooled axes stay, with size 1.
    """

    mode: Annotated[str, one_of("a way to pool", (*POOLING.names, "pnorm"))] = "max"
    _: KW_ONLY
    p: Count | None = None
    over: Annotated[str | tuple[str, ...], _OVER] | None = None
    keepdims: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mode == "pnorm":
            self._set("p", self.p or 2)
        elif self.p is not None:
            raise ConfigError(
                f'`p` of GlobalPool is for the mode "pnorm", but the mode is {self.mode!r}. '
                "Leave `p` out."
            )

    def output_type(self, x: InputType) -> InputType:
        if isinstance(x, VectorInput):
            raise ShapeError(
                "It takes sequences, images or volumes. Remove it: there is nothing to pool."
            )
        names, pooled = INNER_AXES[len(x.shape)], self._pooled(len(x.shape))
        if not set(pooled) < set(names):
            raise ShapeError(f"`over` is {self.over}. Name some, but not all, of {names}.")
        if self.keepdims:
            return replace(x, **dict.fromkeys(pooled, 1))
        *space, last = (getattr(x, name) for name in names if name not in pooled)
        # Without channels, the axes that remain are in the same order in both layouts.
        channels_last = is_channels_last(x) or names[-1] in pooled
        if len(space) == 2:
            return ImageInput(space[0], space[1], last, channels_last=channels_last)
        if space:
            return SequenceInput(last, space[0], channels_last=channels_last)
        return VectorInput(last)

    def _check_mask(self, mask: Array, title: str) -> None:
        if not self._pools_space(mask.ndim):
            raise DataError(
                f"{title} got a mask, but pools over {self.over}. It can heed one only if it pools "
                "all of time or space: leave out the mask, or `over`."
            )
        check_not_empty(mask.max(axis=2) if mask.ndim == 3 else mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        if self.p is None:
            return self._reduce(x, ctx.mask, self.mode)
        total = self._reduce(ops.math.abs(x) ** self.p, ctx.mask, "sum")
        # The root has no finite slope at 0, which a channel after a ReLU often is.
        return ops.base.where(total, ops.base.where(total, total, 1) ** (1 / self.p), 0)

    def output_mask(self, *masks: Tensor) -> Tensor:
        """Pooling ends the mask."""
        return None

    def _is_causal(self) -> bool:
        return "features" not in (self.over or ())

    def _pooled(self, rank: int) -> tuple[str, ...]:
        """The axes that it pools, of examples that have `rank` axes."""
        return _listed(self.over or INNER_AXES[rank][:-1])

    def _pools_space(self, rank: int) -> bool:
        return self._pooled(rank) == INNER_AXES[rank][:-1]

    def _reduce(self, x: Tensor, mask: Tensor, mode: str) -> Tensor:
        rank = x.ndim - 1
        axes = tuple(INNER_AXES[rank].index(name) + 1 for name in self._pooled(rank))
        if not self._pools_space(rank):
            return _REDUCE[mode](x, axis=axes, keepdims=self.keepdims)
        if mask is not None and mask.ndim == 3:
            y = _pool_masked_images(x, mask, mode)
        else:
            y = ops.nn.global_pool(x, mask, mode=mode, channels_last=True)
        return ops.base.expand_dims(y, axis=axes) if self.keepdims else y


def _pool_masked_images(x: Tensor, mask: Tensor, mode: str) -> Tensor:
    """As in DL4J, a mean divides by the ones in the mask, even if each stands for a whole row."""
    places = x.shape[:-1]
    if any(size not in (1, wanted) for size, wanted in zip(mask.shape, places, strict=True)):
        raise ShapeError(
            f"GlobalPool got images of (batch, height, width) {places}, but their mask is "
            f"{mask.shape}. Only convolutions and pools resize a mask of images: leave it out, or "
            "keep the size of the masked axes in the other layers."
        )
    live = ops.base.broadcast_to(mask, shape=places)
    y = ops.nn.global_pool(x, live, mode="max" if mode == "max" else "sum", channels_last=True)
    return y / ops.base.sum(mask, axis=(1, 2))[:, None] if mode == "avg" else y
