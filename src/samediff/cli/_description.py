"""What `samediff inspect` says of each kind of file."""

from typing import Any, NamedTuple

import numpy as np

from samediff import DataSet, SameDiff
from samediff.cli._sizes import example_shapes
from samediff.data import Normalizer, TransformProcess
from samediff.data.dataset import PARTS, each
from samediff.data.preprocessing import Encoder, Preprocessing
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import UnsupportedError
from samediff.evaluation._report import table
from samediff.formats import content, normalizers
from samediff.formats.archive import Archive
from samediff.formats.dl4j import java_lines
from samediff.formats.dl4j.outline import outline
from samediff.nn.architecture import type_name
from samediff.nn.snapshot import Snapshot
from samediff.nn.summary import summary
from samediff.nn.working_state import listed

_OURS = (content.NATIVE, content.EVALUATION, content.PREPROCESSING, content.PROCESS)


class Description(NamedTuple):
    """People get the text, the facts and the Java; programs get the details instead of the text."""

    text: str
    facts: dict[str, Any]
    details: dict[str, Any]
    java: list[str] | None = None


def describe(path: str, weights: str | None = None) -> Description:
    """Describe a file, even one whose network needs classes that samediff lacks."""
    with content.opened(path) as found:
        for_java = found.format not in (*_OURS, *content.IMPORTED, content.DATAVEC)
        try:
            saved = found.read(
                **content.options(found.format, f"`inspect` of {path}", weights=weights)
            )
        except UnsupportedError as error:
            if found.archive is None or not for_java:
                raise
            result = _outlined(found.archive, error)
        else:
            if isinstance(saved, Snapshot):
                result = _network(saved, found.archive if for_java else None)
            elif isinstance(saved, SameDiff):
                java = java_lines.for_graph(path, saved) if for_java else None
                result = _graph(saved)._replace(java=java)
            else:
                java = java_lines.for_value(path, saved) if for_java else None
                result = _value(saved)._replace(java=java)
    return result._replace(facts={"format": found.format} | result.facts)


def _network(saved: Snapshot, archive: Archive | None) -> Description:
    architecture = saved.architecture
    facts = {
        "iteration": saved.iteration,
        "epoch": saved.epoch,
        "normalizer": saved.normalizer and type(saved.normalizer).__name__,
        "preprocessing": saved.preprocessing and type(saved.preprocessing).__name__,
        "feature_names": saved.feature_names,
        "label_name": saved.label_name,
        "class_names": saved.class_names,
        "attachments": [*saved.attachments] or None,
    }
    layers = [
        {
            "name": node.name,
            "type": type_name(node.layer),
            "inputs": node.sources,
            "output_shape": node.output_type.shape,
            "num_params": sum(param.size for param in listed(node.params).values()),
        }
        for node in architecture.nodes.values()
    ]
    details = {
        "num_params": sum(param.size for param in architecture.listed.values()),
        "inputs": {name: source.shape for name, source in architecture.inputs.items()},
        "outputs": architecture.outputs,
        "layers": layers,
    }
    text = "\n\n".join([summary(architecture), *_preprocessing(saved.preprocessing)])
    if archive is None:
        return Description(text, facts, details)
    java = java_lines.for_network(
        archive,
        architecture.inputs,
        architecture.outputs,
        chain=architecture.chain,
        shapes=example_shapes(architecture),
        ids=java_lines.inputs_of_ids(architecture),
        dtype=architecture.dtype,
        normalizer=saved.normalizer,
    )
    return Description(text, facts, details, java)


def _preprocessing(found: Preprocessing | None) -> list[str]:
    if found is None:
        return []
    if isinstance(found, Tokenizer):
        return [f"{found!r}, with {len(found):,} tokens"]
    return [found.summary() if isinstance(found, Encoder) else repr(found)]


def _outlined(archive: Archive, error: UnsupportedError) -> Description:
    net = outline(archive)
    rows = [[x.name, x.type, ", ".join(x.inputs), x.n_in or "", x.n_out or ""] for x in net.layers]
    details = {
        "inputs": {name: source.shape for name, source in net.inputs.items()},
        "outputs": net.outputs,
        "layers": [layer._asdict() for layer in net.layers],
        "missing": str(error),
    }
    return Description(
        table([["Name", "Java class", "Reads", "In", "Out"], *rows], left=3),
        {"iteration": net.iteration, "epoch": net.epoch},
        details,
        java_lines.for_network(archive, net.inputs, net.outputs, chain=net.chain),
    )


def _graph(sd: SameDiff) -> Description:
    variables = [
        {
            "name": variable.name,
            "kind": variable.kind,
            "dtype": variable.dtype.name,
            "shape": variable.shape,
            "op": variable.op,
            "inputs": [source.name for source in variable.inputs],
        }
        for variable in sd.variables()
    ]
    details = {"losses": [loss.name for loss in sd.losses], "variables": variables}
    return Description(sd.summary(), {"iteration": sd.iteration, "epoch": sd.epoch}, details)


def _value(value: Any) -> Description:
    if isinstance(value, np.ndarray):
        return Description(str(value), {"dtype": value.dtype.name, "shape": value.shape}, {})
    if isinstance(value, DataSet):
        parts = {part: each(getattr(value, part)) for part in PARTS}
        shapes = {
            part: [getattr(x, "shape", None) for x in xs] or None for part, xs in parts.items()
        }
        return Description("", {"examples": len(value), **shapes}, {})
    facts = {"type": type(value).__name__}
    if isinstance(value, Preprocessing):
        return Description(_preprocessing(value)[0], facts, {})
    if isinstance(value, TransformProcess):
        return Description(repr(value), facts, {})
    if isinstance(value, Normalizer):
        return Description(repr(value), facts, {"normalizer": normalizers.to_json(value)})
    return Description(str(value), facts | {"examples": value.count}, {})
