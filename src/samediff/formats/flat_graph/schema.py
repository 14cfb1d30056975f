"""The contents of a `.fb` file, as plain objects that refer to each other by name."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.graph.intake import DTYPES
from samediff.graph.model import Kind, Shape

KINDS: tuple[Kind, ...] = ("variable", "constant", "array", "placeholder")
TEXT = np.dtype(object)
TYPES: dict[int, np.dtype[Any]] = {
    1: DTYPES["bool"],
    3: DTYPES["float16"],
    5: DTYPES["float32"],
    6: DTYPES["float64"],
    **{7 + n: DTYPES[f"int{8 << n}"] for n in range(4)},
    **{11 + n: DTYPES[f"uint{8 << n}"] for n in range(4)},
    17: DTYPES["bfloat16"],
    50: TEXT,
}
TYPE_CODES = {dtype: code for code, dtype in TYPES.items()}
EMPTY = 8
"""The flag of an array with no elements."""
ALL_AXES = 2**31 - 1
CUSTOM, LOGIC = 21, 119
"""The families of ops that DL4J finds by name. It finds the others by family and number."""
LSTM_ACTIVATIONS = {0: "tanh", 1: "relu", 2: "sigmoid", 7: "hardsigmoid", 9: "softsign"}
LSTM_ACTIVATIONS |= {10: "softplus"}

TRAINING = "keras_learning_phase"
"""DL4J feeds a placeholder whose name ends so by itself: true in `fit`, and else false."""
UPDATE = "/update_in_fit"
"""The end of the name of an `assign` that stands for `SDVariable.update_in_fit`."""


@dataclass
class FlatVariable:
    name: str
    kind: Kind
    dtype: np.dtype[Any] | None
    shape: Shape = None
    array: Array | None = None
    after: list[str] = field(default_factory=list)
    """The nodes that must run first. TensorFlow puts a constant in a branch by these."""


@dataclass(eq=False)
class FlatNode:
    name: str
    op: str
    inputs: list[str]
    outputs: list[str]
    ints: tuple[int, ...] = ()
    floats: tuple[float, ...] = ()
    flags: tuple[bool, ...] = ()
    axes: tuple[int, ...] = ()
    scalar: Array | None = None
    dtypes: tuple[int, ...] = ()
    properties: dict[str, Any] = field(default_factory=dict)
    """Fields of the op's Java class: numbers, flags, text, and tuples of them."""
    after: list[str] = field(default_factory=list)
    """The nodes that must run first."""
    family: int = CUSTOM
    number: int = 0


@dataclass
class FlatGraph:
    variables: dict[str, FlatVariable] = field(default_factory=dict)
    nodes: list[FlatNode] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    training: str | None = None
    """The JSON of DL4J's `TrainingConfig`."""
    slots: dict[str, dict[str, Array]] = field(default_factory=dict)
