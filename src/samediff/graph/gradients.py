"""A gradient is one node, which reads losses and the values to differentiate them by.

It runs the steps between the two again under `jax.grad`. XLA then merges the repeated work.
"""

from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp

from samediff.errors import ConfigError, NumericalError
from samediff.graph import fusion
from samediff.graph.model import Node, Value, order, unique, values_in
from samediff.graph.routine import Env, Frame, Problem, Routine, Step
from samediff.ops.table import Tensor, is_float


def node(losses: Sequence[Value], wrt: Sequence[Value]) -> Node:
    """The node for the derivatives of the sum of `losses`. Its outputs are still to be made."""
    for value in (*losses, *wrt):
        if not is_float(value.dtype):
            raise ConfigError(
                f"A gradient needs floating-point values, but {value!r} is not one. "
                "Create it with a float dtype, or use a cast of it."
            )
    reached = sources(losses)
    if cut_off := [value.name for value in wrt if value not in reached]:
        raise ConfigError(
            f"There is no gradient for {', '.join(map(repr, cut_off))}: no path of floating-point "
            f"values leads from there to {', '.join(repr(loss.name) for loss in losses)}. "
            "`has_gradient` tells which variables have one."
        )
    check_loops(order(losses), wrt)
    return Node("gradient", (*losses, *wrt), {"losses": len(losses)})


def losses(node: Node) -> tuple[Value, ...]:
    return node.inputs[: node.attributes["losses"]]


def wrt(node: Node) -> tuple[Value, ...]:
    return node.inputs[node.attributes["losses"] :]


def sources(targets: Sequence[Value]) -> set[Value]:
    """The values that `targets` have a gradient by."""
    reached = set(targets)
    for node in reversed(order(targets)):
        if reached.intersection(node.outputs):
            reached.update(value for value in _differentiable_reads(node) if value.is_inexact)
    return reached


def _differentiable_reads(node: Node) -> Iterable[Value]:
    if node.op == "base.stop_gradient":
        return ()
    return [*values_in(node.inputs), *(value for body in node.bodies for value in body.captures)]


def check_loops(nodes: Sequence[Node], wrt: Iterable[Value]) -> None:
    """Refuse to differentiate through a while loop that has no bound."""
    moved = set(wrt)
    for node in nodes:
        outputs = [value for value in node.outputs if value.is_inexact]
        if not outputs or moved.isdisjoint(_differentiable_reads(node)):
            continue
        if node.op == "while_loop" and node.attributes["max_turns"] is None:
            raise ConfigError(
                f"A gradient passes through {node.title}, which needs a bound on its turns to "
                "store them. Pass max_turns=... to while_loop."
            )
        for body in node.bodies:
            params = (value for value in body.params if value.is_inexact)
            check_loops(body.nodes(), [*params, *moved.intersection(body.captures)])
        moved.update(outputs)


def merged(nodes: Sequence[Node]) -> list[Node]:
    """Join the gradient nodes of the same losses, so that one backward pass serves them all."""
    result: list[Node] = []
    places: dict[Node | None, int] = {}
    firsts: dict[tuple[Value, ...], int] = {}
    for node in nodes:
        place = len(result)
        if node.op == "gradient":
            first = firsts.setdefault(losses(node), place)
            if first < place and all(places.get(v.node, -1) < first for v in node.reads):
                old, place = result[first], first
                outputs = (*old.outputs, *node.outputs)
                result[first] = Node(old.op, (*old.inputs, *wrt(node)), old.attributes, (), outputs)
        if place == len(result):
            result.append(node)
        places[node] = place
    return result


def step(node: Node, forward: Sequence[Step]) -> Step:
    """The step of a gradient node, given all steps that its losses need."""
    moved, path = dict.fromkeys(wrt(node)), []
    for earlier in forward:
        outputs = [value for value in earlier.outputs if value.is_inexact]
        if outputs and any(value in moved for value in earlier.reads):
            path.append(earlier)
            moved.update(dict.fromkeys(outputs))
    routine = Routine(path, losses(node))

    def run(env: Env, frame: Frame) -> list[Tensor]:
        watched = list(moved) if frame.debug else unique(wrt(node))

        def total(zeros: list[Tensor]) -> Tensor:
            own = dict(zip(watched, zeros, strict=True))
            given = {v: env[v] + own[v] if v in own else env[v] for v in routine.free}
            # An outer gradient's zeros stay, since what it watches may be computed again here.
            nudges = {**frame.nudges, **{v: z + frame.nudges.get(v, 0) for v, z in own.items()}}
            inner = frame.inner(nudges=nudges, differentiating=True, debug=False)
            return sum(jnp.sum(loss) for loss in routine(given, inner))

        zeros = [jnp.zeros_like(env[value]) for value in watched]
        grads = dict(zip(watched, jax.grad(total)(zeros), strict=True))
        if frame.debug:
            _check_backward(path, grads, frame)
        return [grads[value] for value in wrt(node)]

    return Step(
        node,
        run,
        unique([*node.reads, *routine.free, *moved]),
        node.outputs,
        routine.known,
        eager=routine.eager
        or any(value in moved for value in routine.known)
        or not fusion.is_worth_compiling(losses(node)),
        draws=routine.draws,
    )


def _check_backward(path: Sequence[Step], grads: Env, frame: Frame) -> None:
    """Go back from the loss. A value's gradient is whole once its earliest reader is passed."""
    readers: dict[Value, list[Node]] = {}
    for earlier in path:
        for value in unique(value for value in earlier.reads if value in grads):
            readers.setdefault(value, []).append(earlier.node)
    for value, (first, *others) in reversed(readers.items()):
        also = "".join(f" or that of {other.title}" for other in others[:3])
        text = (
            f"its gradient by {value.name!r}{also} is the first to hold NaN or infinity. "
            "Keep that input away from where the slope is infinite."
        )
        frame.check(jnp.isfinite(grads[value]).all(), Problem(NumericalError, first, text))
