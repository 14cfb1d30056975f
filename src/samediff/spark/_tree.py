"""Merging the partitions' results by a tree, in an order that no timing or failure changes."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

from pyspark import RDD

from samediff.errors import SameDiffError

_T = TypeVar("_T")


def attempt(place: str, work: Callable[[], _T]) -> _T | SameDiffError:
    """What `work` gives, or its error, which Spark would only retry and then wrap."""
    try:
        return work()
    except SameDiffError as error:
        kind = next(x for x in type(error).__mro__ if x.__module__ == SameDiffError.__module__)
        failure: SameDiffError = kind(f"{place}: {error}")
        return failure


def merged(
    results: "RDD[Any]", merge: Callable[[_T, _T], _T], depth: int, *, clean: bool = False
) -> _T | None:
    """All results as one, or None if there are none. If one is an error, the first is raised.

    The tree has the shape of `RDD.treeReduce`, which merges in the order of arrival.
    `clean` deletes the shuffle files at once, those of `results` too, back to what is cached.
    """
    count = results.getNumPartitions()
    fan = max(math.ceil(count ** (1 / depth)), 2)
    level = results.mapPartitionsWithIndex(lambda index, own: ((index, x) for x in own))
    while count > fan + math.ceil(count / fan):
        count = math.ceil(count / fan)
        groups = level.partitionBy(count, partial(_parent, fan))
        level = groups.mapPartitionsWithIndex(partial(_merge_group, merge))
    try:
        top = [result for _, result in _merge_group(merge, 0, level.collect())]
    finally:
        if clean:
            level.cleanShuffleDependencies()
    if top and isinstance(top[0], SameDiffError):
        raise top[0]
    return top[0] if top else None


def _parent(fan: int, index: int) -> int:
    return index // fan


def _merge_group(
    merge: Callable[[_T, _T], _T], index: int, group: Iterable[tuple[int, Any]]
) -> Iterator[tuple[int, Any]]:
    if results := [result for _, result in sorted(group, key=itemgetter(0))]:
        errors = [result for result in results if isinstance(result, SameDiffError)]
        yield index, errors[0] if errors else reduce(merge, results)
