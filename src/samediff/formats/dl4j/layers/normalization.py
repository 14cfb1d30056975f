"""Normalization layers as DL4J's classes."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import VOLUMES, Form
from samediff.formats.dl4j.layers.row import NAME, UNUSED, UPDATED, Row, Rows
from samediff.formats.dl4j.settings import Codec, Json, constant, field
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels


def _check_batch_norm(layer: nn.BatchNorm, node: Node, form: Form) -> None:
    if form in VOLUMES:
        raise UnsupportedError("batch norm on volumes, on which DL4J throws")
    if layer.lock_gamma_beta and (layer.gamma_init == 1) != (layer.beta_init == 0):
        raise UnsupportedError(
            f"gamma locked at {layer.gamma_init} and beta at {layer.beta_init}, since DL4J applies "
            "them only if gamma is not 1 and beta is not 0"
        )


def _read_gamma_beta(java: Json) -> Json:
    gamma, beta, locked = java.get("gamma", 1), java.get("beta", 0), java.get("lockGammaBeta")
    if locked and (gamma == 1 or beta == 0):  # Then DL4J applies neither.
        gamma, beta = 1, 0
    return {"gamma_init": gamma, "beta_init": beta, "lock_gamma_beta": bool(locked)}


def _write_gamma_beta(fields: Json) -> Json:
    starts = {"gamma": fields["gamma_init"], "beta": fields["beta_init"]}
    return starts | {"lockGammaBeta": fields["lock_gamma_beta"]}


def _refuse_layer_norm(layer: nn.LayerNorm, node: Node, form: Form) -> None:
    raise UnsupportedError("DL4J has layer norm only inside a layer, as in Dense(layer_norm=True)")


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
            Codec(_read_gamma_beta, _write_gamma_beta),
            constant(minibatch=True),  # DL4J stores this, and any dropout, and uses neither.
        ),
        "cnn2DFormat",
        check=_check_batch_norm,
    ),
    nn.LayerNorm: Row("LayerNorm", (), check=_refuse_layer_norm),
    nn.LocalResponseNorm: Row(
        "LocalResponseNormalization",
        (NAME, field("n", "n", int), *(field(name, name) for name in ("k", "alpha", "beta"))),
        "dataFormat",
        check=_check_response_norm,
    ),
}
