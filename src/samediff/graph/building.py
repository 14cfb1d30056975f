"""The half of `SameDiff` that builds: variables by name, gradients and control flow."""

import difflib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import jax
import numpy as np

from samediff import initializers, ops
from samediff.config import number
from samediff.errors import ConfigError, SameDiffError, choices
from samediff.graph import control, edits, gradients, intake
from samediff.graph.builder import Graph
from samediff.graph.model import Kind, Value
from samediff.graph.runner import Runner
from samediff.graph.tensor_array import TensorArray
from samediff.graph.training import losses_of
from samediff.graph.variable import SDVariable
from samediff.ops.table import Op, Tensor

if TYPE_CHECKING:
    from samediff.graph.samediff import SameDiff

Named = str | SDVariable

_NAMES_OFFERED = 20
_FILLER = number("or the name of an initializer", lambda v: True)


class _NoSuchVariableError(ConfigError, KeyError):
    __str__ = SameDiffError.__str__


class Building:
    """Turns users' variables into the graph's values, and back."""

    _graph: Graph
    _runner: Runner

    def _start(self, graph: Graph, seed: int) -> None:
        self._graph, self._runner = graph, Runner(graph, seed)
        self._variables: dict[Value, SDVariable] = {}
        self._gradients: dict[tuple[Any, ...], Value] = {}

    # Variables

    def placeholder(
        self, name: str, shape: Sequence[int | None] | None = None, dtype: Any = None
    ) -> SDVariable:
        """An input. None stands for a size, or as `shape` for a rank, that may vary."""
        name, place = self._graph.new_name(name), f"placeholder {name!r}"
        kind = self._graph.floats if dtype is None else intake.dtype_of(dtype, place)
        value = Value(name, "placeholder", kind, intake.shape_of(shape, place))
        return self._variable(self._graph.register(value))

    def var(
        self,
        name: str,
        value: Any = None,
        *,
        shape: Sequence[int] | None = None,
        init: str | float | initializers.Initializer | None = None,
        dtype: Any = None,
    ) -> SDVariable:
        """An array that training changes: a copy of `value`, or one of `shape`.

        `init` fills the latter: a number, a weight initializer or its name (by default
        "xavier"), for which the last axis is the outputs and the others are the inputs.
        """
        if (value is None) == (shape is None) or (value is not None and init is not None):
            raise ConfigError(
                f"Variable {name!r} takes either an array or a `shape` with its `init`. Write "
                f'sd.var({name!r}, array) or sd.var({name!r}, shape=(4, 3), init="xavier").'
            )
        if shape is not None:
            value = self._drawn(name, shape, "xavier" if init is None else init)
        if dtype is None and (shape is not None or not hasattr(value, "dtype")):
            dtype = self._graph.floats
        return self._stored(name, "variable", value, dtype)

    def constant(self, name: str, value: Any, *, dtype: Any = None) -> SDVariable:
        """An array that training leaves alone. Ops make their own of the arrays they are given."""
        return self._stored(name, "constant", value, dtype)

    def key(self) -> SDVariable:
        """A key for one random op. It is new in each run, each step and each turn of a loop."""
        return self._variable(self._graph.key())

    @property
    def training(self) -> SDVariable:
        """A boolean that is true in `fit`, and in runs with `training=True`."""
        return self._variable(self._graph.training())

    def tensor_array(self, size: Any, shape: Sequence[Any] = (), dtype: Any = None) -> TensorArray:
        """Room for `size` tensors of `shape`, which are zeros at first. Sizes may be variables."""
        if not isinstance(shape, tuple | list):
            raise ConfigError(f"`shape` of tensor_array must be a tuple, but got {shape!r}.")
        zero = self._graph.as_value(
            np.zeros((), kind := intake.dtype_of(dtype or self._graph.floats, "tensor_array")), kind
        )
        return TensorArray(ops.base.broadcast_to(self._variable(zero), shape=(size, *shape)))

    @contextmanager
    def name_scope(self, name: str) -> Iterator[None]:
        """Within the block, new names start with `name` and a slash."""
        if not isinstance(name, str) or not name:
            raise ConfigError(f"A name scope must be text that is not empty, but got {name!r}.")
        outer = self._graph.prefix
        self._graph.prefix += f"{name}/"
        try:
            yield
        finally:
            self._graph.prefix = outer

    def remove(self, *variables: Named) -> None:
        """Take out variables that nothing else reads, with the other results of their ops."""
        edits.remove(self._graph, [*map(self._value, variables)])

    def __getitem__(self, name: str) -> SDVariable:
        return self._variable(self._value(name))

    def __contains__(self, name: object) -> bool:
        if isinstance(name, SDVariable):
            return name.graph is self and self._graph.holds(name._value)
        return name in self._graph.values

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._graph.values))

    def variables(self, kind: str | None = None) -> list[SDVariable]:
        """All variables in the order that they were added, or those of one kind."""
        kinds = ("variable", "constant", "placeholder", "array")
        if kind not in (None, *kinds):
            raise ConfigError(f"There is no kind {kind!r}. {choices(kind, kinds)}")
        return [self._variable(v) for v in self._graph.values.values() if kind in (None, v.kind)]

    @property
    def losses(self) -> tuple[SDVariable, ...]:
        """The variables that are marked as losses."""
        return tuple(map(self._variable, self._graph.losses))

    # Gradients and control flow

    def differentiate(self, of: Named, wrt: Named | Sequence[Named]) -> Any:
        """The gradient of the sum of `of` by a variable; by a list of them, a list."""
        several = isinstance(wrt, list | tuple)
        values = [*map(self._value, cast("Sequence[Named]", wrt if several else [wrt]))]
        results = [*map(self._variable, self._add_gradients([self._value(of)], values))]
        return results if several else results[0]

    def cond(self, condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        """The results of one of two functions. A run computes only the branch that it takes."""
        return self._control(control.cond, [if_true, if_false], condition)

    def while_loop(
        self,
        condition: Callable[..., Any],
        body: Callable[..., Any],
        state: Any,
        *,
        max_turns: int | None = None,
    ) -> Any:
        """Replace `state` by `body(*state)` while `condition(*state)` holds, and return it.

        A gradient needs `max_turns`. A run that would take more turns is an error.
        """
        return self._control(control.while_loop, [condition, body], state, max_turns)

    def scan(
        self, body: Callable[[Any, Any], Any], state: Any, sequences: Any, *, reverse: bool = False
    ) -> tuple[Any, Any]:
        """Walk along the first axis of `sequences` with `body(state, item) -> (state, output)`.

        Returns the last state and the stacked outputs.
        """
        results: tuple[Any, Any] = self._control(control.scan, [body], state, sequences, reverse)
        return results

    def function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A decorator: the function's ops become a sub-graph, which its calls share.

        There is one for each combination of the arguments' shapes and types. Integers, booleans
        and text count by their value, and reach the function as they are.
        """
        sub_graph = control.SubGraph(self._graph, self._for_values(function))

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._graph.all_or_nothing():
                return self._wrapped(sub_graph(*self._unwrapped(args), **self._unwrapped(kwargs)))

        return call

    # Between variables and values

    def _variable(self, value: Value) -> SDVariable:
        if value not in self._variables:
            self._variables[value] = SDVariable(cast("SameDiff", self), value)
        return self._variables[value]

    def _value(self, named: object) -> Value:
        values = self._graph.values
        if not isinstance(named, SDVariable):
            if isinstance(named, str) and named in values:
                return values[named]
            near = dict.fromkeys([*difflib.get_close_matches(str(named), values), *values])
            hint = choices(named, list(near)[:_NAMES_OFFERED])
            raise _NoSuchVariableError(f"The graph has no variable named {named!r}. {hint}")
        if named.graph is not self:
            raise ConfigError(
                f"{named.name!r} belongs to another graph. Build both in one SameDiff, or pass "
                "its `eval()` as an array."
            )
        if not self._graph.holds(named._value):
            raise ConfigError(f"{named.name!r} is no longer in the graph. Add it again.")
        return named._value

    def _add_op(self, op: Op, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Tensor:
        def unwrapped(item: Any) -> Any:
            if isinstance(item, tuple):
                return tuple(map(unwrapped, item))
            return self._value(item) if isinstance(item, SDVariable) else item

        settings = {key: unwrapped(setting) for key, setting in attributes.items()}
        return self._wrapped(self._graph.add_op(op, unwrapped(tuple(inputs)), settings))

    def _control(self, add: Callable[..., Any], functions: Sequence[Any], *arguments: Any) -> Any:
        converted = [*map(self._for_values, functions), *self._unwrapped(arguments)]
        with self._graph.all_or_nothing():
            return self._wrapped(add(self._graph, *converted))

    def _for_values(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(function):
            raise ConfigError(
                f"Control flow takes a function that builds each part, but got {function!r}. "
                "Put `lambda:` before it."
            )
        return lambda *args, **kwargs: self._unwrapped(
            function(*self._wrapped(args), **self._wrapped(kwargs))
        )

    def _wrapped(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: self._variable(x) if isinstance(x, Value) else x, tree)

    def _unwrapped(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: self._value(x) if isinstance(x, SDVariable) else x, tree)

    def _gradient_of(self, value: Value) -> SDVariable:
        graph = self._graph
        known = self._gradients.get(key := (value, graph.scope, graph.edits, *losses_of(graph)))
        if known is None or not graph.holds(known):
            known = self._gradients[key] = self._add_gradients(graph.losses, [value])[0]
        return self._variable(known)

    def _add_gradients(self, losses: Sequence[Value], wrt: Sequence[Value]) -> tuple[Value, ...]:
        node = gradients.node([*map(self._graph.visible, losses)], [*map(self._graph.visible, wrt)])
        return self._graph.add_node(node, [(value.dtype, value.shape) for value in wrt])

    def _stored(self, name: str, kind: Kind, value: Any, dtype: Any) -> SDVariable:
        full = self._graph.new_name(name)
        array = intake.new_array(value, f"{kind} {full!r}", self._graph.floats, dtype)
        if kind == "variable":
            edits.check_trainable(full, array.dtype)
        return self._variable(self._graph.add_stored(full, kind, array))

    def _drawn(
        self, name: str, shape: Sequence[int], init: str | float | initializers.Initializer
    ) -> Any:
        sizes = intake.shape_of(shape, f"variable {name!r}")
        if sizes is None or None in sizes:
            raise ConfigError(f"Variable {name!r} needs every size, but got {shape}. State them.")
        if not isinstance(init, str | initializers.Initializer):
            return np.full(shape, _FILLER.check(init, f"`init` of variable {name!r}"))
        checked = initializers.INIT.check(init, f"`init` of variable {name!r}")
        # The draw depends on the name alone, so it stays the same when others are added.
        rng = np.random.default_rng([self._runner.seed, *self._graph.new_name(name).encode()])
        return initializers.first_values_outputs_last(checked, rng, tuple(shape))
