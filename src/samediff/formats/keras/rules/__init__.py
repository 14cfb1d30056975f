"""For each of Keras's classes, the function that adds the layers that compute the same."""

from samediff.formats.keras.assembly import Rule
from samediff.formats.keras.rules import (
    activations,
    attention,
    convolution,
    core,
    merging,
    normalization,
    operations,
    recurrent,
    spatial,
)
from samediff.formats.keras.rules.operations import OPERATIONS

__all__ = ["OPERATIONS", "RULES"]

_FAMILIES = activations, attention, convolution, core, merging, normalization, operations
RULES: dict[str, Rule] = {
    kind: rule for family in (*_FAMILIES, recurrent, spatial) for kind, rule in family.RULES.items()
}
