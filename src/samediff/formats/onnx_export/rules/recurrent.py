"""Recurrent ops: ONNX's LSTM, GRU and RNN where they fit, and else a Scan of the op's own steps.

ONNX's take lengths but no masks, and ONNX Runtime has them in float32 only.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from samediff.formats.onnx_export.rules.table import Call, Results, rule
from samediff.formats.onnx_export.tracing import traced
from samediff.formats.onnx_export.wires import Wire
from samediff.ops.table import OPS

_ACTIVATIONS = {
    "hardsigmoid": "HardSigmoid",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "softsign": "Softsign",
    "tanh": "Tanh",
}
_DIRECTIONS = {"forward": "forward", "backward": "reverse"}


def _fits(c: Call, activations: Sequence[str], *obstacles: Any) -> bool:
    known = all(name in _ACTIVATIONS for name in activations)
    return c.dtype == np.float32 and known and not any(obstacles)


def _native(
    operator: str,
    x: Wire,
    weights: Sequence[Wire | None],
    gates: Sequence[int],
    state: Sequence[Wire | None],
    activations: Sequence[str],
    channels_last: bool,
    direction: str = "forward",
    lengths: Wire | None = None,
    peepholes: Wire | None = None,
    **attributes: Any,
) -> list[Wire]:
    """`weights` are w, rw, b and rb. `gates` says which block of theirs is each of ONNX's."""
    g, count = x.g, 1 if direction in _DIRECTIONS else 2
    assert weights[1]
    units = weights[1].fixed_sizes[-2]
    columns = g.constant([gate * units + n for gate in gates for n in range(units)], "int64")

    def each(part: Wire | None) -> Any:
        """With an axis of directions."""
        return part and part.cast("float32").unsqueeze(*range(2 - count))

    zeros = g.constant(np.zeros((count, len(gates) * units), np.float32))
    w, rw, b, rb = ((each(part) or zeros).op("Gather", columns, axis=-1) for part in weights)
    inputs = [
        x.cast("float32").transpose((1, 0, 2) if channels_last else (2, 0, 1)),
        *(part.transpose((0, 2, 1)) for part in (w, rw)),
        b.op("Concat", rb, axis=1),
        lengths and lengths.cast("int32"),
        *map(each, state),
        *([each(peepholes)] if peepholes else []),
    ]
    if hard := activations.count("hardsigmoid") * count:
        attributes |= {"activation_alpha": [0.2] * hard, "activation_beta": [0.5] * hard}
    y, *last = g.several(
        operator,
        inputs,
        [None] * (1 + len(state)),
        hidden_size=units,
        direction=_DIRECTIONS.get(direction, "bidirectional"),
        activations=[_ACTIVATIONS[name] for name in activations] * count,
        **attributes,
    )
    if count == 1:
        y, last = y.squeeze(1), [part.squeeze(0) for part in last]
    elif direction == "bidirectional":
        y = y.transpose((0, 2, 1, 3)).op("Reshape", [0, 0, 2 * units])
    else:
        y = y.op("ReduceSum", [1], keepdims=0)
    return [y.transpose((1, 0, 2) if channels_last else (1, 2, 0)), *last]


@rule("rnn.lstm", "rnn.lstm_with_state")
def _lstm(c: Call, *tensors: Any, **settings: Any) -> Results:
    padded: list[Any] = [*tensors, *[None] * (8 - len(tensors))]
    x, w, rw, b, mask, h, cell, peepholes = padded
    activations = [settings["gate_activation"], *[settings["activation"]] * 2]
    if not _fits(c, activations, mask):
        return traced(c.g, _by_example, tensors, op=c.op, batched=(0, 4, 5, 6), **settings)
    if peepholes:
        peepholes = peepholes.transpose((1, 0)).op("Gather", [2, 1, 0]).reshape(-1)
    parts = x, [w, rw, b, None], (3, 2, 1, 0), [h, cell], activations, settings["channels_last"]
    return _native("LSTM", *parts, peepholes=peepholes)[: 1 if c.op == "rnn.lstm" else 3]


@rule("rnn.simple_rnn")
def _simple(c: Call, *tensors: Any, **settings: Any) -> Results:
    (x, w, rw, b, mask, h, gain), activations = tensors, [settings["activation"]]
    if not _fits(c, activations, mask, gain):
        return traced(c.g, _by_example, tensors, op=c.op, batched=(0, 4, 5), **settings)
    return _native("RNN", x, [w, rw, b, None], (0,), [h], activations, settings["channels_last"])[0]


@rule("rnn.gru")
def _gru(c: Call, *tensors: Any, **settings: Any) -> Results:
    x, w, rw, b, h, lengths, rb, mask = tensors
    activations = [settings["gate_activation"], settings["activation"]]
    if not _fits(c, activations, mask, lengths and settings["left_padded"]):
        inputs = [x, lengths, mask, w, rw, b, h, rb]
        return traced(c.g, _by_step, inputs, op="rnn.gru_cell", carried=(3,), **settings)
    how = settings["channels_last"], settings["direction"], lengths, None
    after = int(settings["reset_after"])
    parts = x, [w, rw, b, rb], (1, 0, 2), [h], activations
    return _native("GRU", *parts, *how, linear_before_reset=after)


@rule("rnn.lstm_layer")
def _lstm_layer(c: Call, *tensors: Any, **settings: Any) -> Results:
    x, w, rw, b, h, cell, lengths, peepholes = tensors
    own = settings["activation"]
    activations = [settings["gate_activation"], own, settings["output_activation"] or own]
    if not _fits(c, activations, settings["cell_clip"], lengths and settings["left_padded"]):
        inputs = [x, lengths, None, w, rw, b, h, cell, peepholes]
        return traced(c.g, _by_step, inputs, op="rnn.lstm_cell", carried=(3, 4), **settings)
    if peepholes:
        units = rw.fixed_sizes[-2]
        columns = [gate * units + n for gate in (0, 2, 1) for n in range(units)]
        peepholes = peepholes.op("Gather", columns, axis=-1)
    how = settings["channels_last"], settings["direction"], lengths, peepholes
    return _native("LSTM", x, [w, rw, b, None], (0, 3, 1, 2), [h, cell], activations, *how)


@rule("rnn.sru")
def _sru(c: Call, *tensors: Any, **settings: Any) -> Results:
    x, w, b, cell, lengths = tensors
    inputs = [x, lengths, None, w, b, cell]
    return traced(c.g, _by_step, inputs, op="rnn.sru_cell", carried=(2,), **settings)


def _by_example(*tensors: Any, op: str, batched: tuple[int, ...], **settings: Any) -> Any:
    """The op mapped over batches of one, since it takes the size of its batch for a number."""
    axes = [0 if place in batched and x is not None else None for place, x in enumerate(tensors)]
    given = [x if axis is None else x[:, None] for x, axis in zip(tensors, axes, strict=True)]
    results = jax.vmap(lambda *xs: OPS[op].compute(*xs, **settings), axes)(*given)
    return jax.tree.map(lambda y: y.squeeze(1), results)


def _by_step(
    x: Any,
    lengths: Any,
    mask: Any,
    *tensors: Any,
    op: str,
    carried: tuple[int, ...],
    direction: str,
    left_padded: bool,
    channels_last: bool,
    **settings: Any,
) -> list[Any]:
    """The cell `op` over a sequence of any length. `carried` are the places of its state."""
    x = jnp.moveaxis(x, 1 if channels_last else 2, 0)
    real = jnp.ones(x.shape[:2], bool)
    if lengths is not None:
        real = (jnp.arange(x.shape[0])[:, None] < lengths[None])[:: -1 if left_padded else 1]
    live = real if mask is None else real & (mask.T != 0)

    def run(tensors: Sequence[Any], reverse: bool) -> list[Any]:
        def cell(x: Any, state: Sequence[Any]) -> list[Any]:
            given = dict(enumerate(tensors)) | dict(zip(carried, state, strict=True))
            return jax.tree.leaves(OPS[op].compute(x, *given.values(), **settings))

        def step(state: list[Any], inputs: Any) -> tuple[list[Any], Any]:
            results, keeps = cell(inputs[0], state), inputs[1][:, None]
            pairs = zip(results[-len(carried) :], state, strict=True)
            return [jnp.where(keeps, *pair) for pair in pairs], jnp.where(keeps, results[0], 0)

        given = [tensors[place] for place in carried]
        zeros = jnp.zeros_like(jax.eval_shape(cell, x[0], given)[0])
        start = [zeros if part is None else part.astype(zeros.dtype) for part in given]
        state, y = jax.lax.scan(step, start, (x, live), reverse=reverse)
        return [y, *(jnp.where(real.any(0)[:, None], part, 0) for part in state)]

    if direction in _DIRECTIONS:
        y, *state = run(tensors, direction == "backward")
    else:
        halves = [run([t if t is None else t[n] for t in tensors], n == 1) for n in (0, 1)]
        ys, *pairs = zip(*halves, strict=True)
        y = jnp.concatenate(ys, -1) if direction == "bidirectional" else ys[0] + ys[1]
        state = [jnp.stack(pair) for pair in pairs]
    return [jnp.moveaxis(y, 0, 1 if channels_last else 2), *state]
