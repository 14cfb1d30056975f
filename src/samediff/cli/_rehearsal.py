"""A few steps of training, here and in DL4J, from the same zip."""

import warnings

import numpy as np

from samediff import ComputationGraph, DataSet
from samediff.arrays import Array
from samediff.cli._console import note, say
from samediff.cli._runners import Dl4j, Ours
from samediff.cli._samples import Feeds
from samediff.errors import SameDiffError
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels, is_channels_last
from samediff.nn.labels import labels_type

_STEPS = 3
_VALUES_IN_A_BATCH = 1 << 17
"""Large images go two at a time, since DL4J needs gigabytes to train on more."""
_TOLERANCE = 1e-3
_SEE = "See docs/differences.md and docs/compatibility.md."


def rehearse(dl4j: Dl4j, net: ComputationGraph, feeds: Feeds) -> None:
    """Train `net` and, in `dl4j`, the zip that it came from, and say how far apart they end.

    A difference is only remarked on: DL4J has draws and faults of its own, and the file still runs.
    """
    copy = Ours(net)
    count = max(2, _VALUES_IN_A_BATCH // sum(x[0].size for x in feeds.values()))
    feeds = {name: x[:count] for name, x in copy.taken(feeds).items()}
    rng, nodes = np.random.default_rng(0), net._architecture.nodes
    outputs = copy.outputs(feeds, net.outputs)
    labels = [_labels(nodes[name], y, rng) for name, y in outputs.items()]
    data = DataSet([*feeds.values()], labels)
    try:
        with warnings.catch_warnings(action="ignore"):
            ours = [net.score(data)]
            net.fit(data, epochs=_STEPS, progress=False)
            ours.append(net.score(data))
    except SameDiffError as error:
        note(f"Training is not compared. On random labels, samediff says: {error}")
        return
    try:
        found = dl4j.trained(feeds, labels, _STEPS)
    except SameDiffError as error:
        note(f"Warning: {error}\n{_SEE}")
        return
    theirs = found["scores"].ravel()
    moved = np.abs(net.params() - found.get("params", np.zeros(0)).ravel()).max(initial=0)
    say(f"Score on random labels: {ours[0]:.6g} here, {theirs[0]:.6g} in DL4J")
    say(f"Score after {_STEPS} steps: {ours[1]:.6g} here, {theirs[1]:.6g} in DL4J")
    say(f"Largest difference in parameters after them: {moved:.3g}")
    if not np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE):
        note(
            "Warning: DL4J scores or trains this network differently. With dropout or noise that "
            f"is chance; otherwise a layer has a fault there. {_SEE}"
        )


def _labels(node: Node, output: Array, rng: np.random.Generator) -> Array:
    """Classes for a classifier, and otherwise positive numbers, which every loss takes."""
    axis = -1 if is_channels_last(node.output_type) else 1
    *places, n_out = np.moveaxis(output, axis, -1).shape
    width = channels(labels_type(node)) or n_out
    if not getattr(node.layer, "classifies", False):
        labels: Array = rng.uniform(0.1, 1, (*places, width))
    else:
        classes = rng.integers(max(n_out, 2), size=(*places, 1))
        labels = classes if width == 1 else classes == np.arange(width)
    return np.ascontiguousarray(np.moveaxis(labels, -1, axis), output.dtype)
