"""Lists of tensors that loops can fill."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax

if TYPE_CHECKING:
    from samediff.graph.variable import SDVariable


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class TensorArray:
    """A fixed number of tensors of one shape, which are the rows of `elements`.

    `sd.tensor_array` makes one that holds zeros. Writing returns a new one, so pass it through a
    loop as state. An index may be a variable, and one out of range is an error.
    """

    elements: "SDVariable"

    def read(self, index: Any) -> "SDVariable":
        """The tensor at `index`; for a vector of indices, those tensors stacked."""
        return self.elements[index]

    def write(self, index: Any, value: Any) -> "TensorArray":
        """A copy with `value` at `index`; for a vector of indices, with a row of it at each."""
        return TensorArray(self.elements.put(index, value))

    def stack(self) -> "SDVariable":
        """All tensors, along a new first axis."""
        return self.elements

    def concat(self) -> "SDVariable":
        """All tensors, joined along their own first axis."""
        kept = range(2, self.elements.ndim or 2)
        return self.elements.reshape(-1, *(self.elements.length(axis) for axis in kept))

    def size(self) -> "SDVariable":
        """The number of tensors."""
        return self.elements.length(0)
