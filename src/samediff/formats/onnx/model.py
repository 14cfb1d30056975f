"""From a file to a graph."""

from pathlib import Path

from onnx import GraphProto, ModelProto, TensorProto

from samediff.errors import FormatError, UnsupportedError
from samediff.files import PathLike, as_path, open_to_read
from samediff.formats.archive import blaming
from samediff.formats.onnx import tensors
from samediff.formats.onnx.importer import Importer
from samediff.formats.onnx.scope import MISSING, Scope, versions
from samediff.graph import SameDiff


def read(path: PathLike) -> SameDiff:
    with open_to_read(path) as file, blaming(path, path):
        data = file.read()
        try:
            model = ModelProto.FromString(data)
        except Exception as error:  # Protobuf's own class, which has no type stubs.
            raise FormatError("it is cut short, or is not an ONNX model") from error
        return translate(model, as_path(path).expanduser().parent)


def translate(model: ModelProto, folder: Path) -> SameDiff:
    """The graph of `model`, whose external data is in `folder`."""
    graph = model.graph
    if not graph.output:
        raise FormatError("it has no graph with outputs")
    importer = Importer(model, folder, _floats(graph))
    scope = Scope(importer, versions(model.opset_import) or {"": 1}, keeps_names=True)
    scope.store(graph)
    for given in graph.input:
        if given.name not in scope.values:  # Old files list their initializers as inputs too.
            scope.values[given.name] = MISSING
            with scope.noting("an input", given.name):
                dtype, shape = tensors.declared(given.type)
                x = scope.values[given.name] = importer.sd.placeholder(given.name, shape, dtype)
                importer.names[x] = given.name
    names = [output.name for output in graph.output]
    outputs = dict(zip(names, scope.run(graph.node, names), strict=True))
    for name, y in outputs.items():
        if y is None or isinstance(y, list):
            importer.problems["an output that is not a tensor"].append(name)
    if importer.problems:
        raise UnsupportedError(
            f"this ONNX model needs what samediff lacks:{importer.report()}\n"
            "Export it without these parts, or run it with ONNX Runtime."
        )
    return importer.finish(outputs)


def _floats(graph: GraphProto) -> str:
    types = {given.type.tensor_type.elem_type for given in graph.input}
    return (
        "float64" if TensorProto.DOUBLE in types and TensorProto.FLOAT not in types else "float32"
    )
