"""Autoencoders against real DL4J, wherever no draw has a part."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import DataSet, MultiLayerNetwork, nn, train
from tests.jvm.compare import assert_same_as_dl4j
from tests.networks import data_for
from tests.networks.autoencoders import MIXED

RNG = np.random.default_rng(0)
BATCHES, LATENT = [*RNG.uniform(size=(3, 5, 6))], RNG.normal(size=(4, 2))
LOSSES = nn.CompositeReconstruction(
    [(4, nn.LossReconstruction("xent")), (2, nn.LossReconstruction("mse", activation="tanh"))]
)


def saved(layer, path, **settings):
    net = MultiLayerNetwork(
        nn.VectorInput(6), [layer], seed=1, dtype="float64", updater=train.Adam(0.01), **settings
    )
    net.set_params(net.params() + np.random.default_rng(1).uniform(-0.2, 0.2, net.num_params))
    if isinstance(layer, nn.VariationalAutoencoder):
        net.param_table["0_pZXLogStd2b"] = [-80.0, -80.0]  # No draw moves the latent values.
    net.save(path)
    return net


@pytest.mark.parametrize(
    "distribution", [MIXED, pytest.param(LOSSES, marks=pytest.mark.thorough)], ids=["mixed", "loss"]
)
def test_a_variational_autoencoder_decodes_and_pretrains_alike(dl4j, tmp_path, distribution):
    layer = nn.VariationalAutoencoder(2, encoder=[4], decoder=[3, 5], distribution=distribution)
    net = saved(
        layer,
        path := tmp_path / "net.zip",
        l2=0.02,
        bias_l1=0.001,
        bias_updater=train.Nesterovs(0.05),
        gradient_normalization=train.ClipNorm(1.0),
        constraints=[train.MaxNorm(0.9, axes=0)],
    )
    theirs = dl4j.ask("Autoencoders", model=str(path), batches=BATCHES, latent=LATENT)
    vae = net.autoencoder()
    measure = (
        vae.reconstruction_log_probability if distribution is MIXED else vae.reconstruction_error
    )
    assert_allclose(vae.generate(LATENT), theirs["generated"], rtol=1e-9)
    assert_allclose(measure(BATCHES[0]), theirs["measured"].ravel(), rtol=1e-9)

    scores = net.pretrain(BATCHES[:1])["0"].scores + net.pretrain(BATCHES[1:])["0"].scores
    assert_allclose(scores, theirs["scores"], rtol=1e-9)
    assert_allclose(net.params(), theirs["params"].ravel(), atol=1e-9)
    assert net.iteration == theirs["iteration"]
    assert_allclose(net.updater_state(), theirs["updater_state"].ravel())


@pytest.mark.thorough
def test_dl4j_scores_a_linear_autoencoder_alike_but_climbs_that_score(dl4j, tmp_path):
    layer = nn.AutoEncoder(3, activation="identity", corruption=0)
    net = saved(layer, path := tmp_path / "net.zip", l2=0.01)
    before = net.params()
    theirs = dl4j.ask("Autoencoders", model=str(path), batches=BATCHES[:1])
    assert_allclose(net.pretrain(DataSet(BATCHES[0]))["0"].scores, theirs["scores"], rtol=1e-9)
    our_step, their_step = net.params() - before, theirs["params"].ravel() - before
    assert_allclose(our_step[-6:], -their_step[-6:], rtol=1e-3)  # These are the visible bias.


@pytest.mark.thorough
def test_what_dl4j_builds_opens_and_trains(dl4j, tmp_path):
    dl4j.build("stack", path := tmp_path / "net.zip", "Autoencoders")
    net = samediff.load(path)
    tied, variational = net.layers["0"], net.layers["1"]
    assert (tied.corruption, tied.sparsity, tied.visible_bias_init) == (0.2, 0.1, 0.3)
    assert (tied.activation, tied.loss, variational.samples) == ("sigmoid", "xent", 3)
    assert variational.distribution.parts == (
        (2, nn.GaussianReconstruction(activation="tanh")),
        (1, nn.BernoulliReconstruction(activation="hardsigmoid")),
        (1, nn.ExponentialReconstruction()),
        (1, nn.LossReconstruction("mae", activation="softplus")),
    )
    assert_same_as_dl4j(dl4j, net, path, data_for(net))
