"""Recurrent layers that carry their state over masked steps, and start from a given one."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from samediff import ops
from samediff.arrays import Array
from samediff.config import Accepts
from samediff.errors import ShapeError, UnsupportedError
from samediff.nn.inputs import InputType, SequenceInput, VectorInput, with_channels
from samediff.nn.layers.base import Context, Params, layer
from samediff.nn.layers.dropout import drop
from samediff.nn.layers.recurrent import GRU, LSTM, Recurrent, SimpleRnn
from samediff.nn.layers.wrappers import Wrapper
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_CELL = Accepts("an LSTM, a GRU or a SimpleRnn", lambda v: type(v) in (LSTM, GRU, SimpleRnn))


@layer("carry_state")
@dataclass(frozen=True)
class CarryState(Wrapper):
    """A recurrent layer as Keras runs it: a masked step keeps the state and repeats the output.

    After the sequences, it may read a mask, as sequences of one feature, and then the first state
    as vectors: `h`, and for an LSTM `c` too. With `gives_cell`, the features of every step are
    followed by the last `c`.
    """

    layer: Annotated[Recurrent, _CELL]
    _: KW_ONLY
    gives_cell: bool = False

    def output_type(self, x: InputType, *others: InputType) -> InputType:
        steps, units = self.layer.output_type(x), self.layer.n_out
        if others and isinstance(others[0], SequenceInput) and others[0].features == 1:
            others = others[1:]
        parts = len(self.layer._memory(x))
        if others not in ((), (VectorInput(units),) * parts):
            raise ShapeError(
                f"After the sequences it takes a mask of one feature, {parts} vectors of size "
                f"{units} to start from, or both. Remove the other sources."
            )
        if self.gives_cell and parts == 1:
            raise ShapeError("Only an LSTM has a cell. Leave `gives_cell` out.")
        return with_channels(steps, units * (1 + self.gives_cell))

    def param_specs(self, x: InputType, *others: InputType) -> dict[str, Param]:
        return self.layer.param_specs(x)

    def output_mask(self, *masks: Tensor) -> Tensor:
        return masks[0]

    def _check_mask(self, mask: Array, title: str) -> None:
        """Any mask will do."""

    def forward(self, params: Params, x: Tensor, *others: Tensor, ctx: Context) -> Tensor:
        mask, state = ctx.mask, [part for part in others if part.ndim == 2]
        if len(state) < len(others):
            mask = others[0][..., 0] if mask is None else mask * others[0][..., 0]
        counts = None
        if mask is not None:  # The real steps go first, where no masked one can reach them.
            order = ops.base.argsort(1 - mask, axis=1)
            x = ops.base.take_along_axis(x, order[..., None], axis=1)
            counts = ops.base.cumsum(ops.base.cast(mask, dtype="int32"), axis=1)
        y, cell = self._from_state(params, x, state, None if counts is None else counts[:, -1], ctx)
        if counts is not None:
            first = state[0][:, None] if state else ops.base.zeros_like(y[:, :1])
            y = ops.base.concat(first, y, axis=1)
            y = ops.base.take_along_axis(y, counts[..., None], axis=1)
            if state and self.gives_cell:
                cell = ops.base.where(counts[:, -1:], cell, state[1])
        if self.gives_cell:
            return ops.base.concat(y, cell[:, None] + ops.base.zeros_like(y), axis=-1)
        return y

    def _from_state(
        self, params: Params, x: Tensor, state: list[Tensor], lengths: Tensor, ctx: Context
    ) -> tuple[Tensor, Tensor]:
        """All outputs, and if it is wanted, the cell after `lengths` steps."""
        inner = self.layer
        if not (self.gives_cell and isinstance(inner, LSTM)):
            outer, ctx._memory = ctx._memory, dict(zip("hc", state, strict=False)) or None
            y = inner._unroll(params, x, None, ctx)
            ctx._memory = outer
            return y, None
        w, rw, b = (_gates_of_the_op(params[name]) for name in ("W", "RW", "b"))
        h, c = state or (None, None)
        settings = {"activation": inner.activation, "gate_activation": inner.gate_activation}
        tensors = drop(inner.dropout, x, ctx), w, rw, b, h, c, lengths
        y, _, c = ops.rnn.lstm_layer(*tensors, **settings, channels_last=True)
        return y, c

    def _memory(self, x: InputType) -> dict[str, int]:
        raise UnsupportedError("it starts each sequence from a state of its own")

    def _is_causal(self) -> bool:
        return False


def _gates_of_the_op(weights: Tensor) -> Tensor:
    candidate, forget, output, update = ops.base.split(weights, parts=4, axis=-1)
    return ops.base.concat(update, forget, candidate, output, axis=-1)
