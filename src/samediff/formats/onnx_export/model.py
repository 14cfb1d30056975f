"""From a `Source` to the bytes of a file."""

from collections.abc import Iterator
from importlib.metadata import version

import onnx
from onnx import helper, numpy_helper

from samediff.errors import UnsupportedError
from samediff.formats.onnx_export.source import Source
from samediff.formats.onnx_export.walk import KEY, Walk
from samediff.formats.onnx_export.wires import OPSET, Builder, declaration, needed
from samediff.graph.model import Value

_IR_VERSION = 9
_MOST_BYTES = 2**31 - 2**24
"""Protobuf's limit, less room for the nodes."""


def write(source: Source) -> tuple[bytes, list[str]]:
    """The file, and the warnings that go with it."""
    edges = {value.name: value for value in source.inputs} | source.outputs
    g = Builder(edges)
    walk = Walk(g, source.graph.store)
    results = walk.results([*source.outputs.values()])
    for name, y in zip(source.outputs, results, strict=True):
        if y.name != name:
            g.nodes.append(helper.make_node("Identity", [y.name], [name]))

    nodes, read = needed(g.nodes, source.outputs)
    arrays = {name: array for name, array in g.constants.items() if name in read}
    problems = [*source.problems, *_unfit(edges), *walk.problems()]
    if KEY in read:
        problems.append("It uses a key (sd.key, random.fold_in) as data, and ONNX has no keys.")
    if (size := sum(array.nbytes for array in arrays.values())) > _MOST_BYTES:
        problems.append(f"Its weights take {size:,} bytes, and an .onnx file holds less than 2 GB.")
    if listed := "".join(f"\n- {problem}" for problem in problems):
        raise UnsupportedError(f"The model cannot be saved as ONNX:{listed}")

    def declared(name: str) -> onnx.ValueInfoProto:
        shape = edges[name].shape or ()
        labels = source.axes.get(name) or [f"{name}_{axis}" for axis in range(len(shape))]
        sizes = [label if n is None else n for n, label in zip(shape, labels, strict=True)]
        return declaration(name, edges[name].dtype, sizes)

    graph = helper.make_graph(
        nodes,
        "samediff",
        [declared(value.name) for value in source.inputs],
        [*map(declared, source.outputs)],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="samediff",
        producer_version=version("samediff"),
    )
    helper.set_model_props(model, dict(source.metadata))
    return model.SerializeToString(), [*source.notes, *_notes(g)]


def _unfit(edges: dict[str, Value]) -> Iterator[str]:
    for name, value in edges.items():
        if value.shape is None:
            yield f"{name!r} has an unknown number of axes. State the placeholders' shapes."
        if value.dtype.kind == "c":
            yield f"{name!r} is complex, and ONNX computes on real numbers only."


def _notes(g: Builder) -> Iterator[str]:
    if g.narrowed:
        yield (
            f"The .onnx file computes {', '.join(sorted(g.narrowed))} in float32, since ONNX "
            'Runtime lacks them in float64. For float32 throughout, use astype("float32").'
        )
    if g.draws:
        yield (
            "The .onnx file draws random numbers from the runtime's own generator: "
            "the distributions are kept, but keys and seeds are not."
        )
