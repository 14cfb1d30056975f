"""The Java that opens a file in DL4J, and runs it if it is a model."""

import json
from collections.abc import Container, Mapping, Sequence
from typing import Any

from samediff import nn
from samediff.data import DataSet, Normalizer
from samediff.data.multi import PerArray
from samediff.formats.archive import Archive, LooseFiles
from samediff.formats.dl4j import model
from samediff.formats.dl4j.binary import JAVA_TYPES
from samediff.formats.dl4j.normalizer import java_class
from samediff.formats.graph_results import byproducts
from samediff.graph import SameDiff
from samediff.nn.architecture import Architecture
from samediff.nn.inputs import axes

_ANY_SIZE = 32  # For a height, width or length that the model leaves open.


def for_network(
    archive: Archive,
    inputs: Mapping[str, nn.InputType],
    outputs: Sequence[str],
    *,
    chain: bool,
    shapes: Mapping[str, Sequence[int]] | None = None,
    ids: Container[str] = (),
    dtype: str = "float32",
    normalizer: Normalizer | None = None,
) -> list[str]:
    """Load a zip or a loose configuration, and run it on one example of zeros, of `shapes`."""
    cls = "MultiLayerNetwork" if chain else "ComputationGraph"
    lines = [_file(archive.path), *_restore(archive, cls)]
    arrays = ["input"] if len(inputs) == 1 else [f"input{i}" for i in range(len(inputs))]
    for array, (name, kind) in zip(arrays, inputs.items(), strict=True):
        sizes = ("unstated" if size is None else size for size in kind.shape)
        layout = [f"{axis}={size}" for axis, size in zip(axes(kind), sizes, strict=True)]
        kept = slice(-1 if name in ids else None)
        lines.append(f"// {_quoted(name)}: (batch, {', '.join(layout[kept])})")
        shape = (shapes[name] if shapes else kind.shape)[kept]
        lines.append(f"INDArray {array} = {_zeros(dtype, (1, *shape), _ANY_SIZE)};")

    before, after = _normalizing(archive, normalizer, arrays, chain)
    call = f"net.output({', '.join(arrays)});"
    named = f"  // {', '.join(map(_quoted, outputs))}"
    run = f"INDArray output = {call}" if chain else f"INDArray[] outputs = {call}{named}"
    lines += [*before, run, *after]
    if model.CLASS_NAMES in archive.names:
        key = _quoted(model.CLASS_NAMES_KEY)
        lines.append(f"String[] classNames = ModelSerializer.getObjectFromFile(file, {key});")
    return lines


def for_graph(path: object, sd: SameDiff) -> list[str]:
    """Load a SameDiff file, and compute what nothing else reads."""
    lines = [_file(path), "SameDiff sd = SameDiff.load(file, true);"]
    lines.append("Map<String, INDArray> inputs = new HashMap<>();")
    for variable in sd.variables():
        if variable.kind == "placeholder":
            zeros = _zeros(variable.dtype.name, variable.shape or (), 1)
            lines.append(f"inputs.put({_quoted(variable.name)}, {zeros});  // {variable.shape}")
    wanted = ", ".join(["inputs", *map(_quoted, final_names(sd))])
    return [*lines, f"Map<String, INDArray> outputs = sd.output({wanted});"]


def final_names(sd: SameDiff) -> list[str]:
    """The results of a graph that nothing else in it reads."""
    values = [x for x in sd._graph.values.values() if x.scope is None]
    others = {source for x in values if x.node for source in x.node.reads} | byproducts(values)
    return [x.name for x in values if x.node and x.node.reads and x not in others]


def inputs_of_ids(architecture: Architecture) -> set[str]:
    """The inputs that are `(batch, steps, 1)` here, and for DL4J must be `(batch, steps)`."""
    nodes = architecture.nodes.values()
    read = {node.sources[0] for node in nodes if isinstance(node.layer, nn.EmbeddingSequence)}
    return {
        name
        for name, kind in architecture.inputs.items()
        if name in read and isinstance(kind, nn.SequenceInput) and kind.channels_last
    }


def for_value(path: object, value: Any) -> list[str]:
    """Load an array, a data set, a normalizer or an evaluation."""
    if isinstance(value, DataSet):
        cls = "MultiDataSet" if isinstance(value.features, list) else "DataSet"
        return [_file(path), f"{cls} data = new {cls}();", "data.load(file);"]
    if isinstance(value, Normalizer):
        restore = "NormalizerSerializer.getDefault().restore(file)"
        return [_file(path), f"{java_class(value)} normalizer = {restore};"]
    if hasattr(value, "dtype"):
        return [_file(path), "INDArray array = Nd4j.readBinary(file);"]
    cls, text = type(value).__name__, "Files.readString(file.toPath())"
    return [_file(path), f"{cls} result = BaseEvaluation.fromJson({text}, {cls}.class);"]


def _restore(archive: Archive, cls: str) -> list[str]:
    if not isinstance(archive, LooseFiles):
        return [f"{cls} net = ModelSerializer.restore{cls}(file);"]
    configuration = f"{cls.removesuffix('Network')}Configuration"
    lines = [
        "String json = Files.readString(file.toPath());",
        f"{cls} net = new {cls}({configuration}.fromJson(json));",
        "net.init();",
    ]
    if model.PARAMS in archive.names:
        lines.append(f"net.setParams(Nd4j.readBinary({_beside(model.PARAMS)}));")
    return lines


def _normalizing(
    archive: Archive, normalizer: Normalizer | None, arrays: list[str], chain: bool
) -> tuple[list[str], list[str]]:
    """The lines before the network is run, and those after."""
    if normalizer is None:
        return [], []
    if model.NORMALIZER not in archive.names:
        return [f"// Apply the {type(normalizer).__name__} of samediff.json yourself."], []
    restore = "ModelSerializer.restoreNormalizerFromFile(file)"
    if isinstance(archive, LooseFiles):
        restore = f"NormalizerSerializer.getDefault().restore({_beside(model.NORMALIZER)})"
    if isinstance(normalizer, PerArray):
        features = f"new MultiDataSet(new INDArray[] {{{', '.join(arrays)}}}, null)"
        labels = "new INDArray[] {output}" if chain else "outputs"
    else:
        features, labels = arrays[0], "output" if chain else "outputs[0]"
    before = [
        f"{java_class(normalizer)} normalizer = {restore};",
        f"normalizer.transform({features});",
    ]
    return before, [f"normalizer.revertLabels({labels});"] if normalizer._scales_labels else []


def _file(path: object) -> str:
    return f"File file = new File({_quoted(path)});"


def _beside(name: str) -> str:
    return f"new File(file.getAbsoluteFile().getParent(), {_quoted(name)})"


def _zeros(dtype: str, shape: Sequence[int | None], any_size: int) -> str:
    sizes = "".join(f", {any_size if size is None else size}" for size in shape)
    return f"Nd4j.zeros(DataType.{JAVA_TYPES[dtype]}{sizes or ', new long[0]'})"


def _quoted(text: object) -> str:
    return json.dumps(str(text))  # JSON's escapes are Java's too.
