"""The updater state of an old file, which need not be in today's blocks."""

from samediff.arrays import Array
from samediff.nn import flat
from samediff.nn.architecture import Architecture


def split_old_state(
    architecture: Architecture, state: Array, *, before_blocks: bool
) -> flat.Slots | None:
    """Split the vector, in the first layout that makes sense of it; None if neither does.

    Before 0.9 each parameter had its slots side by side. So it had afterwards if biases had a rate
    of their own, a setting that has not survived.
    """
    blocks = flat.split_state(architecture, state)
    alone: dict[str, dict[str, Array]] = {key: {} for key in blocks}
    start = 0
    for key, param in architecture.listed.items():
        for slot in blocks.get(key, ()):
            piece, start = state[start : start + param.size], start + param.size
            alone[key][slot] = piece.reshape(param.shape, order=param.order)
    return next(filter(_is_possible, (alone, blocks) if before_blocks else (blocks, alone)), None)


def _is_possible(slots: flat.Slots) -> bool:
    """Every updater's slots after the first hold means of squares."""
    return not any(x.min() < 0 for state in slots.values() for x in [*state.values()][1:])
