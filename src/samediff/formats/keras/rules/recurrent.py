"""Recurrent layers. They are DL4J's own unless a mask or a state needs Keras's way to run them."""

from dataclasses import replace
from typing import Any

import numpy as np

from samediff import nn, train
from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule, found_in
from samediff.formats.keras.description import CELLS
from samediff.formats.keras.rules import activations
from samediff.formats.keras.rules.training import note_unused, trained
from samediff.nn.layers.carrying import CarryState
from samediff.nn.layers.recurrent import Recurrent

_BLOCKS = {"LSTM": (2, 1, 3, 0), "GRU": (1, 0, 2), "SimpleRNN": (0,)}
"""Which of Keras's column blocks each of ours is."""
_CANDIDATE = 2
_JOINS = {"concat": "concat", "sum": "add", "mul": "product", "ave": "average"}


def _activation(call: Call, name: Any) -> str:
    if (ours := activations.ours(call, name)) is None:
        raise UnsupportedError(f"the activation {name!r} within a recurrent layer")
    return ours


def _cell(call: Call) -> tuple[Recurrent, dict[str, Array]]:
    """Our layer, and its parameters."""
    kind, bias = call.spec.kind, call.get("use_bias", True)
    call.refuse("time_major")
    if call.get("stateful"):
        call.note("each call starts from zeros; `rnn_time_step` keeps the state between calls")
    if call.get("recurrent_dropout"):
        call.note("it lacks recurrent_dropout")
    settings = trained(call, {"kernel": ("W",), "recurrent": ("RW",)})
    settings["activation"] = _activation(call, activations.keras_name(call, default="tanh"))
    if rate := call.get("dropout"):
        settings["dropout"] = nn.Dropout(rate=rate)
        call.note("its dropout draws anew at each step")
    if not bias:
        settings["bias_updater"] = train.Sgd(0)
    stretch = 1.0
    if kind != "SimpleRNN":
        gate = activations.keras_name(call, "recurrent_activation")
        if gate == "hard_sigmoid" and call.origin.version >= (3,):
            stretch = activations.HARD_SIGMOID_STRETCH
            call.note("the weights of its gates are 5/6 of Keras's, for DL4J's hard sigmoid")
        settings["gate_activation"] = "hardsigmoid" if stretch != 1 else _activation(call, gate)

    w, rw, b = call.weights(True, True, bias)
    after = kind == "GRU" and call.get("reset_after", False)
    b = np.zeros((1 + after, *w.shape[1:])) if b is None else b.reshape(1 + after, -1)
    values = {}
    for name, array in zip(("W", "RW", "b", "Rb"), (w, rw, *b), strict=False):
        blocks = np.split(array, len(_BLOCKS[kind]), axis=-1)
        ours = [blocks[n] * (1 if n == _CANDIDATE else stretch) for n in _BLOCKS[kind]]
        values[name] = np.concatenate(ours, axis=-1)
    if kind == "GRU":
        return nn.GRU(call["units"], reset_after=after, **settings), values
    return (nn.LSTM if kind == "LSTM" else nn.SimpleRnn)(call["units"], **settings), values


def _arguments(call: Call) -> tuple[Flow, Flow | None, list[Flow]]:
    """The sequences, their mask, and the first state."""
    x, *state = call.inputs
    if x.rank != 2:
        raise UnsupportedError(f"examples of the shape {x.shape}, which are no sequences")
    state = state or found_in(call.kwargs.get("initial_state"), Flow)
    unheeded = state and call.origin.version >= (3,)  # Keras 3 then only hands the mask on.
    mask = next(iter(found_in(call.kwargs.get("mask"), Flow)), None if unheeded else x.mask)
    mask = mask and call.reshaped(mask, (mask.shape[0], 1))
    return call.laid_out(x), mask, state


def _backwards(call: Call, x: Flow) -> Flow:
    return call.add(nn.ReverseTimeSeries(masked=False), x)


def _run(call: Call, x: Flow, mask: Flow | None, state: list[Flow], zeroes: bool) -> list[Flow]:
    """The output, and if they are asked for, the parts of the last state."""
    (layer, values), units = _cell(call), call["units"]
    all_steps, with_state = call.get("return_sequences"), call.get("return_state")
    seen = mask
    if call.get("go_backwards"):
        x, seen = _backwards(call, x), mask and _backwards(call, mask)
    gives_cell = bool(with_state) and isinstance(layer, nn.LSTM)
    cell = []
    if seen or state or gives_cell:
        sources = [x, *([seen] if seen else []), *state]
        y = call.add(CarryState(layer, gives_cell=gives_cell), *sources, **values)
        if gives_cell:
            cell = [call.add(nn.Subset(units, 2 * units), _last(call, y))]
            y = call.add(nn.Subset(0, units), y)
    elif all_steps:
        y = call.add(layer, x, **values)
    else:
        return [call.add(nn.LastTimeStep(layer), x, **values)] * (2 if with_state else 1)
    last = [_last(call, y), *cell] if with_state else []
    if seen and zeroes:
        y = call.add(nn.ElementWise("product"), y, seen)
    return [y.masked_by(mask) if all_steps else _last(call, y), *last]


def _last(call: Call, y: Flow) -> Flow:
    return call.add(nn.LastStep(masked=False), y)


def _recurrent(call: Call) -> list[Flow]:
    zeroes = call.get("zero_output_for_mask", False)
    return _handing_on_mask(call, _run(call, *_arguments(call), zeroes=zeroes))


def _handing_on_mask(call: Call, outputs: list[Flow]) -> list[Flow]:
    if call.origin.recurrence_ends_mask:
        return [y.masked_by(None) for y in outputs]
    return [y.masked_by(y.mask or call.x.mask) if y.rank == 2 else y for y in outputs]


def _bidirectional(call: Call) -> list[Flow]:
    if not all(spec.kind in CELLS for spec in call.spec.children):
        raise UnsupportedError(f"a {call.spec.children[0].kind} inside")
    halves = [Call(call.net, spec, [], {}, call.frozen) for spec in call.spec.children]
    for half in halves:
        half.node_name = f"{call.spec.name}.{half.spec.name}"
        half.seen |= {"zero_output_for_mask", "go_backwards", "return_state", "return_sequences"}
    outputs = _both_ways(call, *halves)
    for half in halves:
        note_unused(half)
    return _handing_on_mask(call, outputs)


def _both_ways(call: Call, ahead: Call, back: Call) -> list[Flow]:
    (x, mask, state), mode = _arguments(call), call.get("merge_mode")
    all_steps = ahead.get("return_sequences")
    is_plain = not (mask or state or ahead.get("return_state") or ahead.get("go_backwards"))
    if is_plain and all_steps and mode:
        (layer, first), (twin, second) = _cell(ahead), _cell(back)
        if layer == twin:
            values = {f"f{k}": v for k, v in first.items()} | {
                f"b{k}": v for k, v in second.items()
            }
            both = nn.Bidirectional(replace(layer, frozen=False), _JOINS[mode], frozen=layer.frozen)
            return [call.add(both, x, **values)]
    zeroes, middle = bool(all_steps) and call.origin.in_tensorflow, len(state) // 2
    y, *first_state = _run(ahead, x, mask, state[:middle], zeroes)
    z, *second_state = _run(back, x, mask, state[middle:], zeroes)
    ys = [y, _backwards(call, z) if all_steps else z]
    if mode:
        ys = [call.add(nn.Merge() if mode == "concat" else nn.ElementWise(_JOINS[mode]), *ys)]
    return [*(y.masked_by(mask if all_steps else None) for y in ys), *first_state, *second_state]


RULES: dict[str, Rule] = dict.fromkeys(CELLS, _recurrent) | {"Bidirectional": _bidirectional}
