"""Outside training, DL4J's activation layer overwrites its input, and its dropout hands it on."""

from collections import Counter

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.preprocessors import as_vertex, preprocessor
from samediff.formats.dl4j.settings import NN, Json, class_of
from samediff.nn.architecture import Architecture, Node
from samediff.nn.layers.dropout import Noise
from samediff.nn.layers.reshaping import Reshaping

COPY = {"@class": f"{NN}.conf.graph.ScaleVertex", "scaleFactor": 1.0}
COPY_SUFFIX = "-copied-for-dl4j"
_IN_C_ORDER = {
    rank: as_vertex([preprocessor("Permute", permutationIndices=[*range(1, rank + 1)])])
    for rank in (2, 3, 4)
}


def is_copy(name: str, java: Json) -> bool:
    """Whether a vertex is one that the writer added, and so no layer of the network."""
    copies = java == COPY or class_of(java) == "PreprocessorVertex"
    return copies and name.rstrip("'").endswith(COPY_SUFFIX)


def needs_copy(architecture: Architecture, node: Node) -> bool:
    """Whether the layer would overwrite what another still has to read."""
    if not isinstance(node.layer, nn.Activation):
        return False
    sources = (source for names in architecture.sources.values() for source in names)
    readers = Counter([*sources, *architecture.outputs])
    return any(readers[name] > 1 for name in _aliases(architecture, node))


def copy_for_vertex(architecture: Architecture, node: Node) -> Json | None:
    """What each source of a vertex must pass through, if DL4J could misread its array."""
    if isinstance(node.layer, nn.L2Distance):  # It pairs values by their places in memory.
        return _IN_C_ORDER.get(len(node.given[0].shape))
    source = architecture.layers.get(_aliases(architecture, node)[-1])
    cuts = isinstance(node.layer, nn.Subset | nn.Unstack | nn.LastStep | nn.ReverseTimeSeries)
    return COPY if cuts and isinstance(source, nn.Cropping1D | nn.Cropping2D) else None


def check_chain(architecture: Architecture, node: Node, before: Json | None) -> None:
    """Past its first layer, a `MultiLayerNetwork` throws if it is still on the caller's array."""
    *between, first = _aliases(architecture, node)
    reshapes = [isinstance(architecture.layers[name], Reshaping) for name in between]
    if all(reshapes) or first not in architecture.inputs:
        return
    flattens = before is not None and class_of(before).startswith("Cnn")
    if flattens or any(reshapes) or (before is None and _hands_on(node)):
        raise UnsupportedError(
            "DL4J throws on it when only dropout and activations come before; give the next layer "
            "dropout=nn.Dropout(...) instead, or build a ComputationGraph"
        )


def _aliases(architecture: Architecture, node: Node) -> list[str]:
    """The inputs and layers whose array is the one that `node` gets, going back."""
    names = [node.sources[0]]
    while earlier := architecture.nodes.get(names[-1]):
        if not (_hands_on(earlier) or isinstance(earlier.layer, Reshaping)):
            break
        names.append(earlier.sources[0])
    return names


def _hands_on(node: Node) -> bool:
    joins = isinstance(node.layer, nn.Merge | nn.ElementWise)
    passes = isinstance(node.layer, nn.Activation | Noise | nn.MaskLayer)
    return passes or (joins and len(node.sources) == 1)
