"""A handwritten backward pass as the linear part of a derivative.

JAX wants the forward derivative, and transposes it. `tangents` is the forward derivative whose
transpose is the given kernel, so reverse mode ends up calling that kernel.
"""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Sequence
from typing import Any

import jax
from jax import Array, lax
from jax.interpreters import ad

from samediff.kernels.primitive import Kernel


def tangents(
    backward: Kernel, moves: Sequence[Array], kept: Sequence[Array], outputs: Sequence[Array]
) -> Any:
    """The tangents of `outputs`, given those of the inputs, `moves`.

    `backward(*errors of the outputs, *kept)` must give the errors of the inputs.
    """
    like = (lax.stop_gradient(y) for y in outputs)
    return _pushed(*moves, *like, *kept, backward=backward, counts=(len(moves), len(outputs)))


def _pushed_twin(*operands: Array, backward: Kernel, counts: tuple[int, int]) -> Any:
    moves, like, kept = _parts(operands, counts)
    zeros = (lax.full_like(y, 0) for y in like)
    return [*jax.vjp(lambda *errors: [*backward.twin(*errors, *kept)], *zeros)[1]([*moves])]


def _transpose(errors: Any, *operands: Any, backward: Kernel, counts: tuple[int, int]) -> Any:
    moves, like, kept = _parts(operands, counts)
    found = backward(*map(ad.instantiate_zeros, errors), *kept)
    wanted = [
        x if ad.is_undefined_primal(move) else None for x, move in zip(found, moves, strict=True)
    ]
    return [*wanted, *(None for _ in (*like, *kept))]


def _parts(operands: Sequence[Any], counts: tuple[int, int]) -> tuple[Sequence[Any], ...]:
    return operands[: counts[0]], operands[counts[0] : sum(counts)], operands[sum(counts) :]


_pushed = Kernel("pushed", twin=_pushed_twin, multiple_results=True)
_pushed.differentiate_twin()
ad.primitive_transposes[_pushed.primitive] = _transpose
