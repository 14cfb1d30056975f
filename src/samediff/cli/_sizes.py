"""Sizes that a network takes, where its inputs leave them open."""

from contextlib import suppress
from dataclasses import replace

from samediff.errors import ShapeError
from samediff.nn.architecture import Architecture
from samediff.nn.inputs import with_shape

LIKELY_SIZES = (32, 28, 224, 64, 128, 256, 299, 416)
_OTHERS = range(1, 300)


def example_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """The shape of one example for each input, with the same size on every open axis.

    A file of DL4J's may state only the size after some convolutions, so try until one fits.
    """

    def filled(size: int) -> dict[str, tuple[int, ...]]:
        kinds = architecture.inputs.items()
        return {name: tuple(own or size for own in kind.shape) for name, kind in kinds}

    for size in (*LIKELY_SIZES, *_OTHERS):
        shapes = filled(size)
        inputs = {name: with_shape(architecture.inputs[name], shapes[name]) for name in shapes}
        with suppress(ShapeError):
            replace(architecture, inputs=inputs)
            return shapes
    return filled(LIKELY_SIZES[0])
