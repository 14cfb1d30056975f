"""The layers that turn one example of a part into a wanted arrangement of its values.

A route is proposed from the places that the values have, and must give them in every trial.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.formats.lifting.draft import agreed
from samediff.nn.layers.base import Layer

_Trials = Sequence[Array]
_Route = list[Layer]

_CROPPING = {1: nn.Cropping1D, 2: nn.Cropping2D, 3: nn.Cropping3D}
_UPSAMPLING = {1: nn.Upsampling1D, 2: nn.Upsampling2D, 3: nn.Upsampling3D}
_GLANCE = 64

# `assembly` lends these the mask of an input, if one has their steps.
REVERSE, _LAST_STEP = nn.ReverseTimeSeries(masked=False), nn.LastStep(masked=False)


def route(
    shapes: Sequence[tuple[int, ...]], was_last: bool, wanted: _Trials, last: bool
) -> _Route | None:
    """From examples of `shapes` to the places `wanted`. Each flag says if the channels are last."""
    have: _Trials = [np.arange(math.prod(shape)).reshape(shape) for shape in shapes]
    wanted, repeating = _without_repeats(wanted, last)
    if not (cut := _cut(have, was_last, wanted)):
        return None
    have, cutting = cut
    if (moving := _rearranged(have, was_last, wanted, last)) is None and have[0].ndim == 2:
        backwards = [np.flip(x, 0 if was_last else 1) for x in have]
        moving = _rearranged(backwards, was_last, wanted, last)
        cutting.append(REVERSE)
    return None if moving is None else [*cutting, *moving, *repeating]


def space_axes(rank: int, last: bool) -> range:
    """The axes of time or space of one example."""
    return range(rank - 1) if last else range(1, rank)


def _alike(first: _Trials, second: _Trials) -> bool:
    """Whether they hold the same values in the same order, whatever their shapes."""
    return all(
        a.size == b.size
        and np.array_equal(a.flat[:_GLANCE], b.flat[:_GLANCE])
        and np.array_equal(a.ravel(), b.ravel())
        for a, b in zip(first, second, strict=True)
    )


def _without_repeats(wanted: _Trials, last: bool) -> tuple[_Trials, _Route]:
    first, space = wanted[0], space_axes(wanted[0].ndim, last)
    lines = (np.moveaxis(first, axis, -1)[(0,) * (first.ndim - 1)] for axis in space)
    counts = {axis: int((x == x[0]).sum()) for axis, x in zip(space, lines, strict=True)}
    if max(counts.values(), default=1) == 1:
        return wanted, []
    again = once = [x[*(slice(None, None, counts.get(k)) for k in range(x.ndim))] for x in wanted]
    for axis, count in counts.items():
        again = [np.repeat(x, count, axis) for x in again]
    if not _alike(again, wanted):
        return wanted, []
    return once, [_UPSAMPLING[len(space)]((*counts.values(),))]


def _cut(have: _Trials, last: bool, wanted: _Trials) -> tuple[_Trials, _Route] | None:
    """Keep the block that holds the wanted values."""
    pairs = [*zip(have, wanted, strict=True)]
    if all(x.size == y.size for x, y in pairs):
        return have, []
    corners = [np.unravel_index([y.min(), y.max()], x.shape) for x, y in pairs]
    blocks = [x[*(slice(a, b + 1) for a, b in c)] for x, c in zip(have, corners, strict=True)]
    if any(x.size != y.size for x, y in zip(blocks, wanted, strict=True)):
        return None
    margins = [
        [(int(a), int(n - 1 - b)) for (a, b), n in zip(c, x.shape, strict=True)]
        for x, c in zip(have, corners, strict=True)
    ]
    layers: _Route = []
    space, channels = space_axes(have[0].ndim, last), -1 if last else 0
    edges = [agreed(margins)[axis] for axis in space]
    if len(space) == 1 and (step := _one_step([m[space[0]] for m in margins], blocks, space[0])):
        layers, blocks = step, [x.ravel() for x in blocks]
    elif None in edges:
        return None
    elif any(map(any, edges)):
        layers.append(_CROPPING[len(space)](tuple(edges)))
    if (ends := agreed(margins)[channels]) is None:
        return None
    if any(ends):
        layers.append(nn.Subset(ends[0], have[0].shape[channels] - ends[1]))
    return blocks, layers


def _one_step(margins: Sequence[tuple[int, int]], blocks: _Trials, axis: int) -> _Route:
    """The layers for the last or the first step of sequences, if that is what is kept."""
    if any(x.shape[axis] > 1 for x in blocks):
        return []
    before, after = agreed(margins)
    if after == 0:
        return [_LAST_STEP]
    return [REVERSE, _LAST_STEP] if before == 0 else []


def _rearranged(have: _Trials, was_last: bool, wanted: _Trials, last: bool) -> _Route | None:
    same_shape = [x.shape for x in have] == [y.shape for y in wanted]
    if same_shape and (was_last == last or have[0].ndim == 1) and _alike(have, wanted):
        return []
    for order, moved in _orders(have):
        if [x.shape for x in moved] == [y.shape for y in wanted] and _alike(moved, wanted):
            return [nn.Permute(tuple(k + 1 for k in order), channels_last=last)]
    if _alike(have, wanted):
        return _reshaping(wanted, last)
    for order, moved in _orders(have):
        if _alike(moved, wanted) and (reshaping := _reshaping(wanted, last)):
            return [nn.Permute(tuple(k + 1 for k in order)), *reshaping]
    for order, moved in _orders(wanted):
        if _alike(have, moved) and (reshaping := _reshaping(moved, last)):
            return [*reshaping, nn.Permute(tuple(np.argsort(order) + 1))]
    return None


def _orders(arrays: _Trials) -> Iterator[tuple[tuple[int, ...], _Trials]]:
    for order in permutations(range(arrays[0].ndim)):
        yield order, [x.transpose(order) for x in arrays]


def _reshaping(wanted: _Trials, last: bool) -> _Route | None:
    if len(shape := agreed([y.shape for y in wanted])) == 1:
        return [nn.Flatten()]
    if shape.count(None) > 1:
        return None
    return [nn.Reshape(tuple(n or -1 for n in shape), channels_last=last)]
