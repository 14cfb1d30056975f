"""Autoencoders and their reconstruction distributions as DL4J's classes."""

from typing import Any

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.activations import activation, read_activation, write_activation
from samediff.formats.dl4j.layers.row import ACTIVATED, N_OUT, WEIGHTED, Row, Rows
from samediff.formats.dl4j.losses import read_loss, write_loss
from samediff.formats.dl4j.settings import NN, Json, class_of, constant, field
from samediff.nn.distributions import Reconstruction
from samediff.nn.losses import ALoss

_PACKAGE = f"{NN}.conf.layers.variational"
_CLASSES: dict[type, str] = {
    nn.GaussianReconstruction: f"{_PACKAGE}.GaussianReconstructionDistribution",
    nn.BernoulliReconstruction: f"{_PACKAGE}.BernoulliReconstructionDistribution",
    nn.ExponentialReconstruction: f"{_PACKAGE}.ExponentialReconstructionDistribution",
    nn.CompositeReconstruction: f"{_PACKAGE}.CompositeReconstructionDistribution",
    nn.LossReconstruction: f"{_PACKAGE}.LossFunctionWrapper",
}
_OURS = {java: cls for cls, java in _CLASSES.items()}

_USUAL_LOSS = "RECONSTRUCTION_CROSSENTROPY"
_SPELLED_OUT = {
    "kld": "KL_DIVERGENCE",
    "mae": "MEAN_ABSOLUTE_ERROR",
    "mape": "MEAN_ABSOLUTE_PERCENTAGE_ERROR",
    "msle": "MEAN_SQUARED_LOGARITHMIC_ERROR",
}
_NO_CONSTANT = ("fmeasure", "multilabel", "actor_critic")


def _read_distribution(java: Json) -> Any:
    if (cls := _OURS.get(java["@class"])) is None:
        raise UnsupportedError(class_of(java))
    if cls is nn.CompositeReconstruction:
        parts = map(_read_distribution, java["reconstructionDistributions"])
        return cls(tuple(zip(java["distributionSizes"], parts, strict=True)))
    loss = {"loss": read_loss(java["lossFunction"])} if cls is nn.LossReconstruction else {}
    return cls(activation=read_activation(java["activationFn"]), **loss)


def _write_distribution(ours: Reconstruction) -> Json:
    if type(ours) not in _CLASSES:
        raise UnsupportedError(type(ours).__name__)
    java: Json = {"@class": _CLASSES[type(ours)]}
    if isinstance(ours, nn.CompositeReconstruction):
        sizes, parts = zip(*ours.parts, strict=True)
        java["reconstructionDistributions"] = [*map(_write_distribution, parts)]
        return java | {"distributionSizes": sizes, "totalSize": sum(sizes)}
    if isinstance(ours, nn.LossReconstruction):
        java["lossFunction"] = write_loss(ours.loss)
    return java | {"activationFn": write_activation(vars(ours)["activation"])}


def _read_constant(name: str | None) -> str | None:
    """DL4J's default is a divergence that outputs of 1 would minimize, so ours stands in for it."""
    return None if name == _USUAL_LOSS else name


def _write_constant(loss: ALoss) -> str:
    if not isinstance(loss, str) or loss in _NO_CONSTANT:
        raise UnsupportedError(f"the loss {loss!r}, which DL4J's AutoEncoder cannot have")
    return _SPELLED_OUT.get(loss, loss.upper())


ROWS: Rows = {
    nn.AutoEncoder: Row(
        "AutoEncoder",
        (
            *WEIGHTED,
            field("loss", "lossFunction", _read_constant, _write_constant, absent=None),
            field("corruption", "corruptionLevel", absent=0),
            field("sparsity", "sparsity", absent=0),
            field("visible_bias_init", "visibleBiasInit", absent=0),
        ),
        sequences="rows",
    ),
    # DL4J's layer never reads its dropout, its own loss or its visible bias.
    nn.VariationalAutoencoder: Row(
        "variational.VariationalAutoencoder",
        (
            *(*ACTIVATED, N_OUT, constant(lossFunction=_USUAL_LOSS)),
            field("encoder", "encoderLayerSizes"),
            field("decoder", "decoderLayerSizes"),
            activation("latent_activation", "pzxActivationFn"),
            field("distribution", "outputDistribution", _read_distribution, _write_distribution),
            field("samples", "numSamples"),
        ),
        sequences="rows",
    ),
}
