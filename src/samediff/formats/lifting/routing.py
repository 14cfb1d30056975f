"""From a view to a part that gives its values with the axes that a layer needs, and back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.lifting.draft import EXAMPLE, PART, Draft, Part, View
from samediff.formats.lifting.routes import route, space_axes
from samediff.nn.inputs import axes, of_shape

_Trials = Sequence[Array]
Axes = tuple[int, ...]
"""The axes of a view that are the batch, time or space, and the channels, in that order."""

_MOST_SEAMS = 4
"""How often one part's own values may be joined to each other."""


@dataclass(frozen=True)
class _Plan:
    cost: int
    """The number of layers that it adds."""
    carry_out: Callable[[], Part]


def take(
    draft: Draft,
    x: View,
    *,
    channels: int | None = None,
    batch: int | None = None,
    last: bool | None = None,
) -> tuple[Part, Axes]:
    """A part that has the values of `x`. What is not stated is chosen so as to add few layers."""
    options = [
        (order, flag)
        for order in _orders(draft, x, channels, batch)
        for flag in ((order[-1] == x.ndim - 1, order[-1] != x.ndim - 1) if last is None else [last])
    ]
    part, chosen = _cheapest(draft, [(x.moved(_mover(_as_user(*o))), o[1]) for o in options])
    return part, options[chosen][0]


def take_as_it_is(draft: Draft, x: View) -> Part:
    """A part whose output is `x`, axis for axis."""
    if not 2 <= x.ndim <= 5 or not is_batch(draft, x, 0):
        raise UnsupportedError("an output that is not a batch of examples with one to four axes")
    return _cheapest(draft, [(x, False), (x, True)])[0]


def put(draft: Draft, part: Part, order: Axes) -> View:
    """The output of a part, with its axes where `order` says."""
    return draft.view(part).moved(_mover(np.argsort(_as_user(order, part.channels_last))))


def at_each_place(
    draft: Draft, x: View, extend: Callable[[Part], Part], *, channels: int | None = None
) -> View:
    """Apply layers that treat each step or pixel alone. The rows of `x` may be steps too."""
    if x.ndim == 2 and channels in (None, 1, -1) and not any(_orders(draft, x, channels, None)):
        pairs = [(y, n) for y, n in zip(x.tags, draft.batches, strict=True) if len(y) % n == 0]
        by_example = View([y.reshape(n, -1, y.shape[1]) for y, n in pairs])
        by_step = View([y.reshape(-1, n, y.shape[1]) for y, n in pairs])
        for steps in (by_example, by_step) if len(pairs) == len(x.tags) else ():
            if any(_orders(draft, steps, 2, None)):
                result = at_each_place(draft, steps, extend, channels=2)
                return result.moved(lambda y: y.reshape(-1, y.shape[2]))
    part, order = take(draft, x, channels=channels)
    return put(draft, extend(part), order)


def is_batch(draft: Draft, x: View, axis: int) -> bool:
    """Whether `axis` runs over the examples, and each is treated alike."""

    def holds(tags: Array, count: int) -> bool:
        if len(rows := np.moveaxis(tags, axis, 0)) != count:
            return False
        alike = all((rows[n] - rows[0] == n * EXAMPLE).all() for n in range(1, count))
        return alike and bool((rows[0] % PART < EXAMPLE).all())

    return all(map(holds, x.tags, draft.batches))


def _orders(draft: Draft, x: View, channels: int | None, batch: int | None) -> Iterator[Axes]:
    """The likeliest comes first: the features of sequences are last, and channels are few."""
    shape, every = x.shapes[0], range(x.ndim)
    likely = x.ndim - 1 if x.ndim < 4 or shape[-1] < min(shape[1], 5) else 1
    inner = sorted(every, key=lambda k: k != likely) if channels is None else [channels % x.ndim]
    for outer in (every if batch is None else [batch]) if 2 <= x.ndim <= 5 else ():
        if is_batch(draft, x, outer):
            for own in (axis for axis in inner if axis != outer):
                yield outer, *(axis for axis in every if axis not in (outer, own)), own


def _as_user(order: Axes, last: bool) -> Axes:
    return order if last else (order[0], order[-1], *order[1:-1])


def _mover(order: Sequence[int] | Array) -> Callable[[Array], Array]:
    return partial(np.transpose, axes=tuple(order))


def _cheapest(draft: Draft, options: Sequence[tuple[View, bool]]) -> tuple[Part, int]:
    if not options:
        raise UnsupportedError("an input that is not a batch of examples with one to four axes")
    plans = {}
    for number, (view, last) in enumerate(options):
        if plan := _plan(draft, [tags[0] for tags in view.tags], last, _MOST_SEAMS):
            plans[number] = plan
            if not plan.cost:
                break
    if not plans:
        raise UnsupportedError("values that are picked or reordered in a way that no layer has")
    best = min(plans, key=lambda number: plans[number].cost)
    return plans[best].carry_out(), best


def _plan(draft: Draft, wanted: _Trials, last: bool, seams: int) -> _Plan | None:
    """How to get one example with these tags, as a type whose channels are `last` or first."""
    if not all(x.size for x in wanted):
        return None
    owners = [x // PART for x in wanted]
    if len({int(n) for x in owners for n in (x.min(), x.max())}) > 1:
        return _joined(draft, wanted, last, seams, [*map(_changes, owners)])
    part, places = draft.parts[owners[0].flat[0]], [x % PART for x in wanted]
    shapes = [kind.shape for kind in part.kinds]
    flags = [part.channels_last] if part.is_settled else [last, not last]
    found = [(f, layers) for f in flags if (layers := route(shapes, f, places, last)) is not None]
    if not found:
        return _joined(draft, wanted, last, seams - 1, [*map(_jump, wanted)]) if seams else None
    flag, layers = min(found, key=lambda pair: len(pair[1]))

    def carry_out() -> Part:
        part.kinds, part.is_settled = [of_shape(shape, flag) for shape in shapes], True
        result: Part = part
        for layer in layers:
            result = draft.add(layer, result)
        return result

    return _Plan(len(layers), carry_out)


_Seams = tuple[int, Sequence[int]] | None
"""An axis, and the places along it where another piece starts."""


def _lines(x: Array) -> Iterator[tuple[int, Array]]:
    return ((axis, np.moveaxis(x, axis, -1)[(0,) * (x.ndim - 1)]) for axis in range(x.ndim))


def _changes(owners: Array) -> _Seams:
    found = ((axis, np.flatnonzero(np.diff(line)) + 1) for axis, line in _lines(owners))
    return next(((axis, [*places]) for axis, places in found if len(places)), None)


def _jump(tags: Array) -> _Seams:
    found = ((axis, np.flatnonzero(np.diff(line, 2)) + 2) for axis, line in _lines(tags))
    return next(((axis, [places[0]]) for axis, places in found if len(places)), None)


def _joined(
    draft: Draft, wanted: _Trials, last: bool, seams: int, found: Sequence[_Seams]
) -> _Plan | None:
    cuts = [cut for cut in found if cut]
    if len(cuts) < len(wanted) or len({(axis, len(places)) for axis, places in cuts}) > 1:
        return None
    axis, rank = cuts[0][0], wanted[0].ndim
    split = (np.split(x, places, axis) for x, (_, places) in zip(wanted, cuts, strict=True))
    pieces = [*zip(*split, strict=True)]
    plans = [plan for piece in pieces if (plan := _plan(draft, piece, last, seams))]
    if len(plans) < len(pieces):
        return None
    name = axes(of_shape(wanted[0].shape, last))[axis]
    merge = nn.Merge(axis=name if axis in space_axes(rank, last) else "features")

    def carry_out() -> Part:
        # One piece may settle the layout of an input, so the next is planned anew.
        anew = (_plan(draft, piece, last, seams) for piece in pieces)
        parts = [(new or old).carry_out() for new, old in zip(anew, plans, strict=True)]
        return draft.add(merge, *parts)

    return _Plan(1 + sum(plan.cost for plan in plans), carry_out)
