"""Graph vertices as DL4J's classes."""

from samediff import nn
from samediff.formats.dl4j.layers.row import Row, Rows
from samediff.formats.dl4j.settings import enum, field

_ELEMENT_WISE_OPS = ("Add", "Subtract", "Product", "Average", "Max")


ROWS: Rows = {
    nn.Shift: Row("ShiftVertex", (field("amount", "shiftFactor"),)),
    nn.Scale: Row("ScaleVertex", (field("factor", "scaleFactor"),)),
    nn.Merge: Row("MergeVertex", ()),
    nn.ElementWise: Row(
        "ElementWiseVertex", (enum("mode", "op", {op: op.lower() for op in _ELEMENT_WISE_OPS}),)
    ),
}
