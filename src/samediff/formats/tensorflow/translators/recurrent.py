"""TensorFlow's fused recurrent cells, which also give their gates."""

from functools import partial
from typing import Any

from samediff.formats.tensorflow.translators.tools import Translator
from samediff.ops import base, math, nn
from samediff.ops.table import Tensor


def _lstm_cell(
    x: Tensor,
    cell: Tensor,
    h: Tensor,
    *weights: Tensor,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
    order: str = "icfo",
) -> list[Tensor]:
    w, peep_i, peep_f, peep_o, b = weights
    blocks = dict(
        zip(order, base.split(base.concat(x, h, axis=1) @ w + b, parts=4, axis=1), strict=True)
    )

    def gate(z: Tensor, seen: Tensor, peephole: Tensor) -> Tensor:
        return nn.sigmoid(z + seen * peephole if use_peephole else z)

    i, f = gate(blocks["i"], cell, peep_i), gate(blocks["f"] + forget_bias, cell, peep_f)
    candidate = nn.tanh(blocks["c"])
    cell = candidate * i + cell * f
    if cell_clip > 0:
        cell = math.clip(cell, low=-cell_clip, high=cell_clip)
    o, squashed = gate(blocks["o"], cell, peep_o), nn.tanh(cell)
    return [i, cell, f, o, candidate, squashed, squashed * o]


def _block_lstm(
    order: str,
    steps: Tensor,
    x: Tensor,
    cell: Tensor,
    h: Tensor,
    *weights: Tensor,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Tensor]:
    """The results after the first `steps` are zeros."""
    settings: dict[str, Any] = {"forget_bias": forget_bias, "cell_clip": cell_clip, "order": order}

    def turn(state: tuple[Tensor, Tensor], step: Tensor) -> tuple[Any, Any]:
        results = _lstm_cell(step, *state, *weights, use_peephole=use_peephole, **settings)
        return (results[1], results[-1]), results

    is_real = (base.arange(stop=x.length(0)) < steps)[:, None, None]
    return [base.where(is_real, y, 0) for y in x.graph.scan(turn, (cell, h), x)[1]]


def _gru_cell(x: Tensor, h: Tensor, w_ru: Tensor, w: Tensor, b_ru: Tensor, b: Tensor) -> Tensor:
    reset, update = base.split(nn.sigmoid(base.concat(x, h, axis=1) @ w_ru + b_ru), parts=2, axis=1)
    candidate = nn.tanh(base.concat(x, h * reset, axis=1) @ w + b)
    return reset, update, candidate, update * h + (1 - update) * candidate


TRANSLATORS: dict[str, Translator] = {
    "BlockLSTM": partial(_block_lstm, "icfo"),
    "BlockLSTMV2": partial(_block_lstm, "ifco", forget_bias=0.0, cell_clip=0.0),
    "GRUBlockCell": _gru_cell,
    "LSTMBlockCell": _lstm_cell,
}
