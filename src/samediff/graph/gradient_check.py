"""Comparing a graph's gradients with finite differences."""

from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.config import number, whole
from samediff.errors import NumericalError
from samediff.graph.building import Named
from samediff.graph.samediff import Feeds, SameDiff

_POSITIVE = number("above 0", lambda v: v > 0)


def check_gradients(
    sd: SameDiff,
    feeds: Feeds,
    *names: Named,
    eps: float = 1e-6,
    rtol: float = 1e-5,
    atol: float = 1e-7,
    max_elements: int = 100,
    training: bool = False,
) -> dict[str, float]:
    """Check the gradients of the losses against central differences, on a float64 copy.

    It checks the named variables, constants and placeholders, or else all that train, each at up
    to `max_elements` places. Random ops draw the same in every run. It returns the largest
    difference for each name, or raises `NumericalError` if one exceeds `atol + rtol * |slope|`.
    """
    for name, setting in {"eps": eps, "rtol": rtol, "atol": atol}.items():
        _POSITIVE.check(setting, f"`{name}` of check_gradients")
    whole(1).check(max_elements, "`max_elements` of check_gradients")
    twin = sd.astype("float64")
    fed = {value.name: array for value, array in sd._feeds(feeds).items()}
    draws = twin._runner.draws

    def run(method: Any, feeds: Feeds, *targets: Named) -> dict[str, Array]:
        twin._runner.draws = draws
        results: dict[str, Array] = method(feeds, *targets, training=training)
        return results

    def loss(name: str, array: Array, place: tuple[Any, ...], change: float) -> float:
        moved = array.copy()
        moved[place] += change
        return sum(y.sum() for y in run(twin.output, fed | {name: moved}, *twin.losses).values())

    largest, rng = {}, np.random.default_rng(0)
    for name, grad in run(twin.gradients, fed, *(sd._value(x).name for x in names)).items():
        array, largest[name] = run(twin.output, fed, name)[name], 0.0
        for position in np.sort(rng.permutation(grad.size)[:max_elements]):
            place = tuple(map(int, np.unravel_index(position, grad.shape)))
            slope = (loss(name, array, place, eps) - loss(name, array, place, -eps)) / (2 * eps)
            if not (difference := abs(grad[place] - slope)) <= atol + rtol * abs(slope):
                raise NumericalError(
                    f"The gradient by {name!r} at {list(place)} is {grad[place]:.9g}, but finite "
                    f"differences give {slope:.9g}. Look for stop_gradient, or for a kink such "
                    f"as ReLU's within {eps} of a value."
                )
            largest[name] = max(largest[name], float(difference))
    return largest
