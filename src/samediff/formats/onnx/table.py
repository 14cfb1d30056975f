"""The table of translators. Each is a function whose signature says what it can take.

Its positional parameters are the op's inputs, and its keywords are the attributes, in lower case.
An attribute that later opsets made an input has the same name, and so arrives in the same place.
Any input or attribute for which there is no parameter is refused. A first parameter `node` gets
the `Node`. The annotation of an input says in which form it comes.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from samediff.errors import UnsupportedError
from samediff.graph import SDVariable
from samediff.ops.table import Tensor

if TYPE_CHECKING:
    from samediff.formats.onnx.scope import Scope

Fixed: TypeAlias = Annotated[Any, "fixed"]
"""A variable, as for `Tensor`, but one that is not trained even if it is an initializer."""
Setting: TypeAlias = Annotated[Any, "setting"]
"""A number, or tuples of them. Each that only a run will tell is a scalar variable."""
Raw: TypeAlias = Annotated[Any, "raw"]
"""A variable, a `Known`, a list for a sequence, or None for an empty optional."""

Translator: TypeAlias = Callable[..., Any]
_T = TypeVar("_T", bound=Translator)

TRANSLATORS: dict[str, Translator] = {}


@dataclass(frozen=True)
class Node:
    """What a translator may need beside inputs and attributes."""

    op: str
    opset: int
    outputs: Sequence[str]
    """Their names. One that is not wanted is empty or absent."""
    scope: "Scope"

    def wants(self, output: int) -> bool:
        return any(self.outputs[output : output + 1])

    def constant(self, value: Any, dtype: Any = None) -> SDVariable:
        return self.scope.importer.constant(value, dtype)


def translates(*names: str) -> Callable[[_T], _T]:
    """Enter a function in the table for these ops."""

    def enter(translator: _T) -> _T:
        TRANSLATORS.update(dict.fromkeys(names, translator))
        return translator

    return enter


def parameters(translator: Translator) -> list[inspect.Parameter]:
    return [*inspect.signature(translator).parameters.values()]


def rank(x: Tensor) -> int:
    if x.shape is None:
        raise UnsupportedError("an input whose number of axes only a run will tell")
    return len(x.shape)


def size(x: Tensor, axis: int) -> Any:
    """The size of an axis: a number if it is known, and else a variable."""
    known = None if x.shape is None else x.shape[axis]
    return x.length(axis if x.shape is None else axis % x.ndim) if known is None else known


def sizes(x: Tensor) -> tuple[Any, ...]:
    return tuple(size(x, axis) for axis in range(rank(x)))


def scalar(setting: Any) -> Any:
    """Many files hold a single number as a vector of one."""
    while isinstance(setting, tuple):
        (setting,) = setting
    return setting


def is_static(*settings: Any) -> bool:
    return not any(
        not is_static(*item) if isinstance(item, tuple) else isinstance(item, SDVariable)
        for item in settings
    )


def static(setting: Any, name: str) -> Any:
    if not is_static(setting):
        raise UnsupportedError(f"a value of `{name}` that only a run will tell")
    return setting


def chosen(options: dict[Any, Any], key: Any, name: str) -> Any:
    if key not in options:
        raise UnsupportedError(f"{name}={key!r}")
    return options[key]


def declare(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """State the shape of a new result, with None or a variable for each size that is not known.

    A graph infers shapes by trying one number for all unknown sizes, which hides that they differ.
    """
    if isinstance(x, SDVariable):
        x._value.shape = tuple(n if isinstance(n, int) and n >= 0 else None for n in shape)
    return x
