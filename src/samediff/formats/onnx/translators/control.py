"""Branches and loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto

from samediff.errors import UnsupportedError
from samediff.formats.onnx.known import Known
from samediff.formats.onnx.table import Node, Raw, rank, scalar, translates
from samediff.formats.onnx.translators.shapes import count_to
from samediff.ops import base
from samediff.ops.table import Tensor

_MOST_STORED_TURNS = 10_000
"""A gradient stores each turn that a loop may take. A higher bound is written to mean "none"."""


def _tensors(node: Node, values: Sequence[Any]) -> list[Tensor]:
    if any(value is None for value in values):
        raise UnsupportedError("an empty optional as a result")
    return [*map(node.scope.importer.tensor, values)]


def _single(x: Tensor) -> Tensor:
    return x if x.shape == () else x.reshape(())


def _is_true(x: Any) -> bool:
    return isinstance(x, Known) and bool(x.array.all())


@translates("If")
def branch(node: Node, condition: Raw, *, then_branch: GraphProto, else_branch: GraphProto) -> Any:
    if isinstance(condition, Known):
        return tuple(node.scope.enter(then_branch if _is_true(condition) else else_branch))
    return node.scope.importer.sd.cond(
        condition,
        lambda: tuple(_tensors(node, node.scope.enter(then_branch))),
        lambda: tuple(_tensors(node, node.scope.enter(else_branch))),
    )


@translates("Loop")
def loop(
    node: Node, limit: Raw = None, condition: Raw = None, *start: Raw, body: GraphProto
) -> Any:
    """A loop that only counts is a scan. One that may end early is a while loop.

    The length of what it collects must be known before it runs, so a while loop that collects
    runs twice: to count its turns, and then as a scan.
    """
    importer, true = node.scope.importer, Known(np.array(True))
    count = scalar(importer.setting(limit))
    # With neither input it could never end, so the body's condition counts, as in ONNX Runtime.
    only_counts = condition is None and limit is not None

    def turn(index: Any, state: Sequence[Any]) -> tuple[Any, list[Any], list[Any]]:
        # A body may declare these two as vectors of one.
        first, second = ((1,) * len(x.type.tensor_type.shape.dim) for x in body.input[:2])
        going = Known(np.ones(second, bool))
        more, *results = node.scope.enter(
            body, [index.reshape(first) if first else index, going, *state]
        )
        return true if only_counts else more, results[: len(start)], results[len(start) :]

    def scanned(state: list[Tensor], index: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        _, state, items = turn(index, state)
        return _tensors(node, state), _tensors(node, items)

    def advance(index: Tensor, _: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        more, results, _ = turn(index, state)
        return index + 1, _single(importer.tensor(more)), *_tensors(node, results)

    first = _tensors(node, start)
    if count is None or not (only_counts or (_is_true(condition) and _keeps_going(body))):
        at_all = _single(importer.tensor(true if condition is None else condition))
        is_bounded = isinstance(count, int) and 0 < count <= _MOST_STORED_TURNS
        count, _, *last = importer.sd.while_loop(
            lambda index, more, *_: more if count is None else more & (index < count),
            advance,
            (node.constant(0, np.int64), at_all, *first),
            max_turns=count if is_bounded else None,
        )
        if len(body.output) == 1 + len(start):
            return tuple(last)
    last, collected = importer.sd.scan(scanned, first, count_to(node, count))
    return *last, *collected


def _keeps_going(body: GraphProto) -> bool:
    """Whether the body only hands its condition on."""
    name, makers = body.output[0].name, {y: node for node in body.node for y in node.output}
    while name in makers and makers[name].op_type in ("Identity", "Cast"):
        name = makers.pop(name).input[0]
    return bool(name == body.input[1].name)


@translates("Scan")
def scan(
    node: Node,
    *inputs: Tensor,
    body: GraphProto,
    num_scan_inputs: int,
    directions: tuple[int, ...] = (),
    scan_input_axes: tuple[int, ...] = (),
    scan_input_directions: tuple[int, ...] = (),
    scan_output_axes: tuple[int, ...] = (),
    scan_output_directions: tuple[int, ...] = (),
) -> Any:
    """In opset 8 the first input is the lengths, and all others have a batch axis."""
    sd = node.scope.importer.sd

    def turn(state: list[Tensor], items: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = _tensors(node, node.scope.enter(body, [*state, *items]))
        return results[: len(state)], results[len(state) :]

    def run(given: Sequence[Tensor]) -> tuple[Tensor, ...]:
        sequences = [
            _flipped(
                _moved(x, _at(scan_input_axes, n), 0), _at(scan_input_directions or directions, n)
            )
            for n, x in enumerate(given[-num_scan_inputs:])
        ]
        last, collected = sd.scan(turn, list(given[:-num_scan_inputs]), sequences)
        return *last, *(
            _moved(_flipped(y, _at(scan_output_directions, n)), 0, _at(scan_output_axes, n))
            for n, y in enumerate(collected)
        )

    if node.opset > 8:
        return run(inputs)
    if inputs[0] is not None:
        raise UnsupportedError("`sequence_lens`")
    return sd.scan(lambda _, example: (None, run(example)), None, inputs[1:])[1]


def _at(settings: tuple[int, ...], index: int) -> int:
    return settings[index] if settings else 0


def _flipped(x: Tensor, backwards: int) -> Tensor:
    return base.flip(x, axis=0) if backwards else x


def _moved(x: Tensor, source: int, target: int) -> Tensor:
    if source == target:
        return x
    axes = list(range(rank(x)))
    axes.insert(target % rank(x), axes.pop(source))
    return base.permute(x, axes=axes)
