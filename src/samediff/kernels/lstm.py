"""An LSTM over whole sequences. Arrays are `(batch, time, ...)`.

The column blocks of the weights are the candidate, then the forget, output and input gates.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.kernels.backward import tangents
from samediff.kernels.cudnn import Fused
from samediff.kernels.library import Library, absent, floats
from samediff.kernels.primitive import Kernel, has_cudnn, has_native

_Function = Callable[[Array], Array]
_Pair = tuple[Array, Array]

_FEWEST_UNITS = 4
# Before, JAX did not tell XLA how cuDNN reads an array, so it could get a transposed one.
_CUDNN_KNOWS_LAYOUTS = jax.__version_info__ >= (0, 12, 1)


def lstm(
    x: Array,
    w: Array,
    rw: Array,
    b: Array,
    mask: Array | None,
    state: _Pair,
    peepholes: Array | None,
    activations: tuple[_Function, _Function] | None,
) -> tuple[Array, _Pair]:
    """Return every output, and the last state.

    `state` is the output and the cell before the first step. `peepholes` has a column for each
    gate. `activations` are those of the candidate and the gates; None is tanh and sigmoid.
    """
    if (
        _CUDNN_KNOWS_LAYOUTS
        and not activations
        and peepholes is None
        and has_cudnn(x, w, rw, b, *state)
    ):
        live = absent() if mask is None else mask.astype(x.dtype)
        hidden, cell = _whole(x, w, rw, b, *state, live)
        return hidden, (hidden[:, -1], cell)
    projected = x @ w + b  # One large product for all steps is much faster than one in each.
    dtype = jnp.result_type(projected, *state)
    live = absent() if mask is None else mask.astype(dtype)
    rows = absent() if peepholes is None else peepholes.T.astype(dtype)
    operands = projected.astype(dtype), *state, rw.astype(dtype), live, rows
    if activations or not has_native(operands[0]) or len(rw) < _FEWEST_UNITS:
        return _scan(*operands, activations=activations or (jnp.tanh, jax.nn.sigmoid))[:2]
    hidden, cell = _recur(*map(jnp.asarray, operands))
    return hidden, (hidden[:, -1], cell)


def _scan(
    projected: Array,
    hidden: Array,
    cell: Array,
    rw: Array,
    mask: Array,
    peepholes: Array,
    *,
    activations: tuple[_Function, _Function] = (jnp.tanh, jax.nn.sigmoid),
) -> tuple[Array, _Pair, Array, Array]:
    """The definition. Beside what `lstm` gives, each step's cell before the mask, and its gates."""
    act, gate = activations

    def step(state: _Pair, inputs: tuple[Array, Array | None]) -> tuple[_Pair, Any]:
        (hidden, before), (projected, live) = state, inputs
        candidate, forget, output, update = jnp.split(projected + hidden @ rw, 4, axis=-1)
        candidate = act(candidate)
        forget = gate(_peep(forget, peepholes, 0, before))
        update = gate(_peep(update, peepholes, 2, before))
        cell = forget * before + update * candidate
        output = gate(_peep(output, peepholes, 1, cell))
        state = _masked(output * act(cell), live), _masked(cell, live)
        return state, (state[0], cell, jnp.concatenate([candidate, forget, output, update], -1))

    state, steps = lax.scan(step, (hidden, cell), (projected.swapaxes(0, 1), _by_step(mask)))
    outputs, cells, gates = (x.swapaxes(0, 1) for x in steps)
    return outputs, state, cells, gates


def _peep(total: Array, peepholes: Array, gate: int, x: Array) -> Array:
    return total + x * peepholes[None, gate] if peepholes.ndim == 2 else total


def _by_step(mask: Array) -> Array | None:
    return mask.T[..., None] if mask.ndim == 2 else None


def _masked(x: Array, live: Array | None) -> Array:
    return x if live is None else x * live


def _cells_before(cells: Array, first: Array, mask: Array) -> Array:
    kept = _masked(cells, mask[..., None] if mask.ndim == 2 else None)
    return jnp.concatenate([first[:, None], kept], axis=1)


def _forward_twin(*operands: Array, keeps_gates: bool) -> list[Array]:
    outputs, _, cells, gates = _scan(*operands)
    return [outputs, cells, gates if keeps_gates else gates[..., :0]]


def _forward_native(library: Library, projected: Array, *others: Array, keeps_gates: bool) -> Any:
    *leading, wide = projected.shape
    results = [floats(*leading, wide // 4)] * 2 + [floats(*leading, wide * keeps_gates)]
    return library.call("lstm", results, projected, *others)


def _backward_twin(
    d_outputs: Array,
    d_cell: Array,
    gates: Array,
    cells: Array,
    first_cell: Array,
    rw: Array,
    mask: Array,
    peepholes: Array,
) -> list[Array]:
    """The errors of the gates' sums, and of the first state."""

    def step(errors: _Pair, inputs: Any) -> tuple[_Pair, Array]:
        (d_output, gates, cell, before), live = inputs
        candidate, forget, output, update = jnp.split(gates, 4, axis=-1)
        dh, shown = _masked(errors[0] + d_output, live), jnp.tanh(cell)
        to_output = dh * shown * output * (1 - output)
        dc = _peep(_masked(errors[1], live) + dh * output * (1 - shown**2), peepholes, 1, to_output)
        to_forget = dc * before * forget * (1 - forget)
        to_update = dc * candidate * update * (1 - update)
        sums = jnp.concatenate(
            [dc * update * (1 - candidate**2), to_forget, to_output, to_update], -1
        )
        return (
            sums @ rw.T,
            _peep(_peep(dc * forget, peepholes, 0, to_forget), peepholes, 2, to_update),
        ), sums

    before = _cells_before(cells, first_cell, mask)[:, :-1]
    steps = [x.swapaxes(0, 1) for x in (d_outputs, gates, cells, before)], _by_step(mask)
    errors, sums = lax.scan(step, (jnp.zeros_like(d_cell), d_cell), steps, reverse=True)
    return [sums.swapaxes(0, 1), *errors]


def _backward_native(
    library: Library, d_outputs: Array, d_cell: Array, gates: Array, *others: Array
) -> Any:
    results = [floats(*gates.shape), floats(*d_cell.shape), floats(*d_cell.shape)]
    return library.call("lstm_backward", results, gates, d_outputs, d_cell, *others, in_place=1)


forward = Kernel("lstm", twin=_forward_twin, native=_forward_native, multiple_results=True)
backward = Kernel(
    "lstm_backward", twin=_backward_twin, native=_backward_native, multiple_results=True
)
forward.differentiate_twin()
backward.differentiate_twin()


def _last_cell(cells: Array, mask: Array) -> Array:
    return _masked(cells[:, -1], mask[:, -1:] if mask.ndim == 2 else None)


@jax.custom_jvp
def _recur(*operands: Array) -> _Pair:
    outputs, cells, _ = forward(*operands, keeps_gates=False)
    return outputs, _last_cell(cells, operands[4])


@partial(_recur.defjvp, symbolic_zeros=True)
def _recur_jvp(primals: tuple[Array, ...], given: tuple[Any, ...]) -> tuple[_Pair, _Pair]:
    still = [isinstance(move, jax.custom_derivatives.SymbolicZero) for move in given]
    moves = [
        jnp.zeros_like(x) if zero else move
        for x, move, zero in zip(primals, given, still, strict=True)
    ]
    _, first_hidden, first_cell, rw, mask, peepholes = primals
    if not still[4]:  # The kernel has no gradient for the mask.
        (outputs, state, *_), (d_outputs, d_state, *_) = jax.jvp(_scan, primals, tuple(moves))
        return (outputs, state[1]), (d_outputs, d_state[1])

    outputs, cells, gates = forward(*primals, keeps_gates=True)
    results = outputs, _last_cell(cells, mask)
    # The weights' moves join those of the sums, so their gradients are one product for all steps.
    d_sums = moves[0]
    if not still[3]:
        d_sums += jnp.concatenate([first_hidden[:, None], outputs[:, :-1]], axis=1) @ moves[3]
    if not still[5]:
        before = _cells_before(cells, first_cell, mask)[:, :-1]
        seen = (
            x * row[None, None] for x, row in zip((before, cells, before), moves[5], strict=True)
        )
        d_sums += jnp.concatenate([jnp.zeros_like(cells), *seen], axis=-1)
    kept = gates, cells, first_cell, rw, mask, peepholes
    d_outputs, d_cell = tangents(backward, (d_sums, *moves[1:3]), kept, results)
    return results, (d_outputs, d_cell)


def _whole_by_xla(x: Array, w: Array, rw: Array, b: Array, *others: Array) -> list[Array]:
    hidden, cell, mask = others
    outputs, (_, cell), *_ = _scan(x @ w + b, hidden, cell, rw, mask, absent())
    return [outputs, cell]


def _whole_by_cudnn(x: Array, w: Array, rw: Array, b: Array, *others: Array) -> list[Array]:
    """It takes all steps, masked or not: cuDNN has faults with sequences of several lengths."""
    from jax.experimental import rnn

    def in_its_order(weights: Array) -> Array:
        candidate, forget, output, update = jnp.split(weights, 4, axis=-1)
        return jnp.concatenate([update, forget, candidate, output], -1).T.ravel()

    (hidden, cell, mask), (batch, steps, inputs) = others, x.shape
    weights = jnp.concatenate([*map(in_its_order, (w, rw, b, jnp.zeros_like(b)))])
    lengths = jnp.full(batch, steps, jnp.int32)
    settings = inputs, len(rw), 1, 0.0, False, lax.Precision.HIGHEST  # One layer, one direction
    outputs, _, cells = rnn.lstm(x, hidden[None], cell[None], weights, lengths, *settings)
    if not mask.size:
        return [outputs, cells[0]]
    return [outputs * mask[..., None], cells[0] * mask[:, -1:]]


def _only_ends(mask: Array) -> Array:
    """Whether each row is ones and then zeros, so that no step reads a state that was masked."""
    return (jnp.cumprod(mask == 1, axis=1, dtype=mask.dtype) == mask).all()


_whole = Fused(
    "lstm",
    definition=_whole_by_xla,
    by_cudnn=_whole_by_cudnn,
    results=2,
    bfloat16=False,
    takes=_only_ends,
    overwrites=True,
)
