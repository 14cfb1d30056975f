"""A traced function as one flat list of steps, which can be searched and then traced again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from samediff.kernels.steps import Step, Value
from samediff.kernels.transposing import Postponer

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_CONTROL_FLOW = {"scan", "while", "cond"}


class OpaqueError(Exception):
    """The function has effects, or holds others in a way that is not known here."""


class Call(NamedTuple):
    """Another way to the outputs of a step: `function(arrays)`, where that maps `reads`."""

    reads: Sequence[Value]
    function: Callable[[Mapping[Value, Any]], Any]


Rule = Callable[[Step], Call | None]


class Program:
    """A jaxpr with its calls inlined, and with each step replaced that a rule knows better.

    The rules see the last step first. A step that nothing reads any more is left out.
    """

    def __init__(self, closed: Any, rules: Iterable[Rule], *, inner: bool = False) -> None:
        if closed.effects:
            raise OpaqueError("a callback or a print")
        self._rules = tuple(rules)
        self.steps: list[Step] = []
        types = enumerate(closed.in_avals)
        self.arguments = [Value(aval, place=None if inner else place) for place, aval in types]
        results = self._read(closed, self.arguments)
        self.steps, self.results = Postponer().rewritten(self.steps, results)
        self.changed = False
        self.wanted = set(self.results)
        """The values that are needed, now that the rules have had their say."""
        self._count_uses()
        self._calls = [*self._choose()][::-1]

    def __call__(self, *arguments: Any) -> list[Any]:
        arrays = _Arrays(zip(self.arguments, arguments, strict=True))
        for step, call in self._calls:
            results = call.function(arrays)
            several = step.equation.primitive.multiple_results
            arrays.update(zip(step.outputs, results if several else [results], strict=True))
        return [arrays[value] for value in self.results]

    def _read(self, closed: Any, arguments: Sequence[Value]) -> list[Value]:
        jaxpr = closed.jaxpr
        values = dict(zip(jaxpr.invars, arguments, strict=True))
        for var, constant in zip(jaxpr.constvars, closed.consts, strict=True):
            values[var] = Value(var.aval, constant=constant)

        def value(atom: Any) -> Value:
            return (
                Value(atom.aval, constant=atom.val) if isinstance(atom, Literal) else values[atom]
            )

        for equation in jaxpr.eqns:
            step = Step(equation, [*map(value, equation.invars)])
            if step.name in _CALLS:
                step.outputs = self._read(equation.params[_CALLS[step.name]], step.inputs)
            else:
                step.outputs = [Value(var.aval, step) for var in equation.outvars]
                self.steps.append(step)
            values.update(zip(equation.outvars, step.outputs, strict=True))
        return [*map(value, jaxpr.outvars)]

    def _count_uses(self) -> None:
        for value in self.results:
            value.uses += 1
        for step in reversed(self.steps):
            for value in step.inputs if any(x.uses for x in step.outputs) else ():
                value.uses += 1

    def _choose(self) -> Iterator[tuple[Step, Call]]:
        for step in reversed(self.steps):
            if not self.wanted.isdisjoint(step.outputs):
                call = next(filter(None, (rule(step) for rule in self._rules)), None)
                self.changed |= call is not None
                call = call or self._as_it_is(step)
                self.wanted.update(call.reads)
                yield step, call

    def _as_it_is(self, step: Step) -> Call:
        def program(param: Any) -> Any:
            if isinstance(param, ClosedJaxpr) and step.name in _CONTROL_FLOW:
                inner = Program(param, self._rules, inner=True)
                self.changed |= inner.changed
                return jax.make_jaxpr(inner)(*param.in_avals) if inner.changed else param
            if isinstance(param, ClosedJaxpr | Jaxpr) and not _binds_plainly(step):
                raise OpaqueError(f"JAX's {step.name!r}")
            return param

        params = {
            key: tuple(map(program, param)) if key == "branches" else program(param)
            for key, param in step.params.items()
        }

        def bind(arrays: Mapping[Value, Any]) -> Any:
            with step.equation.ctx.manager:
                return step.equation.primitive.bind(*(arrays[x] for x in step.inputs), **params)

        return Call(step.inputs, bind)


def _binds_plainly(step: Step) -> bool:
    """Whether the jaxpr among the parameters only combines two numbers."""
    return step.name.startswith(("scatter", "reduce"))


class _Arrays(dict[Value, Any]):
    def __missing__(self, value: Value) -> Any:
        if value.constant is None:
            raise KeyError(value)
        return value.constant
