"""Running branches, loops and functions. Each carries the frame's fault through its body."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp

from samediff.errors import DataError
from samediff.graph.model import Body, Node, unique
from samediff.graph.routine import Env, Frame, Problem, Routine, Step, is_clear
from samediff.ops.table import Tensor

_Tensors = list[Tensor]
_Enter = Callable[[Sequence[Tensor], Tensor, Tensor], tuple[_Tensors, Tensor]]
"""Runs a body: `(arguments, fault, turn) -> (results, fault)`."""


def step(node: Node, routines: Sequence[Routine]) -> Step:
    """The step of a node, given a routine for each of its bodies."""
    params = {param for body in node.bodies for param in body.params}
    known = unique(value for routine in routines for value in routine.known)
    free = (value for routine in routines for value in routine.free if value not in params)

    def run(env: Env, frame: Frame) -> _Tensors:
        pairs = zip(node.bodies, routines, strict=True)
        bodies = [partial(_enter, node, body, routine, env, frame) for body, routine in pairs]
        inputs = [env[value] for value in node.inputs]
        return STEPS[node.op](node, inputs, frame, *bodies)

    return Step(
        node,
        run,
        unique([*node.reads, *free]),
        node.outputs,
        tuple(value for value in known if value not in params),
        eager=any(routine.eager for routine in routines) or not params.isdisjoint(known),
        draws=any(routine.draws for routine in routines),
    )


def _enter(
    node: Node,
    body: Body,
    routine: Routine,
    env: Env,
    frame: Frame,
    arguments: Sequence[Tensor],
    fault: Tensor,
    turn: Tensor,
) -> tuple[_Tensors, Tensor]:
    inner = frame.inner(fault=fault)
    if routine.draws and "stream" in node.attributes:  # Each turn and each call draws anew.
        key = jax.random.fold_in(frame.key, node.attributes["stream"])
        inner.key = jax.random.fold_in(key, turn)
    given = {value: env[value] for value in routine.free if value not in body.params}
    return routine(given | dict(zip(body.params, arguments, strict=True)), inner), inner.fault


def _cond(node: Node, inputs: _Tensors, frame: Frame, true: _Enter, false: _Enter) -> _Tensors:
    condition = inputs[0].reshape(())
    if isinstance(condition, jax.core.Tracer):
        results, frame.fault = jax.lax.cond(condition, true, false, (), frame.fault, 0)
    else:
        results, frame.fault = (true if condition else false)((), frame.fault, 0)
    return list(results)


def _call(node: Node, inputs: _Tensors, frame: Frame, body: _Enter) -> _Tensors:
    results, frame.fault = body(inputs, frame.fault, 0)
    return results


def _while(node: Node, inputs: _Tensors, frame: Frame, test: _Enter, body: _Enter) -> _Tensors:
    bound = node.attributes["max_turns"]

    def tested(state: _Tensors, fault: Tensor, turn: Tensor) -> tuple[Tensor, ...]:
        (more,), fault = test(state, fault, turn)
        return jnp.reshape(more, ()) & is_clear(fault), state, fault, turn

    def advance(carry: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        _, state, fault, turn = carry
        return tested(*body(state, fault, turn), turn + 1)

    def goes_on(carry: tuple[Tensor, ...]) -> Tensor:
        return carry[0] if bound is None else carry[0] & (carry[-1] < bound)

    def maybe_advance(carry: tuple[Tensor, ...], _: None) -> tuple[Tensor, None]:
        return jax.lax.cond(carry[0], advance, lambda same: same, carry), None

    carry = tested(inputs, frame.fault, jnp.zeros((), jnp.int32))
    if bound is not None and frame.differentiating:  # Only a loop of fixed length runs backwards.
        carry, _ = jax.lax.scan(maybe_advance, carry, length=bound)
    else:
        carry = jax.lax.while_loop(goes_on, advance, carry)
    more, state, frame.fault, _ = carry
    if bound is not None:
        text = f"its condition still holds after max_turns={bound} turns. Raise `max_turns`."
        frame.check(~more, Problem(DataError, node, text))
    return list(state)


def _scan(node: Node, inputs: _Tensors, frame: Frame, body: _Enter) -> _Tensors:
    carried = node.attributes["carried"]

    def advance(carry: tuple[Tensor, ...], items: _Tensors) -> tuple[Tensor, _Tensors]:
        state, fault, turn = carry
        results, fault = body([*state, *items], fault, turn)
        return (results[:carried], fault, turn + 1), results[carried:]

    start = inputs[:carried], frame.fault, jnp.zeros((), jnp.int32)
    (state, frame.fault, _), stacked = jax.lax.scan(
        advance, start, inputs[carried:], reverse=node.attributes["reverse"]
    )
    return [*state, *stacked]


STEPS: dict[str, Callable[..., _Tensors]] = {
    "call": _call,
    "cond": _cond,
    "scan": _scan,
    "while_loop": _while,
}
