"""Following a model from its inputs to its outputs, with a rule for each layer on the way."""

import math
from collections.abc import Container
from functools import partial
from itertools import takewhile
from typing import Any

from samediff import nn
from samediff.errors import ConfigError, FormatError, ShapeError, UnsupportedError
from samediff.formats.keras import mapped
from samediff.formats.keras.assembly import Assembly, Call, Flow, Node, Rule, found_in
from samediff.formats.keras.description import MODELS, Spec
from samediff.formats.keras.links import Arguments, Link, Wiring, replaced
from samediff.formats.keras.rules import OPERATIONS, RULES
from samediff.formats.keras.rules.training import note_unused
from samediff.nn.inputs import of_shape

_MASK_ARGUMENTS = ("mask", "query_mask", "value_mask", "key_mask")
_MASK_STEPS = (
    *("NotEqual", "Any", "All", "LogicalOr", "LogicalAnd", "BroadcastTo", "ExpandDims"),
    *("Squeeze", "OnesLike", "ZerosLike", "Cast", "ConvertToTensor"),
)
"""The operations by which Keras 3 spells out the masks that its layers hand on."""
_BY_STEP = ("Dense", "Activation", "Dropout", "ReLU", "LeakyReLU", "ELU")
"""Layers that do to a whole sequence what they do to each step."""

_LOST = Flow(Node(nn.VectorInput(None), ""))
"""Stands for the outputs of a layer that could not be mapped."""


def follow_model(net: Assembly, model: Spec) -> list[Flow]:
    """Add all inputs and layers, and return the outputs. Raises with all that cannot be mapped."""
    if model.kind not in MODELS or not model.children:
        raise UnsupportedError(
            f"its model {model.title} has no graph of layers, which means that the code of its "
            "class computes it. Build it with keras.Sequential or the functional API."
        )
    first = any(x.config.get("data_format") == "channels_first" for x in model.leaves())
    net.has_channels_first = first
    inputs = [_input(net, name, shape, not first) for name, shape in _input_shapes(net, model)]
    outputs = apply(Call(net, model, [inputs], {}))
    if net.problems:
        raise UnsupportedError(
            "samediff cannot map these layers of the Keras model:\n"
            + "".join(f"  - {problem}\n" for problem in net.problems)
            + "Give a layer for each by its name or its class, as in "
            'samediff.load(path, layers={"name": nn.Lambda(function)}).'
        )
    return outputs


def _input_shapes(net: Assembly, spec: Spec) -> list[tuple[str, Any]]:
    if spec.kind == "Functional":
        wiring = Wiring(spec, net.origin)
        return [x for link in wiring.inputs for x in _input_shapes(net, wiring.layers[link.layer])]
    if spec.kind == "Merge":
        return [x for branch in spec.children for x in _input_shapes(net, branch)]
    config = spec.config
    if shape := config.get("batch_shape") or config.get("batch_input_shape"):
        return [(spec.name if spec.kind == "InputLayer" else f"{spec.name}_input", shape[1:])]
    if shape := config.get("build_input_shape") or _built_shape(spec):
        return [("input", shape[1:])]
    if not spec.children:
        raise UnsupportedError("it states no input shape. Start the model with keras.Input.")
    return _input_shapes(net, spec.children[0])


def _built_shape(spec: Spec) -> Any:
    shape = (spec.entry.get("build_config") or {}).get("input_shape")
    return shape if isinstance(shape, list) and {*map(type, shape)} <= {int, type(None)} else None


def _input(net: Assembly, name: str, shape: list[int | None], channels_last: bool) -> Flow:
    if len(shape) > 4:
        net.problems[f"{name!r}: examples of {len(shape)} axes, where a network takes four"] = None
        return _LOST
    net.inputs.append(node := Node(of_shape(tuple(shape) or (1,), channels_last), name))
    return Flow(node)


def apply(call: Call) -> list[Flow]:
    """The outputs of one call. If it cannot be mapped, that is noted, and the walk goes on."""
    net, spec, start = call.net, call.spec, len(call.net.nodes)
    rule = mapped.rule_for(call) or (OPERATIONS if spec.is_operation else _RULES).get(spec.kind)
    try:
        if rule is None:
            stored_code = spec.kind == "Lambda"
            raise UnsupportedError("stored code is never run" if stored_code else "unknown class")
        if rule not in _WALKS and not _find_lost_inputs(call):
            return [_LOST]
        if rule not in _WALKS and spec.kind != "Embedding":
            call.args, call.kwargs = replaced(
                [call.args, call.kwargs], Flow, lambda x: _as_in_keras(call, x)
            )
        outputs: list[Flow] = found_in(rule(call), Flow)
    except (UnsupportedError, ShapeError, ConfigError) as error:
        net.problems[f"{spec.title}: {error}"] = None
        return [_LOST]
    except FormatError as error:
        raise FormatError(f"in the layer {spec.title}, {error}") from None
    if spec.kind not in MODELS:
        note_unused(call)
        if spec.weights and spec in net.used and not call.frozen:
            call.note("each use has its own copy of the weights, which training moves apart")
        if (node := outputs[0].node) in net.nodes[start:]:
            node.name, node.is_helper = spec.name, False
    net.used.add(spec)
    return outputs


def _find_lost_inputs(call: Call) -> bool:
    """After a layer that is not mapped, the stored shape lets the next be checked all the same."""
    if not any(x.node is _LOST.node for x in found_in([call.args, call.kwargs], Flow)):
        return True
    shape = _built_shape(call.spec)
    if not shape or not 2 <= len(shape) <= 5 or len(found_in([call.args, call.kwargs], Flow)) > 1:
        return False
    call.args = [Flow(Node(of_shape(tuple(shape[1:]), True), ""))]
    return True


def _as_in_keras(call: Call, x: Flow) -> Flow:
    return call.add(nn.Flatten(), x) if x.node.holds_ids else x


def _inner(call: Call, spec: Spec, *args: Any, **kwargs: Any) -> list[Flow]:
    return apply(Call(call.net, spec, args, kwargs, call.frozen))


def _sequential(call: Call) -> list[Flow]:
    flows = call.inputs
    for spec in call.spec.children:
        if spec.kind == "Merge" and spec.children:  # Keras 1 joins whole models.
            branches = []
            for branch in spec.children:
                count = len(_input_shapes(call.net, branch))
                branches += _inner(call, branch, flows[:count])
                flows = flows[count:]
            flows = branches
        if spec.kind != "InputLayer":
            flows = _inner(call, spec, flows[0] if len(flows) == 1 else flows)
    return flows


def _functional(call: Call) -> list[Flow]:
    """Only what the outputs need is followed, and without recursion, since models are deep."""
    wiring = Wiring(call.spec, call.origin)
    given = call.args[0]
    flows = [given[key] for key in sorted(given)] if isinstance(given, dict) else call.inputs
    if len(flows) != len(wiring.inputs) and _LOST in flows:
        flows = [_LOST] * len(wiring.inputs)
    done = {(link.layer, link.call): [x] for link, x in zip(wiring.inputs, flows, strict=True)}

    def flow(link: Link, unmasked: Container[Link] = ()) -> Flow:
        outputs = done[link.layer, link.call]
        x = _LOST if outputs == [_LOST] else outputs[link.output]
        return x.masked_by(None) if link in unmasked else x

    def missing(value: Any) -> list[Link]:
        return [link for link in found_in(value, Link) if (link.layer, link.call) not in done]

    def needed(link: Link) -> Arguments:
        args, kwargs = wiring.arguments(link)
        if not missing(args) and any(flow(x).mask for x in found_in(args, Link)):
            spelled = [key for key in _MASK_ARGUMENTS if _is_spelled_out(wiring, kwargs.get(key))]
            kwargs = {key: value for key, value in kwargs.items() if key not in spelled}
        return Arguments(args, kwargs)

    shared = {name for name in wiring.layers if _can_stack(wiring, name, call)}
    stack, most = wiring.outputs[::-1], len(found_in([*map(list, _all_calls(wiring))], Link))
    while stack:
        link = stack[-1]
        if not missing(link):
            stack.pop()
            continue
        numbers = range(len(wiring.calls[link.layer])) if link.layer in shared else [link.call]
        calls = [needed(link._replace(call=number)) for number in numbers]
        if waiting := missing([x.args for x in calls]) or missing([x.kwargs for x in calls]):
            if len(stack) > most + len(wiring.outputs):
                raise FormatError(f"the layer {link.layer!r} depends on its own output")
            stack.append(waiting[0])
            continue
        spec = wiring.layers[link.layer]
        bare = _unmasked_by_attention(wiring, link) if call.origin.version >= (3, 6) else []
        find = partial(flow, unmasked=bare)
        found = [replaced([*arguments], Link, find) for arguments in calls]
        uses = [Call(call.net, spec, args, kwargs, call.frozen) for args, kwargs in found]
        for number, outputs in zip(numbers, _apply_together(uses), strict=True):
            done[link.layer, number] = outputs
    return [*map(flow, wiring.outputs)]


def _unmasked_by_attention(wiring: Wiring, reader: Link) -> list[Link]:
    """Keras 3's multi-head attention takes the masks off its inputs, for all that runs after it."""
    kwargs = wiring.arguments(reader).kwargs
    if found_in([kwargs.get(key) for key in _MASK_ARGUMENTS], Link):
        return []
    links = []
    for name in takewhile(reader.layer.__ne__, wiring.layers):
        if wiring.layers[name].kind == "MultiHeadAttention":
            links += found_in([[*arguments] for arguments in wiring.calls[name]], Link)
    return links


def _all_calls(wiring: Wiring) -> list[Arguments]:
    return [arguments for calls in wiring.calls.values() for arguments in calls]


def _is_spelled_out(wiring: Wiring, mask: Any) -> bool:
    makers = [wiring.layers[link.layer] for link in found_in(mask, Link)]
    return all(spec.is_operation and spec.kind in _MASK_STEPS for spec in makers)


def _can_stack(wiring: Wiring, name: str, outer: Call) -> bool:
    """Whether a layer with weights has several calls, and none of them waits for a shared one."""
    leaves, calls = list(wiring.layers[name].leaves()), wiring.calls[name]
    if len(calls) < 2 or outer.frozen or not any(leaf.weights for leaf in leaves):
        return False
    if any(leaf.kind in ("Embedding", "Reshape", "RepeatVector") for leaf in leaves):
        return False  # DL4J cannot make sequences of stacked rows.
    todo, seen = found_in([[*arguments] for arguments in calls], Link), set()
    while todo:
        if (link := todo.pop()) not in seen and wiring.calls[link.layer]:
            seen.add(link)
            todo += found_in([*wiring.arguments(link)], Link)
    earlier = {link.layer for link in seen}
    place = [*wiring.layers].index
    return not any(len(wiring.calls[x]) > 1 and place(x) >= place(name) for x in earlier)


def _apply_together(uses: list[Call]) -> list[list[Flow]]:
    """A shared layer stays one layer if its inputs can be stacked into one batch, as in DL4J."""
    first, tensors = uses[0], [found_in([use.args, use.kwargs], Flow) for use in uses]
    if len(uses) > 1 and all(len(own) == 1 and own[0].mask is None for own in tensors):
        xs = [use.x for use in uses]
        alike = len({x.node.kind for x in xs}) == 1 and all(x.kwargs == first.kwargs for x in uses)
        if alike and all(xs[0].shape) and xs[0].rank != 2:
            first.args = [first.add(nn.Stack(), *xs)]
            if (ys := apply(first)) == [_LOST]:
                return [ys] * len(uses)
            parts = [nn.Unstack(number, len(uses)) for number in range(len(uses))]
            return [[first.add(part, y) for y in ys] for part in parts]
    return [*map(apply, uses)]


def _time_distributed(call: Call) -> Flow:
    (inner,), x = call.spec.children, call.x
    if x.node is _LOST.node or inner.kind in _BY_STEP:
        y = _inner(call, inner, x)[0]
        return y if y.node is _LOST.node else y.masked_by(_mask_after_steps(call, x))
    x = _as_in_keras(call, x)
    steps, *frame = x.shape
    if not all(frame):
        raise UnsupportedError(f"steps of the shape {tuple(frame)}, with sizes that are not stated")
    rows = call.reshaped(x, (steps, math.prod(size or 0 for size in frame)))
    last = not any(leaf.config.get("data_format") == "channels_first" for leaf in inner.leaves())
    if inner.kind == "Flatten" and last:
        return rows.masked_by(_mask_after_steps(call, x))
    kind = of_shape(tuple(frame) if len(frame) > 2 else rows.shape[1:], last)
    frames = call.reshaped(call.add(nn.SplitFrames(kind), rows), frame or [1], last)
    if (y := _inner(call, inner, frames)[0]).node is _LOST.node:
        return y
    flat = call.reshaped(y, [None]) if y.rank == 2 else y
    joined = call.reshaped(call.add(nn.JoinFrames(), flat, rows), (steps, *y.shape))
    return joined.masked_by(_mask_after_steps(call, x) if joined.rank == 2 else None)


def _mask_after_steps(call: Call, x: Flow) -> Flow | None:
    return x.mask if x.rank == 2 and not call.origin.recurrence_ends_mask else None


_RULES: dict[str, Rule] = RULES | {
    "Sequential": _sequential,
    "Pipeline": _sequential,
    "Functional": _functional,
    "TimeDistributed": _time_distributed,
}
_WALKS = (_sequential, _functional, _time_distributed)
