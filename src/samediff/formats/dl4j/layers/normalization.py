"""Normalization layers as DL4J's classes."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import VOLUMES, Form
from samediff.formats.dl4j.layers.row import NAME, UNUSED, UPDATED, Row, Rows
from samediff.formats.dl4j.settings import field, fixed
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels


def _check_batch_norm(layer: nn.BatchNorm, node: Node, form: Form) -> None:
    if form in VOLUMES:
        raise UnsupportedError("batch norm on volumes, on which DL4J throws")


def _check_response_norm(layer: nn.LocalResponseNorm, node: Node, form: Form) -> None:
    if (count := channels(node.taken[0])) and count <= layer.n // 2:
        raise UnsupportedError(f"n={layer.n} on only {count} channels, on which DL4J throws")


ROWS: Rows = {
    nn.BatchNorm: Row(
        "BatchNormalization",
        (
            *UPDATED,
            UNUSED,
            field("decay", "decay"),
            field("eps", "eps"),
            field("log_std", "useLogStd"),
            fixed(lockGammaBeta=False, minibatch=True),
        ),
        "cnn2DFormat",
        check=_check_batch_norm,
    ),
    nn.LocalResponseNorm: Row(
        "LocalResponseNormalization",
        (NAME, field("n", "n", int), *(field(name, name) for name in ("k", "alpha", "beta"))),
        "dataFormat",
        check=_check_response_norm,
    ),
}
