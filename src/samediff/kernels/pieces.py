"""When to predict a batch in pieces, each on one thread from the first layer to the last.

What a layer gives is then still in the cache for the next, and no thread waits for another.
But each piece reads all the weights.
"""

from typing import Any

_LEAST_FLOATS = 1 << 20  # Of all kernels' results for a piece, so that calling them does not weigh.
_MOST_IN_ONE = 1 << 20  # A larger result leaves the cache anyway.
_FLOATS_PER_WEIGHT = 1.5
_FEWEST_SEQUENCES = 16  # An LSTM reads its weights anew at each step.


def count(traced: Any, examples: int, weights: int) -> int:
    """The number of pieces for a program of kernels that reads so many `weights`.

    It goes by shapes alone, so that the number of threads changes no bit.
    """
    calls = [step for step in traced.jaxpr.eqns if step.primitive.name == "ffi_call"]
    sizes = [y.aval.size for call in calls for y in call.outvars]
    least, pieces = max(_LEAST_FLOATS, _FLOATS_PER_WEIGHT * weights), 1
    recurs = any(call.params["target_name"].endswith("_lstm") for call in calls)
    fewest = _FEWEST_SEQUENCES if recurs else 1
    while examples % (2 * pieces * fewest) == 0 and sum(sizes) >= 2 * pieces * least:
        pieces *= 2
    return pieces if max(sizes, default=0) <= pieces * _MOST_IN_ONE else 1
