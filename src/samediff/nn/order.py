"""The order in which DL4J runs a graph's vertices, which is also that of its flat vectors."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence


def topological_order(inputs: Sequence[str], sources: Mapping[str, Sequence[str]]) -> list[str]:
    """Sort the inputs and layers so that each follows its sources. Those on a cycle are left out.

    >>> topological_order(["x"], {"out": ["a", "b"], "b": ["a"], "a": ["x"]})
    ['x', 'a', 'b', 'out']
    """
    names = [*inputs, *sources]
    numbers = {name: number for number, name in enumerate(names)}
    waiting = {name: set(sources.get(name, ())) for name in names}
    consumers: dict[str, list[int]] = {name: [] for name in names}
    for name in sources:
        for source in waiting[name]:
            consumers[source].append(numbers[name])

    order = []
    ready = deque(name for name in names if not waiting[name])
    while ready:
        order.append(name := ready.popleft())
        for number in _as_java_iterates(consumers[name]):
            waiting[consumer := names[number]].remove(name)
            if not waiting[consumer]:
                ready.append(consumer)
    return order


def _as_java_iterates(numbers: list[int]) -> list[int]:
    """The order of a `HashSet<Integer>` that was filled with `numbers`, which ascend.

    A plain sort would give flat vectors of the right length with weights in the wrong layers.
    """
    capacity = 16
    for count, number in enumerate(numbers, 1):
        if capacity < 64 and Counter(n % capacity for n in numbers[:count])[number % capacity] > 8:
            capacity *= 2
        if count > capacity * 3 // 4:
            capacity *= 2
    return sorted(numbers, key=lambda n: (n % capacity, n))


def ancestors(sources: Mapping[str, Iterable[str]], names: Iterable[str]) -> set[str]:
    """These layers, and all layers and inputs that they depend on."""
    found, waiting = set[str](), [*names]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += sources.get(name, ())
    return found
