"""The types and shapes of an op's results, while the graph is built.

JAX's symbolic sizes reject valid graphs, so the op is tried on several concrete sizes in place of
the unknown ones. A size of a result is known if it is the same in every try.
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, SameDiffError, ShapeError
from samediff.graph.model import Node, Shape, Value, common, order, substitute, values_in
from samediff.graph.plan import engine
from samediff.ops.checks import collecting
from samediff.ops.table import MISFITS, OPS, Attributes, Op, blaming, leaves, plain, shell

_SIZES = (960, 1920, 1)  # Many numbers divide the first two. The last shows up slices like x[:5].
_SMALL_SIZES = (2, 3)  # For the ops that have to be run.
_RANKS = (2, 3, 1, 4, 5, 6, 0)
_MOST_TRIES = 210
_MOST_AXES = 32
_KEEP_DTYPE = {
    *(
        f"base.{name}"
        for name in ("broadcast_to", "permute", "reshape", "slice", "squeeze", "tile")
    ),
    *("base.pad", "base.repeat", "index.get", "index.put"),
}
"""Ops with one result of their input's type, whose settings are too many to guess."""

Stored = Callable[[Value], Array]


class Inferred(NamedTuple):
    types: list[tuple[np.dtype[Any], Shape]]
    several: bool
    """Whether the op gives a tuple."""


def infer(node: Node, stored: Stored) -> Inferred:
    """Raise only if no choice of the unknown sizes that it tries suits the op."""
    entry, tensors = OPS[node.op], values_in(node.inputs)
    any_rank = any(value.shape is None for value in tensors)
    unsure = any_rank or node.known or any(None in (value.shape or ()) for value in tensors)
    size, *sizes = _SMALL_SIZES if entry.dynamic else _SIZES
    probes = [_Probe(node, stored, size, rank) for rank in (_RANKS if any_rank else (0,))]
    tries = [probe.search(_MOST_TRIES // len(probes)) for probe in probes]
    probe = next((probe for probe, found in zip(probes, tries, strict=True) if found), None)
    if probe is None:
        return _undecided(node, probes[0], any_rank)

    results = [result for found in tries for result in found]
    if unsure:
        largest = max(_sizes_in(node.attributes.values()), default=0)
        beyond = [size * largest] if 2 * largest > size and not entry.dynamic else []
        again = [_Probe(node, stored, n, probe.rank).search(_MOST_TRIES) for n in sizes + beyond]
        results += [result for found in again for result in found]
        results += [] if again[0] else map(_sizes_unknown, results[:1])
    if node.op == "index.get" and (probe.guessed or probe.stood_in):
        results += _with_extreme_slices(node, stored, size, probe.rank)
    first, *others = results
    if any(len(other.types) != len(first.types) for other in others):
        raise ConfigError(
            f"The number of results of {node.op} depends on a size that is not known yet, of "
            f"{[*tensors, *node.known]}. State that size, or use sd.scan."
        )
    types = []
    for index, (dtype, shape) in enumerate(first.types):
        alike = [other.types[index][1] for other in others]
        if not any_rank:  # An axis of size 1 may have been squeezed away.
            alike = [other for other in alike if len(other or ()) == len(shape or ())]
        shape = functools.reduce(common, alike, shape)
        if shape and any_rank:
            shape = (None,) * len(shape)
        types.append((dtype, (None, *shape[1:]) if entry.dynamic and shape else shape))
    return Inferred(types, first.several)


def _undecided(node: Node, probe: "_Probe", any_rank: bool) -> Inferred:
    """No try suited the op. That is an error, unless the tries rested on a guess."""
    error, tensors = probe.errors[0], values_in(node.inputs)
    if isinstance(error, ConfigError):
        raise error.with_traceback(None)
    if tensors and (any_rank or probe.guessed or probe.stood_in) and node.op in _KEEP_DTYPE:
        return Inferred([(tensors[0].dtype, None)], several=False)
    text = str(error)
    if not any(probe.size in (value.shape or ()) for value in tensors):
        text = re.sub(rf"\b{probe.size}\b", "None", text)
    hint = (
        " If a run's sizes would suit it, state more of them." if any_rank or probe.guessed else ""
    )
    with blaming(node.op, tensors):
        raise ShapeError(text + hint)


def _with_extreme_slices(node: Node, stored: Stored, size: int, rank: int) -> Iterator[Inferred]:
    """A slice whose bounds are not fixed may take anything from nothing to all."""
    for extreme in ((0, 0, None), (None, None, None)):
        index = [
            extreme if isinstance(entry, tuple) and values_in(entry) else entry
            for entry in node.attributes["index"]
        ]
        variant = Node(node.op, node.inputs, {"index": tuple(index)})
        yield from _Probe(variant, stored, size, rank).search(_MOST_TRIES)


class _Probe:
    """Tries with one stand-in size, and with one rank for the inputs whose rank is unknown."""

    def __init__(self, node: Node, stored: Stored, size: int, rank: int) -> None:
        self.node, self.stored, self.size, self.rank = node, stored, size, rank
        self.errors: list[Exception] = []
        self.guessed = False
        """Whether an attribute depends on data."""
        self.stood_in = False
        """Whether an attribute depends on an unknown size."""
        self.holes = list(
            dict.fromkeys(
                _hole(value, axis)
                for value in values_in(node.inputs)
                for axis, n in enumerate(self._open(value))
                if n is None
            )
        )

    def search(self, most: int) -> list[Inferred]:
        """The results of the first sizes that suit the op, and of their near variants."""
        found = self._search(self.size, most)
        if self.guessed and not found:  # The data may give an axis or a count.
            return [
                _sizes_unknown(y) for guess in (1, 2, 0) for y in self._search(guess, most // 8)
            ]
        return found

    def _search(self, guess: int, most: int) -> list[Inferred]:
        attributes = Attributes(self._attributes(guess))
        for sizes in itertools.islice(self._choices(attributes.values), max(most, 1)):
            if result := self._try(sizes, attributes):
                return [result, *self._near(sizes, attributes)]
            if isinstance(self.errors[-1], ConfigError):
                break
        return []

    def _near(self, sizes: Sequence[int], attributes: Attributes) -> Iterator[Inferred]:
        """A size that had to be found may not be the only one that suits."""
        steps = {-1, 1, *_sizes_in(attributes.values.values())}
        for found in {*sizes} - {self.size}:
            places = [place for place, n in enumerate(sizes) if n == found]
            for other in {2 * found, *(max(found + step, 1) for step in steps)} - {found}:
                for moved in {(*places,), *((place,) for place in places)}:
                    varied = [other if place in moved else n for place, n in enumerate(sizes)]
                    if result := self._try(varied, attributes):
                        yield result

    def _choices(self, attributes: Mapping[str, Any]) -> Iterator[Sequence[int]]:
        """Sizes for the holes: first the stand-in for all, then others for ever more of them."""
        size, holes = self.size, len(self.holes)
        yield [size] * holes
        if size == 1 or not holes:
            return
        shapes = [self._open(value) for value in values_in(self.node.inputs)]
        settings, known = _sizes_in(attributes.values()), _sizes_in(shapes)
        seen = [*dict.fromkeys([*known, *settings]), 1]
        scaled = (size * n for n in (settings and seen))
        others = [*scaled, *seen, 2 * size, size * size, size + 1]
        for count in range(1, holes + 1):
            for other in dict.fromkeys(others):
                for places in itertools.combinations(range(holes), count):
                    yield [other if place in places else size for place in range(holes)]
        if not settings:
            yield from itertools.product([size, *seen], repeat=holes)
            return
        # What a reshape or a stride may call for.
        volume = math.prod(settings)
        parts = (volume // math.prod(n or 1 for n in shape) for shape in shapes)
        rarer = [*seen, *parts, *(m * n for m in seen for n in seen), *range(2, 33)]
        for count in range(1, len(pool := [*dict.fromkeys(filter(None, rarer))]) + 1):
            choices = itertools.product([size, *pool[:count]], repeat=holes)
            yield from (sizes for sizes in choices if pool[count - 1] in sizes)

    def _try(self, sizes: Sequence[int], attributes: Attributes) -> Inferred | None:
        fill = dict(zip(self.holes, sizes, strict=True))

        def spec(x: Any) -> Any:
            if not isinstance(x, Value):
                return x if x is None else type(x)
            axes = enumerate(self._open(x))
            return tuple(fill[_hole(x, axis)] if n is None else n for axis, n in axes), x.dtype

        result = _evaluate(OPS[self.node.op], tuple(map(spec, self.node.inputs)), attributes)
        if isinstance(result, Inferred):
            return result
        self.errors.append(result)
        return None

    def _open(self, value: Value) -> tuple[int | None, ...]:
        return (None,) * self.rank if value.shape is None else value.shape

    def _attributes(self, guess: int) -> dict[str, Any]:
        """Work out the attributes that are variables, with `guess` for what the data decides."""
        found: dict[Value, Any] = {}

        def is_fixed(value: Value) -> bool:
            return value in found or value.kind == "constant"

        def content(value: Value) -> Any:
            if is_fixed(value):
                return found[value] if value in found else self.stored(value)
            self.guessed = True
            filler = np.array(0.5 if value.is_inexact else guess).astype(value.dtype)
            return np.full([1 if n is None else n for n in value.shape or ()], filler)

        def outline(value: Value) -> Any:
            self.stood_in |= None in (value.shape or ())
            shape = [self.size if n is None else n for n in value.shape or ()]
            return shell(shape, value.dtype)

        def resolved(node: Node) -> dict[str, Any]:
            return {
                k: plain(substitute(v, content), k, node.op) for k, v in node.attributes.items()
            }

        for node in order(self.node.known, _is_data):
            entry, inputs = OPS[node.op], values_in(node.inputs)
            ready = (x.shape is not None if entry.reads_shapes else is_fixed(x) for x in inputs)
            if all(ready) and all(map(is_fixed, node.known)):
                tensors = substitute(node.inputs, outline if entry.reads_shapes else content)
                if not entry.reads_shapes:
                    with engine():
                        tensors = [x if x is None else jnp.asarray(x) for x in tensors]
                with suppress(*MISFITS, SameDiffError), engine(), collecting():
                    results = jax.tree.leaves(entry.compute(*tensors, **resolved(node)))
                    found.update(zip(node.outputs, results, strict=True))
        return resolved(self.node)


def _hole(value: Value, axis: int) -> object:
    """What stands for an unknown size. The results of one `nonzero` share theirs."""
    return value.node if value.node and value.node.op == "base.nonzero" else (value, axis)


def _sizes_in(items: Iterable[Any]) -> list[int]:
    return [abs(n) for n in leaves(tuple(items)) if type(n) is int and abs(n) > 1]


def _is_data(value: Value) -> bool:
    """Whether it is no part of the small arithmetic on sizes that is worth doing while building."""
    entry = OPS.get(value.node.op) if value.node else None
    is_small = (
        value.shape is not None
        and len(value.shape) <= 2
        and all(n is not None and n <= _MOST_AXES for n in value.shape)
    )
    return entry is None or entry.dynamic or not is_small


def _sizes_unknown(result: Inferred) -> Inferred:
    types = [(dtype, shape and (None,) * len(shape)) for dtype, shape in result.types]
    return Inferred(types, result.several)


@functools.lru_cache(maxsize=4096)
def _evaluate(entry: Op, specs: tuple[Any, ...], attributes: Attributes) -> Inferred | Exception:
    """A spec is a shape and a dtype, the type of a Python number, or None."""

    def run() -> Any:
        tensors = [
            jnp.zeros(*spec) if isinstance(spec, tuple) else spec and jnp.asarray(spec(1))
            for spec in specs
        ]
        return entry.compute(*tensors, **attributes.values)

    try:
        with engine(), collecting():
            results = run() if entry.dynamic else jax.eval_shape(run)
    except (*MISFITS, SameDiffError) as error:
        return error.with_traceback(None)
    types = [(np.dtype(y.dtype), tuple(y.shape)) for y in jax.tree.leaves(results)]
    return Inferred([*types], isinstance(results, tuple | list))
