"""What a row says of a layer, and the codecs that many rows share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from samediff import nn
from samediff.formats.dl4j import training
from samediff.formats.dl4j.activations import activation
from samediff.formats.dl4j.dropout import INPUT_DROPOUT
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.initializers import WEIGHT_INIT
from samediff.formats.dl4j.settings import Codec, Json, constant, field
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels


def channel_sizes(layer: nn.Layer, node: Node) -> Json:
    """`nin` and `nout`, for a layer with parameters."""
    if not node.params:
        return {}
    return {"nin": channels(node.taken[0]), "nout": channels(layer.output_type(*node.taken))}


def vectors(layer: nn.Layer, taken: Form) -> Form:
    """The `gives` of a layer whose output is vectors, whatever it takes."""
    return Form.VECTORS


@dataclass(frozen=True)
class Row:
    """One of our layers as a Java class."""

    java: str
    """Its name within `conf.layers` or `conf.graph`."""
    codecs: tuple[Codec, ...]
    format_key: str | None = None
    """The Java field that states the layout of its input."""
    when: tuple[str, str] | None = None
    """A Java field and its value, where several of our layers share a class."""
    _: KW_ONLY
    wrapped: tuple[str, ...] = ()
    """The Java fields in which a wrapper holds its layer."""
    sequences: Literal["any", "rows", "steps", "channels_first"] = "any"
    """How DL4J must give it sequences: as they come, with a row for each step, in the layout that
    `format_key` states, or only channels first."""
    gives: Callable[[Any, Form], Form] = lambda layer, taken: taken
    """The form of its output. A wrapper is given that of the output of its layer."""
    sizes: Callable[[Any, Node], Json] = channel_sizes
    """The Java fields that follow from its place, since DL4J infers nothing when it loads."""
    expects: Callable[[Any, Json], tuple[int | None, ...]] | None = None
    """The sizes that a Java layer states for its input, channels first, if not just by `nin`."""
    check: Callable[[Any, Node, Form], None] = lambda layer, node, form: None
    """Raises `UnsupportedError` if DL4J would throw on the layer, or compute something else."""

    @property
    def is_vertex(self) -> bool:
        """Whether it is a graph vertex, which a `MultiLayerNetwork` cannot hold."""
        return self.java.endswith("Vertex")


Rows = dict[type[nn.Layer], Row]

NAME = field("name", "layerName", absent=None)
UPDATED = (NAME, *training.UPDATED)
REGULARIZED = (NAME, *training.REGULARIZED)
ACTIVATED = (*REGULARIZED, activation(), WEIGHT_INIT)
N_OUT = field("n_out", "nout")
WEIGHTED = (*ACTIVATED, N_OUT, INPUT_DROPOUT)
BIAS = field("bias", "hasBias", absent=True)
# DL4J needs these on every layer that could have parameters, and does not use them on these.
IDLE = activation().write({"activation": "identity"})
IDLE |= WEIGHT_INIT.write({"weight_init": "xavier"})
UNUSED = constant(**IDLE, regularization=[], regularizationBias=[])
NO_UPDATER = Codec(lambda _: {}, training.UPDATER.write)
