"""Running a jaxpr on wires."""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from jax.interpreters.partial_eval import dce_jaxpr

from samediff.errors import UnsupportedError
from samediff.formats.onnx_export import control
from samediff.formats.onnx_export.primitives import PRIMITIVES, Equation
from samediff.formats.onnx_export.wires import Builder, Wire
from samediff.graph.plan import engine
from samediff.kernels.primitive import KERNELS

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: lambda x, power: math.prod([x] * power),
}


def _carry_bounds(params: Mapping[str, Any]) -> tuple[int, int]:
    """Where a scan's carry starts and ends among its inputs. Newer JAX tells it by a tree."""
    if "ft_in" in params:
        fixed, carried, _ = map(len, params["ft_in"].unpack())
    else:
        fixed, carried = params["num_consts"], params["num_carry"]
    return fixed, fixed + carried


class Interpreter:
    def __init__(self, g: Builder, symbols: Mapping[str, tuple[Wire, int]]) -> None:
        """Each symbol is the size of an axis of a wire."""
        self._g, self._symbols = g, symbols

    def run(self, closed: Any, arguments: Sequence[Wire]) -> list[Wire]:
        wanted = [True] * len(closed.jaxpr.outvars)
        jaxpr: Any = dce_jaxpr(closed.jaxpr, wanted, instantiate=True)[0]
        env = dict(zip(jaxpr.constvars, map(self._g.constant, closed.consts), strict=True))
        env |= zip(jaxpr.invars, arguments, strict=True)

        def read(atom: Any) -> Wire:
            is_literal = isinstance(atom, Literal)
            return self._g.constant(atom.val, atom.aval.dtype) if is_literal else env[atom]

        for eqn in jaxpr.eqns:
            results = self._equation(eqn, [*map(read, eqn.invars)])
            results = [results] if isinstance(results, Wire) else results
            env |= {v: y.cast(v.aval.dtype) for v, y in zip(eqn.outvars, results, strict=True)}
        return [*map(read, jaxpr.outvars)]

    def _equation(self, eqn: Any, inputs: list[Wire]) -> Wire | Sequence[Wire]:
        name, params = eqn.primitive.name, eqn.params
        if name in _CALLS:
            return self.run(params[_CALLS[name]], inputs)
        if name == "scan":
            first, last = _carry_bounds(params)
            sequences = inputs[last:] or [self._g.arange(self._size(params["length"]))]

            def turn(given: list[Wire]) -> list[Wire]:
                return self.run(params["jaxpr"], [*inputs[:first], *given][: len(inputs)])

            return control.scan(inputs[first:last], sequences, turn, params["reverse"])
        if name == "cond" and params.get("branches_platforms"):  # The last is for any platform.
            return self.run(params["branches"][-1], inputs[1:])
        if name not in PRIMITIVES and name in KERNELS:
            trace = jax.make_jaxpr(partial(KERNELS[name].twin, **params))
            with engine():
                twin = trace(*(atom.aval for atom in eqn.invars))
            return self.run(twin, inputs)
        if name not in PRIMITIVES:
            raise UnsupportedError(f"ONNX has no operator for its step {name!r}")
        shapes = [atom.aval.shape for atom in eqn.invars]
        equation = Equation(self._g, shapes, eqn.outvars[0].aval, params, self._size)
        return PRIMITIVES[name](equation, *inputs)

    def _size(self, size: Any) -> Any:
        """A number, or a wire that computes a symbolic size from the text that JAX gives for it."""
        if not jax.export.is_symbolic_dim(size):
            return int(size)
        return self._evaluate(ast.parse(str(size).replace("^", "**"), mode="eval").body)

    def _evaluate(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Name(name):
                x, axis = self._symbols[name]
                return x.size(axis)
            case ast.BinOp(left, sign, right):
                return _ARITHMETIC[type(sign)](self._evaluate(left), self._evaluate(right))
            case ast.UnaryOp(ast.USub(), operand):
                return -1 * self._evaluate(operand)
            case ast.Call(ast.Name(name), arguments):
                a, b = map(partial(self._g.wire, dtype=np.int64), map(self._evaluate, arguments))
                return a // b if name == "floordiv" else a.op(name.title(), b)
        return ast.literal_eval(tree)
