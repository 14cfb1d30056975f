"""From a `FlatGraph` to a `SameDiff`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from samediff import ops
from samediff.errors import FormatError, SameDiffError, UnsupportedError
from samediff.formats.flat_graph import dataflow, training
from samediff.formats.flat_graph.readers import READERS, Call
from samediff.formats.flat_graph.schema import CUSTOM, TEXT, TRAINING, FlatGraph, FlatNode
from samediff.graph import SameDiff, SDVariable
from samediff.graph.intake import DTYPES
from samediff.ops.table import MISFITS, is_float

MOST_TRIED = 2**26
_TRIED = ("listdiff", "dynamic_partition", "dynamic_stitch", "non_max_suppression")
"""The sizes of their results depend on the data, so adding them runs them on zeros."""
_TIME_AXES = (0, 1, 2, 0)
"""For each of `lstmLayer`'s layouts."""


def to_samediff(flat: FlatGraph) -> SameDiff:
    config = training.parse(flat.training)
    nodes = _alive(flat.nodes)
    missing = {node.op for node in nodes if node.op.lower() not in {*READERS, *dataflow.ROLES}}
    lacking = [f"the op {name}" for name in sorted(missing)] + config.lacking
    if lacking:
        raise UnsupportedError(", ".join(lacking))
    reader = _Reader(flat, config)
    with _blaming("its control flow"):
        dataflow.build(reader.sd, reader.steps(nodes), reader.given, reader.named)
        reader.add_dependencies(nodes)
    with _blaming("its training configuration"):
        training.restore(reader.sd, config, flat)
    return reader.sd


def _alive(nodes: Sequence[FlatNode]) -> list[FlatNode]:
    """A node replaces one of its name. And DL4J's loops have a counter that nothing needs."""
    nodes = [*{node.name: node for node in nodes}.values()]
    dead = {n.outputs[0] for n in nodes if n.op == "merge" and n.outputs[:1] == n.inputs[1:]}
    return [node for node in nodes if dead.isdisjoint(node.inputs)]


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except (FormatError, UnsupportedError):
        raise
    except (SameDiffError, *MISFITS, KeyError, AttributeError, RuntimeError) as error:
        raise FormatError(f"{place} does not fit together ({error})") from error


class _Reader:
    def __init__(self, flat: FlatGraph, config: training.Config) -> None:
        self._flat, self._claimed = flat, set[SDVariable]()
        by_weight = sorted(flat.variables.values(), key=lambda v: v.kind == "constant")
        floats = (v.dtype for v in by_weight if v.dtype is not None and is_float(v.dtype))
        self.sd = SameDiff(dtype=next(floats, "float32"))
        self.given: dict[str, Any] = {}
        for name, variable in flat.variables.items():
            with _blaming(f"the variable {name!r}"):
                if variable.array is not None:
                    self.given[name] = self._stored(name, variable.array, variable.kind)
                elif variable.kind == "placeholder":
                    self.given[name] = self._placeholder(name, config)
        self._claimed.update(self.given.values())

    def _stored(self, name: str, array: Any, kind: str) -> SDVariable | None:
        if array.dtype == TEXT:
            return None
        dtype = DTYPES[array.dtype.name]
        trains = kind == "variable" and is_float(dtype)
        self._vacate(name)
        value = self.sd._graph.add_stored(
            name, "variable" if trains else "constant", np.array(array, dtype, order="C")
        )
        return self.sd._variable(value)

    def _placeholder(self, name: str, config: training.Config) -> SDVariable:
        """DL4J never checks a placeholder's shape, and files state sizes that their data lacks."""
        variable = self._flat.variables[name]
        if name.endswith(TRAINING):
            return self.named(name, self.sd.training)  # type: ignore[no-any-return]
        if variable.dtype is None or variable.dtype == TEXT:
            raise UnsupportedError(f"the placeholder {name!r}, which does not hold numbers")
        shape, is_data = variable.shape, any(name in names for names in config.data.values())
        free = {0} if is_data else set()
        for node in self._flat.nodes if is_data else ():
            if node.op == "lstmLayer" and node.inputs[:1] == [name]:
                free.add(_TIME_AXES[node.ints[0]])
        sizes = shape and [None if axis in free else n for axis, n in enumerate(shape)]
        self._vacate(name)
        return self.sd.placeholder(name, None if is_data and not shape else sizes, variable.dtype)

    def steps(self, nodes: Sequence[FlatNode]) -> list[dataflow.Step]:
        firsts = {node.name: node.outputs[0] for node in nodes if node.outputs}
        steps = []
        for node in nodes:
            stored = (self._flat.variables[name] for name in node.inputs if name in self.given)
            waits = [*node.after, *(name for variable in stored for name in variable.after)]
            step = dataflow.Step(node.name, node.inputs, node.outputs)
            step.after = [firsts[name] for name in waits if name in firsts]
            if node.op in dataflow.ROLES:
                step.role = node.op
                step.frame = str(node.properties.get("frameName") or node.ints)
                step.max_turns = int(node.floats[0]) if node.floats else None
            else:
                step.build = partial(self._build, node)
            steps.append(step)
        return [step for step in steps if step.outputs]

    def _build(self, node: FlatNode, *inputs: Any) -> Sequence[Any]:
        declared = [getattr(self._flat.variables.get(y), "dtype", None) for y in node.outputs]
        first = self.sd.dtype if declared[0] is None else declared[0].name
        with _blaming(f"the op {node.name!r} ({node.op})"), self.sd.name_scope(node.outputs[0]):
            inputs = _one_width(inputs, declared[0])
            _check_sizes(node, inputs)
            results = READERS[node.op.lower()](Call(self.sd, node, first), *inputs)
            results = list(results) if isinstance(results, list | tuple) else [results]
            if node.family == CUSTOM:  # DL4J gives these ops' results the declared types.
                return [_typed(*pair) for pair in zip(results, declared, strict=False)]
        return results

    def named(self, name: str, result: Any) -> Any:
        if not isinstance(result, SDVariable):
            return result
        if result in self._claimed:
            result = ops.base.identity(result)
        self._vacate(name)
        self._claimed.add(result)
        return result.rename(name)

    def _vacate(self, name: str) -> None:
        """The file's names win over the automatic ones."""
        if name in self.sd:
            self.sd[name].rename(self.sd._graph.automatic_name(name))

    def add_dependencies(self, nodes: Sequence[FlatNode]) -> None:
        """Of what an op waits for, only assertions have an effect here."""
        checks = {n.name: n.outputs for n in nodes if n.op.lower() in ("assert", "noop")}
        for node in nodes:
            waits = [y for name in node.after for y in checks.get(name, ()) if y in self.sd]
            for y in (self.sd[name] for name in node.outputs if waits and name in self.sd):
                if y.op:
                    y.add_control_dependency(*map(self.sd.__getitem__, waits))


def _check_sizes(node: FlatNode, inputs: Sequence[Any]) -> None:
    is_tried = node.op.lower() in _TRIED or (node.op == "Where" and len(inputs) == 1)
    for x in inputs if is_tried else ():
        if (count := math.prod(n or 1 for n in x.shape or ())) > MOST_TRIED:
            raise FormatError(
                f"the op {node.name!r} takes {count:,} values, where the limit is {MOST_TRIED:,}"
            )


def _one_width(inputs: Sequence[Any], declared: np.dtype[Any] | None) -> tuple[Any, ...]:
    """DL4J lets floats of several widths meet."""
    widths = {x.dtype for x in inputs if isinstance(x, SDVariable) and is_float(x.dtype)}
    if len(widths) < 2:
        return tuple(inputs)
    dtype = declared if declared in widths else max(widths, key=lambda d: (d.itemsize, d.name))
    return tuple(_typed(x, dtype) if getattr(x, "dtype", 0) in widths else x for x in inputs)


def _typed(x: Any, dtype: np.dtype[Any] | None) -> Any:
    is_right = not isinstance(x, SDVariable) or dtype is None or dtype in (x.dtype, TEXT)
    return x if is_right else x.astype(dtype)
