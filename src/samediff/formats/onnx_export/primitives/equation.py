"""What the function for a primitive is told, beside its operands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from samediff.formats.onnx_export.wires import Builder, Wire


@dataclass(frozen=True)
class Equation:
    g: Builder
    shapes: Sequence[tuple[Any, ...]]
    """Those of the operands, in numbers and JAX's symbolic sizes."""
    result: Any
    """The shape and dtype of the first result."""
    params: Mapping[str, Any]
    size: Callable[[Any], Any]
    """Makes a number or a wire of a size."""

    def __getitem__(self, key: str) -> Any:
        return self.params[key]

    def sizes(self, shape: Sequence[Any]) -> list[Any]:
        return [*map(self.size, shape)]

    def reshape(self, x: Wire, shape: Sequence[Any]) -> Wire:
        """One free size needs no computing."""
        free = [n for n in shape if not isinstance(n, int) or n == 0]
        if len(free) == 1 and free != [0]:
            return x.reshape(*(n if isinstance(n, int) else -1 for n in shape))
        return x.reshape(*self.sizes(shape))

    def count_along(self, axis: int, shape: Sequence[Any]) -> Wire:
        """0, 1, 2, ... along `axis` of `shape`. The other axes have size 1."""
        others = (other for other in range(len(shape)) if other != axis)
        return self.g.arange(self.size(shape[axis])).unsqueeze(*others)


Primitive = Callable[..., Wire | Sequence[Wire]]
"""`(equation, *operands) -> results`."""
