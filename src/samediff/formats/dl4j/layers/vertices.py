"""Graph vertices as DL4J's classes. `vertex_axes` and `lending` add what depends on their place."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import VOLUMES, Form
from samediff.formats.dl4j.layers.row import Row, Rows, vectors
from samediff.formats.dl4j.settings import Codec, Json, constant, enum, field
from samediff.nn.architecture import Node

_ELEMENT_WISE_OPS = ("Add", "Subtract", "Product", "Average", "Max")


def _check_no_volumes(layer: nn.Layer, node: Node, form: Form) -> None:
    if form in VOLUMES:
        raise UnsupportedError("volumes, on which DL4J's vertex throws")


def _read_shape(java: Json) -> Json:
    _, *shape = java["newShape"]
    return {"shape": shape, "order": java.get("reshapeOrder", "c")}


def _new_shape(layer: nn.Reshape, node: Node) -> Json:
    if not all(node.output_type.shape):
        raise UnsupportedError("a size that is free; state every size in `shape` or in the input")
    return {"newShape": [-1, *node.output_type.shape]}


def _normalized_axes(layer: nn.L2Normalize, node: Node) -> Json:
    return {"dimension": [1] if layer.axis else [*range(1, len(node.output_type.shape) + 1)]}


ROWS: Rows = {
    nn.Shift: Row("ShiftVertex", (field("amount", "shiftFactor"),)),
    nn.Scale: Row("ScaleVertex", (field("factor", "scaleFactor"),)),
    nn.Merge: Row("MergeVertex", ()),
    nn.ElementWise: Row(
        "ElementWiseVertex", (enum("mode", "op", {op: op.lower() for op in _ELEMENT_WISE_OPS}),)
    ),
    nn.Subset: Row(
        "SubsetVertex",
        (field("start", "from"), field("stop", "to", lambda to: to + 1, lambda stop: stop - 1)),
        check=_check_no_volumes,
    ),
    nn.Stack: Row("StackVertex", ()),
    nn.Unstack: Row(
        "UnstackVertex",
        (field("index", "from"), field("parts", "stackSize")),
        check=_check_no_volumes,
    ),
    nn.Reshape: Row(
        "ReshapeVertex",
        (Codec(_read_shape, lambda fields: {"reshapeOrder": fields["order"]}),),
        sizes=_new_shape,
    ),
    # Its `eps` only keeps DL4J's gradient from dividing by 0.
    nn.L2Distance: Row("L2Vertex", (constant(eps=1e-8),), gives=vectors),
    nn.L2Normalize: Row("L2NormalizeVertex", (field("eps", "eps"),), sizes=_normalized_axes),
    nn.LastStep: Row("rnn.LastTimeStepVertex", (), sequences="channels_first", gives=vectors),
    nn.ReverseTimeSeries: Row("rnn.ReverseTimeSeriesVertex", (), sequences="channels_first"),
    nn.DuplicateToTimeSeries: Row(
        "rnn.DuplicateToTimeSeriesVertex", (), gives=lambda layer, _: Form.NCW
    ),
}
