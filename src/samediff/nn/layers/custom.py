"""What users build their own layers on, beside `Layer` itself."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import jax

from samediff.config import Accepts
from samediff.errors import ShapeError
from samediff.nn.inputs import (
    ImageInput,
    InputType,
    SequenceInput,
    VectorInput,
    VolumeInput,
    with_shape,
)
from samediff.nn.layers.base import Context, Layer, Params
from samediff.ops.table import MISFITS, Tensor, shell

_PROBES = (960, 1920, 12, 8, 3, 2)


@dataclass(frozen=True, kw_only=True)
class LayerWithLoss(Layer):
    """The base of output layers: DL4J's `SameDiffOutputLayer`. It has one input."""

    @property
    def classifies(self) -> bool:
        """Whether `forward` gives the probabilities of classes. Then labels may be indices."""
        return False

    @abstractmethod
    def losses(self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context) -> Tensor:
        """The loss of each example, `(batch,)`, or for sequences of each step, `(batch, steps)`.

        `labels` are shaped like the output. The network masks the losses, and averages their sum
        over the examples. Like `forward`, this may call `ctx.update`.
        """


@dataclass(frozen=True)
class Lambda(Layer):
    """A function of one input or of several, written in ops: DL4J's lambda layer and vertex.

    It has no parameters, and its output type is inferred. A file holds its ops, not its code.

    >>> Lambda(lambda x: x.mean(axis=2)).output_type(SequenceInput(3))
    VectorInput(size=3)
    """

    function: Annotated[Callable[..., Tensor], Accepts("a function", callable)]

    def output_type(self, *inputs: InputType) -> InputType:
        shape = probed_shape(self.function, inputs)
        last = next((x.channels_last for x in inputs if hasattr(x, "channels_last")), False)
        kinds = {
            1: VectorInput(None),
            2: SequenceInput(None, channels_last=last),
            3: ImageInput(None, None, None, channels_last=last),
            4: VolumeInput(None, None, None, None, channels_last=last),
        }
        if len(shape) not in kinds:
            raise ShapeError(
                "Its function must give vectors, sequences, images or volumes, but one example "
                f"has the shape {shape}. Reduce with keepdims=True, or reshape the result."
            )
        return with_shape(kinds[len(shape)], shape)

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        return self.function(*inputs)


def probed_shape(function: Callable[..., Any], inputs: Sequence[InputType]) -> tuple[Any, ...]:
    """The shape of one example of the function's result, with None for what varies."""
    shapes, errors = [], []
    for size in _PROBES:
        batches = [shell((size, *(n or size for n in kind.shape)), "float32") for kind in inputs]
        try:
            y = jax.eval_shape(lambda *xs: function(*xs), *batches)
        except (*MISFITS, ShapeError) as error:  # It may suit only some of the free sizes.
            errors.append(error)
            continue
        if getattr(y, "shape", ())[:1] != (size,):
            raise ShapeError("Its function must return one array, with the examples first.")
        shapes.append(y.shape[1:])
    if not shapes:
        raise ShapeError(f"Its function cannot take that: {errors[-1]}") from errors[-1]
    return tuple(sizes[0] if len({*sizes}) == 1 else None for sizes in zip(*shapes, strict=False))
