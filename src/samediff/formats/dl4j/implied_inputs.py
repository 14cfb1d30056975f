"""DL4J stores no input types, so they are read off the layers that depend on each input."""

from collections.abc import Mapping
from contextlib import suppress

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.follower import Follower
from samediff.formats.dl4j.form import CHANNELS_LAST, Form, rank_of
from samediff.formats.dl4j.needs import Needs
from samediff.formats.dl4j.streams import Sizes
from samediff.formats.dl4j.vertices import Vertex
from samediff.nn.inputs import InputType, all_sizes, of_shape, with_sizes

# Any usual window or block divides them, and none turns into another.
_STAND_INS = tuple(2**10 * 3**3 * 5 * 7 * prime for prime in (11, 13, 17, 19))


def implied_inputs(
    known: Mapping[str, InputType | None], vertices: Mapping[str, Vertex], needs: Needs
) -> dict[str, InputType]:
    """The type of each input. A size is free unless it reaches a place that states it."""
    inputs = {name: kind or _free(needs.of(name) or Form.VECTORS) for name, kind in known.items()}
    implied = {}
    for name in (name for name, kind in known.items() if kind is None):
        sizes, reached = _trial(inputs, name, _STAND_INS, vertices, needs)
        if any(sizes[1:]):
            # Pooling and upsampling give an even size back, but would give the same for others.
            odd = (_STAND_INS[0], *(size + 1 for size in _STAND_INS[1:]))
            again, also_reached = _trial(inputs, name, odd, vertices, needs)
            if also_reached == reached:
                sizes = tuple(a if a == b else None for a, b in zip(sizes, again, strict=True))
        implied[name] = with_sizes(inputs[name], sizes)
    return inputs | implied


def _trial(
    inputs: Mapping[str, InputType],
    name: str,
    stand_ins: tuple[int, ...],
    vertices: Mapping[str, Vertex],
    needs: Needs,
) -> tuple[Sizes, set[str]]:
    """The sizes that are stated where an input's stand-ins arrive, and the vertices reached."""
    trial = with_sizes(inputs[name], stand_ins)
    follower = Follower({**inputs, name: trial}, needs, stand_ins=stand_ins)
    for own_name, vertex in vertices.items():
        if all(source in follower.streams for source in vertex.sources):
            with suppress(UnsupportedError):  # Then nothing further on tells of the input.
                follower.follow(own_name, vertex)
    found = follower.net.stand_ins
    return tuple(found[size or 0] for size in all_sizes(trial)), {*follower.streams}


def _free(form: Form) -> InputType:
    return of_shape((None,) * rank_of(form), form in CHANNELS_LAST)
