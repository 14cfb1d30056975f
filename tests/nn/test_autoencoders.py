"""Autoencoders: their losses against PyTorch, pretraining, decoding and errors."""

import copy

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, MultiLayerNetwork, nn, train
from samediff.errors import ConfigError, DataError, ShapeError, UnsupportedError
from samediff.formats.dl4j.binary import Reader

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(7, 4))
MIXED = nn.CompositeReconstruction(
    [
        (2, nn.GaussianReconstruction()),
        (1, nn.BernoulliReconstruction()),
        (1, nn.ExponentialReconstruction()),
    ]
)


def network(*layers, kind=None, updater=None, **settings):
    settings |= {} if "solver" in settings else {"updater": updater or train.Sgd(1.0)}
    return MultiLayerNetwork(kind or nn.VectorInput(4), layers, seed=1, dtype="float64", **settings)


def variational(**settings):
    return nn.VariationalAutoencoder(2, **{"encoder": [3], "decoder": [5]} | settings)


def tensors(torch, net, layer):
    table = net.param_table.items()
    return {k[2:]: torch.tensor(x, requires_grad=True) for k, x in table if k[0] == layer}


def assert_one_step_of_sgd(net, data, layer, params, loss):
    loss.backward()
    assert_allclose(net.pretrain(data, layer=layer)[layer].scores, [loss.item()], rtol=1e-9)
    for name, param in params.items():
        assert_allclose(net.param_table[f"{layer}_{name}"], (param - param.grad).detach(), 1e-8)


def test_the_evidence_lower_bound_matches_torch(monkeypatch):
    torch = pytest.importorskip("torch")
    distributions = torch.distributions
    noise = RNG.normal(size=(3, 7, 2))
    monkeypatch.setattr(nn.VariationalAutoencoder, "_noise", lambda _, key, n, *__: noise[:n])
    net = network(variational(distribution=MIXED, latent_activation="softsign", samples=3))
    p, x = tensors(torch, net, "0"), torch.tensor(X)

    def dense(name, values):
        return values @ p[f"{name}W"] + p[f"{name}b"]

    hidden = dense("e0", x).tanh()
    mean, log_variance = (
        torch.nn.functional.softsign(dense(name, hidden)) for name in ("pZXMean", "pZXLogStd2")
    )
    posterior = distributions.Normal(mean, (log_variance / 2).exp())
    raw = dense("pXZ", dense("d0", mean + posterior.scale * torch.tensor(noise)).tanh())
    likelihood = (
        distributions.Normal(raw[..., :2], (raw[..., 2:4] / 2).exp()).log_prob(x[:, :2]).sum(-1)
        + distributions.Bernoulli(logits=raw[..., 4], validate_args=False).log_prob(x[:, 2])
        + distributions.Exponential(raw[..., 5].exp()).log_prob(x[:, 3])
    ).mean(0)
    ours = net.autoencoder().reconstruction_log_probability(X, samples=3)
    assert_allclose(ours, likelihood.detach(), rtol=1e-9)
    divergence = distributions.kl_divergence(posterior, distributions.Normal(0, 1)).sum(-1)
    assert_one_step_of_sgd(net, DataSet(X), "0", p, (divergence - likelihood).mean())


def test_an_autoencoder_on_masked_steps_after_other_layers_matches_torch():
    torch = pytest.importorskip("torch")
    net = network(
        nn.Dense(3, activation="sigmoid", dropout=nn.Dropout(rate=0.5)),
        nn.AutoEncoder(2, corruption=0, sparsity=0.1, visible_bias_init=0.3),
        nn.RnnOutput(2),
        kind=nn.SequenceInput(4),
    )
    steps, mask = RNG.normal(size=(2, 4, 5)), np.arange(5) < [[5], [2]]
    before, p = dict(net.param_table), tensors(torch, net, "1")
    x = torch.tensor(steps.transpose(0, 2, 1)[mask] @ before["0_W"]).sigmoid()
    latent = (x @ p["W"] + p["b"]).sigmoid()
    restored = (latent @ p["W"].T + p["vb"]).sigmoid()
    errors = torch.nn.functional.binary_cross_entropy(restored, x, reduction="none").sum(1)

    ours = net.autoencoder().reconstruct(steps, masks=mask).transpose(0, 2, 1)
    assert_allclose(ours[mask], restored.detach(), rtol=1e-9)
    assert not ours[~mask].any()
    by_example = [part.sum().item() for part in errors.split([5, 2])]
    assert_allclose(net.autoencoder(1).reconstruction_error(steps, masks=mask), by_example)
    loss = errors.mean() + ((latent.mean(0) - 0.1) ** 2).sum()
    assert_one_step_of_sgd(net, DataSet(steps, features_mask=mask), "1", p, loss)
    for key in ("0_W", "0_b", "2_W"):
        assert_array_equal(net.param_table[key], before[key])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"corruption": 0.2}, 0.2), ({"corruption": 0, "dropout": nn.Dropout(rate=0.5)}, 0)],
    ids=["corruption", "dropout"],
)
def test_corruption_spares_the_target_and_dropout_does_not(settings, expected):
    net = network(nn.AutoEncoder(4, activation="identity", weight_init="identity", **settings))
    history = net.pretrain(DataSet(np.ones((4000, 4))))["0"]
    assert history.scores == [pytest.approx(expected, abs=0.01)]


@pytest.mark.thorough
def test_a_stack_is_pretrained_in_order_and_listeners_follow_it():
    class Watcher(train.Listener):
        def on_epoch_end(self, model):
            seen.append((model.iteration, model.epoch, copy.deepcopy(model)))
            if len(seen) == 3:
                model.learning_rate = 0.0

    layers = nn.AutoEncoder(4), nn.AutoEncoder(4, frozen=True), variational(), nn.Output(2)
    net, seen = network(*layers, updater=train.Adam(0.01)), []
    first = net.params()
    histories = net.pretrain(X.tolist(), epochs=2, batch_size=7, listeners=[Watcher()])
    assert {name: len(x.epoch_scores) for name, x in histories.items()} == {"0": 2, "2": 2}
    assert [counts[:2] for counts in seen] == [(1, 1), (2, 2)] * 2
    assert (net.iteration, net.epoch, seen[-1][2].iteration) == (0, 0, 0)
    assert not net.updater_state().any()
    changed = np.diff([first, *(model.params() for *_, model in seen)], axis=0) != 0
    assert changed[:, :24].all(axis=1).tolist() == [True, True, False, False]
    assert changed[:, 48:].any(axis=1).tolist() == [False, False, True, False]
    assert not changed[:, 24:48].any()


@pytest.mark.thorough
def test_a_graph_takes_an_array_for_each_input():
    layer = nn.AutoEncoder(1, activation="identity", corruption=0, weight_init="zero")
    net = samediff.ComputationGraph(
        {"left": nn.VectorInput(1), "right": nn.VectorInput(3)},
        {"both": (nn.Merge(), "left", "right"), "code": (layer, "both")},
        ["code"],
    )
    assert net.pretrain([X[:, :1], X[:, 1:]])["code"].scores == [pytest.approx((X**2).mean())]


@pytest.mark.thorough
def test_a_solver_pretrains_on_the_summed_loss():
    layer = nn.AutoEncoder(2, activation="identity", corruption=0)
    net = network(layer, solver=train.LBFGS(), reduction="sum")
    scores = net.pretrain(DataSet(X), epochs=100)["0"].scores
    discarded = np.linalg.svd(X - X.mean(0), compute_uv=False)[2:]
    assert scores[-1] == pytest.approx((discarded**2).sum() / 4, rel=1e-3)


@pytest.mark.thorough
def test_draws_follow_the_distributions_and_the_seed():
    net = network(variational(distribution=MIXED), kind=nn.ImageInput(2, 2, 1))
    net.param_table["0_pXZb"] = [1, -2, np.log(4), np.log(0.25), np.log(3), np.log(2)]
    vae, latent = net.autoencoder(), np.zeros((20000, 2))
    means, drawn = vae.generate(latent), vae.generate(latent, random=True, seed=1)
    assert_allclose(means[0], [[[1, -2], [0.75, 0.5]]])
    assert_allclose(drawn.mean(0), means[0], atol=0.05)
    assert_allclose(drawn.std(0).ravel(), [2, 0.5, np.sqrt(3) / 4, 0.5], rtol=0.03)
    assert_array_equal(vae.generate(latent, random=True, seed=1), drawn)
    assert (vae.generate(latent, random=True) != vae.generate(latent, random=True)).any()
    assert vae.reconstruct(X).shape == (7, 1, 2, 2)
    usual, same, other = (vae.reconstruction_log_probability(X, seed=n) for n in (None, 1, 2))
    assert_array_equal(usual, same)
    assert (usual != other).all()


def test_the_recorded_pretraining_on_mnist_replays(fixtures, monkeypatch):
    def recorded(name):
        return Reader((folder / name).read_bytes()).array()

    def stored_noise(layer, key, samples, like, ctx):
        return jnp.asarray(noise, like.dtype)[ctx._clock.iteration][None]

    folder = fixtures / "replay" / "VAEMnistAnomaly"
    net = samediff.load(folder / "Model_RANDOM_INIT_UNTRAINED.zip")
    with np.load(folder / "inputs.npz") as file:
        inputs = dict(file)
    for n in range(2):
        ours = net.output(inputs[f"predict_{n}_features_0"])
        assert_allclose(ours, recorded(f"predictions/output_{n}_0.bin"), atol=2e-6)
    noise = np.stack([inputs[f"train_{step}_noise_0"] for step in range(32)])
    monkeypatch.setattr(nn.VariationalAutoencoder, "_noise", stored_noise)
    net.pretrain(inputs[f"train_{step}_features_0"] for step in range(32))
    assert_allclose(net.params(), recorded("paramsPostUnsupervised.bin").ravel(), atol=1e-4)


def test_wrong_uses_are_explained(tmp_path):
    net = network(variational(distribution=MIXED), nn.AutoEncoder(2, frozen=True), nn.Output(2))
    vae, tied = net.autoencoder(0), net.autoencoder("1")
    stack = network(nn.AutoEncoder(3, loss=nn.Loss("mse", weights=[1, 2, 3, 4])), variational())
    mistakes = [
        (ConfigError, "no layer that learns", lambda: network(nn.Output(2)).pretrain(X)),
        (ConfigError, "Layer '1' .* is frozen", lambda: net.pretrain(X, layer=1)),
        (ConfigError, "Layer '2' .* is no autoencoder", lambda: net.pretrain(X, layer=2)),
        (ConfigError, "There is no layer 'vae'", lambda: net.autoencoder("vae")),
        (ConfigError, "autoencoders '0', '1'. Name one", net.autoencoder),
        (ConfigError, "2 layers .* one-pass iterator", lambda: stack.pretrain(iter([X]))),
        (DataError, "no examples", lambda: net.pretrain(X[:0])),
        (DataError, "feature 2 .* from 0 to 1", lambda: net.pretrain(255 * X)),
        (DataError, "feature 3 .* from 0 to inf", lambda: net.pretrain([X * [1, 1, 1, -1]])),
        (ShapeError, r"shape \(batch, 2\), but got \(7, 4\)", lambda: vae.generate(X)),
        (ConfigError, "Add random=True", lambda: vae.generate(X[:, :2], seed=1)),
        (ConfigError, "no distribution to draw", lambda: tied.generate(X[:, :2], random=True)),
        (ConfigError, "Use `reconstruction_log_prob", lambda: vae.reconstruction_error(X)),
        (ConfigError, "Use `reconstruction_error", lambda: tied.reconstruction_log_probability(X)),
        (ConfigError, "`samples`", lambda: vae.reconstruction_log_probability(X, samples=0)),
        (ConfigError, "one or more sizes", lambda: variational(encoder=[])),
        (ConfigError, "a reconstruction distribution", lambda: variational(distribution="mse")),
        (ConfigError, "sizes with their", lambda: nn.CompositeReconstruction([MIXED])),
        (ShapeError, "cover 4 .* are 3", lambda: network(nn.Dense(3), net.layers["0"])),
        (ShapeError, "cannot compare", lambda: network(nn.AutoEncoder(2, loss="sparse_mcxent"))),
        (UnsupportedError, "AutoEncoder cannot have", lambda: stack.save(tmp_path / "net.zip")),
    ]
    for error, message, mistake in mistakes:
        with pytest.raises(error, match=message):
            mistake()
