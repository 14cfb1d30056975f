"""Following a graph from its placeholders to its outputs, on trial sizes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from samediff.errors import SameDiffError, UnsupportedError
from samediff.formats.lifting import pointwise, recurrent, windows
from samediff.formats.lifting.draft import Draft, Fixed, Part, View
from samediff.formats.lifting.moves import JOINS, MOVES, check_bounds
from samediff.formats.lifting.routing import take_as_it_is
from samediff.graph import SameDiff
from samediff.graph.model import Node, Value, depends_on, order, substitute
from samediff.graph.plan import engine
from samediff.nn.inputs import of_shape
from samediff.ops.checks import collecting
from samediff.ops.table import MISFITS, OPS, evaluate, is_float, plain, shell

RULES = {**pointwise.RULES, **recurrent.RULES, **windows.RULES}

_BATCHES = (2, 3)
_FREE_SIZES = (64, 96)  # Both can be halved five times.
_PLACES_SHOWN = 3
_NO_LOG_SOFTMAX = "log_softmax: DL4J has no such activation; export the logits, or their softmax"
_LOST = object()
"""What follows from an op that has been reported."""


def last_values(sd: SameDiff) -> list[Value]:
    """The results of the ops that depend on a placeholder, and that nothing reads."""
    values = [value for value in sd._graph.values.values() if value.scope is None]
    read = {source.node for value in values if value.node for source in value.node.reads}
    fed = {value for value in values if value.kind == "placeholder"}
    return [y for y in values if y.node and y.node not in read and depends_on([y], fed)]


class Walk:
    """The parts that give `outputs`, or else the `problems`."""

    def __init__(self, sd: SameDiff, outputs: Sequence[Value]) -> None:
        self._read = sd._graph.store.read
        self._found: dict[Value, Any] = {}
        self.problems: dict[str, list[str]] = defaultdict(list)
        """The places of each thing that layers cannot express."""
        self.inputs: dict[str, Part] = {}
        self.outputs: dict[str, Part] = {}
        self.dtype = next((y.dtype.name for y in outputs if is_float(y.dtype)), sd.dtype)

        nodes = order(outputs)
        wraps = {node: ids for node in nodes if (ids := _wrapped_ids(node))}
        skipped = {x.node for node in wraps for x in node.inputs[:2]}
        readers = Counter([*outputs, *(value for node in nodes for value in node.reads)])
        self._start([x._value for x in sd.variables("placeholder") if x._value in readers])
        if not self.inputs and not self.problems:
            self.problems["no output depends on a placeholder"] = []
        for node in (node for node in nodes if node not in skipped):
            results = [self._of(wraps[node])] if node in wraps else self._follow(node)
            self._found.update(zip(node.outputs, results, strict=True))
            readers.subtract(node.reads)
            for value in (value for value in node.reads if not readers[value]):
                self._found.pop(value, None)  # Tags take more room than the data itself.
        for value in outputs:
            self._finish(value)
        for node in filter(_ends_log_softmax, nodes):
            self._report_as_one(node.outputs[0].name, _NO_LOG_SOFTMAX)

    def report(self) -> Iterator[str]:
        for problem, places in self.problems.items():
            more = f" and {len(places) - _PLACES_SHOWN} more" if places[_PLACES_SHOWN:] else ""
            at = f" (at {', '.join(map(repr, places[:_PLACES_SHOWN]))}{more})"
            yield problem + (at if places else "")

    def _report_as_one(self, name: str, problem: str) -> None:
        """Put `problem` in the place of those of the ops that one op of the source has become."""
        others = {
            other: [place for place in places if not place.startswith(f"{name}/")]
            for other, places in self.problems.items()
        }
        if others != self.problems:
            self.problems = defaultdict(list, {other: x for other, x in others.items() if x})
            self.problems[problem].append(name)

    def _start(self, placeholders: Sequence[Value]) -> None:
        shapes = [x.shape for x in placeholders if x.shape]
        stated = next((shape[0] for shape in shapes if shape[0]), None)
        trials = 2 if any(None in shape for shape in shapes) else 1
        self._draft = Draft([stated or n for n in _BATCHES[:trials]])
        for x in placeholders:
            try:
                self._found[x] = self._input(x, stated, _FREE_SIZES[:trials])
            except UnsupportedError as error:
                self.problems[str(error)].append(x.name)
                self._found[x] = _LOST

    def _input(self, x: Value, batch: int | None, free: Sequence[int]) -> View:
        """Ids have no axis of features, which their input type does."""
        if x.shape is None:
            raise UnsupportedError("an input of unknown shape")
        are_ids = x.dtype.kind == "i" and len(x.shape) in (1, 2)
        if (
            not (are_ids or 2 <= len(x.shape) <= 5)
            or 0 in x.shape
            or x.shape[0] not in (batch, None)
        ):
            raise UnsupportedError("an input that is not a batch of examples with one to four axes")
        shapes = [(*(n or size for n in x.shape[1:]), *[1] * are_ids) for size in free]
        part = self.inputs[x.name] = self._draft.start(shapes)
        if not are_ids:
            return self._draft.view(part)
        part.kinds, part.is_settled = [of_shape(shape, True) for shape in shapes], True
        return self._draft.view(part).moved(lambda tags: tags[..., 0])

    def _finish(self, value: Value) -> None:
        try:
            if isinstance(found := self._of(value), UnsupportedError):
                raise found
            if isinstance(found, Fixed) or (found is not _LOST and not is_float(value.dtype)):
                raise UnsupportedError("an output that is not floats computed from the inputs")
            if found is not _LOST:
                self.outputs[value.name] = take_as_it_is(self._draft, found)
        except SameDiffError as error:
            self.problems[str(error)].append(value.name)

    def _of(self, x: Any) -> Any:
        if not isinstance(x, Value):
            return None if x is None else Fixed([x] * len(self._draft.batches))
        if x not in self._found:
            self._found[x] = Fixed([self._read(x)] * len(self._draft.batches))
        return self._found[x]

    def _follow(self, node: Node) -> Sequence[Any]:
        given = [*map(self._of, (*node.inputs, *node.known))]
        lost = [_LOST] * len(node.outputs)
        for reason in (x for x in given if isinstance(x, UnsupportedError)):
            self.problems[str(reason)].append(node.outputs[0].name)
            return lost
        is_lost = any(x is _LOST for x in given)
        try:
            if node.op not in OPS or node.after:
                raise UnsupportedError("assertions, branches, loops and random draws have no layer")
            if OPS[node.op].reads_shapes or not (
                is_lost or any(isinstance(x, View) for x in given)
            ):
                return lost if is_lost else self._computed(node)
            if node.op not in (*RULES, *MOVES, "base.cast"):
                if is_lost and not node.outputs[0].is_inexact:  # It may be arithmetic on sizes.
                    return lost
                raise UnsupportedError("no layer computes it")
            return lost if is_lost else self._lifted(node)
        except (SameDiffError, *MISFITS) as error:
            self.problems[f"{node.op}: {error}"].append(node.outputs[0].name)
        with suppress(SameDiffError, KeyError, AttributeError, *MISFITS):
            return self._stand_ins(node)
        return lost

    def _attributes(self, node: Node, trial: int) -> dict[str, Any]:
        def content(value: Value) -> Any:
            if not isinstance(found := self._of(value), Fixed):
                raise UnsupportedError("a setting that depends on the data")
            return found.arrays[trial]

        return {k: plain(substitute(v, content), k, node.op) for k, v in node.attributes.items()}

    def _arrays(self, node: Node, trial: int) -> list[Any]:
        found = map(self._of, node.inputs)
        return [x and (x.tags if isinstance(x, View) else x.arrays)[trial] for x in found]

    def _computed(self, node: Node) -> list[Fixed]:
        """What follows from weights alone is computed once for all trials."""
        entry, trials = OPS[node.op], len(self._draft.batches)
        given = filter(None, map(self._of, (*node.inputs, *node.known)))
        varies = any(isinstance(x, View) or x.arrays[0] is not x.arrays[-1] for x in given)
        results = []
        for trial in range(trials if varies else 1):
            arrays, settings = self._arrays(node, trial), self._attributes(node, trial)
            if entry.reads_shapes or node.op in MOVES:
                ys = MOVES.get(node.op, entry.compute)(*arrays, **settings)
            else:
                with engine():
                    tensors = [x if x is None else jnp.asarray(x) for x in arrays]
                    ys = evaluate(entry, tensors, settings)
            pairs = zip(jax.tree.leaves(ys), node.outputs, strict=True)
            results.append([np.asarray(y, value.dtype) for y, value in pairs])
        return [Fixed(each if varies else each * trials) for each in zip(*results, strict=True)]

    def _lifted(self, node: Node) -> Sequence[Any]:
        inputs, result = [*map(self._of, node.inputs)], node.outputs[0]
        settings = [self._attributes(node, trial) for trial in range(len(self._draft.batches))]
        if node.op == "base.cast":
            if result.dtype != self.dtype and not np.can_cast(node.inputs[0].dtype, result.dtype):
                raise UnsupportedError(f"a cast to {result.dtype}, in a network of {self.dtype}")
            return inputs
        if node.op in MOVES and (isinstance(inputs[0], View) or node.op not in RULES):
            return self._moved(node, inputs, settings)
        if not is_float(result.dtype):
            raise UnsupportedError("arithmetic on integers")
        if settings[0] != settings[-1]:
            raise UnsupportedError("a setting that depends on a size that is free")
        arrays = [
            Fixed([*map(np.asarray, x.arrays)]) if isinstance(x, Fixed) else x for x in inputs
        ]
        results = RULES[node.op](self._draft, *arrays, **settings[0])
        return results if isinstance(results, tuple) else [results]

    def _moved(self, node: Node, inputs: Sequence[Any], settings: Sequence[Any]) -> list[View]:
        count = len(inputs) if node.op in JOINS else 1
        if any(isinstance(x, View) != (place < count) for place, x in enumerate(inputs)):
            raise UnsupportedError("constants joined to the data, or indices taken from it")
        if node.op == "index.get" and settings[0] == settings[-1]:
            check_bounds(settings[0]["index"], inputs[0].shapes)
        results = (
            jax.tree.leaves(MOVES[node.op](*self._arrays(node, trial), **each))
            for trial, each in enumerate(settings)
        )
        return [View([*map(np.asarray, tags)]) for tags in zip(*results, strict=True)]

    def _stand_ins(self, node: Node) -> list[Any]:
        """New inputs in the place of results that no layer gives, to find the later problems."""

        def shapes(trial: int) -> list[tuple[int, ...]]:
            pairs = zip(node.inputs, self._arrays(node, trial), strict=True)
            given = [shell(y.shape, x.dtype) if isinstance(x, Value) else x for x, y in pairs]
            settings = self._attributes(node, trial)
            with engine(), collecting():
                ys = jax.eval_shape(lambda *xs: OPS[node.op].compute(*xs, **settings), *given)
            return [y.shape for y in jax.tree.leaves(ys)]

        def stand_in(*each: tuple[int, ...]) -> Any:
            if not 2 <= len(each[0]) <= 5 or [shape[0] for shape in each] != self._draft.batches:
                return _LOST
            return self._draft.view(self._draft.start([shape[1:] for shape in each]))

        return [*map(stand_in, *map(shapes, range(len(self._draft.batches))))]


def _ends_log_softmax(node: Node) -> bool:
    """Whether it is the `shifted - log1p(rest)` in which the import of ONNX's LogSoftmax ends."""
    sources = [x.node.op for x in node.inputs if isinstance(x, Value) and x.node]
    return node.op == "math.subtract" and sources == ["math.subtract", "math.log1p"]


def _wrapped_ids(node: Node) -> Value | None:
    """The `ids` of `where(ids < 0, ids + n, ids)`. An embedding layer refuses negative ones."""
    if node.op != "base.where" or not all(isinstance(x, Value) for x in node.inputs):
        return None
    test, wrapped, ids = node.inputs
    if ids.dtype.kind != "i" or not (test.node and wrapped.node):
        return None
    is_test = test.node.op == "base.less" and test.node.inputs == (ids, 0)
    return ids if is_test and wrapped.node.op == "math.add" and ids in wrapped.node.inputs else None
