from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, MultiLayerNetwork, nn, train
from samediff.errors import ConfigError, DataError, ShapeError, UnsupportedError
from samediff.rl import DQN

gymnasium = pytest.importorskip("gymnasium")

QUICK = {"learning_starts": 32, "train_every": 8, "gradient_steps": 8, "target_every": 16}


class OneRoom(gymnasium.Env):
    """Action 6 earns 1 and action 5 nothing. Each step ends the episode, in one of two ways."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, terminates=True, reward=1.0):
        self.terminates, self.reward = terminates, reward

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.reward * (action - 5), self.terminates, not self.terminates, {}


@pytest.mark.parametrize(("terminates", "values"), [(True, [0, 1]), (False, [1, 2])])
@pytest.mark.parametrize("dueling", [False, True])
def test_only_termination_ends_the_future(terminates, values, dueling):
    env, updater = OneRoom(terminates), train.Sgd(0.1)
    agent = DQN(env, hidden=[8], dueling=dueling, updater=updater, gamma=0.5, seed=0, **QUICK)
    agent.fit(800)
    assert_allclose(agent.network.output([[1.0]])[0], values, atol=0.01)
    assert agent.act(0) == 6
    assert agent.evaluate(2).tolist() == [1, 1]


@pytest.mark.parametrize(("double", "target"), [(True, 1 + 0.5 * 2), (False, 1 + 0.5 * 4)])
@pytest.mark.parametrize("clamp", [None, 0.25])
def test_one_update_by_hand(double, target, clamp):
    """The target network values the actions at (4, 2), and the online one at (0, 1)."""
    head = nn.Output(2, activation="identity", loss="mse", bias=False)
    net = MultiLayerNetwork(nn.VectorInput(1), [head], updater=train.Sgd(0.1))
    net.param_table["0_W"] = [[0.0, 1.0]]
    greedy = {"epsilon_start": 0, "epsilon_end": 0, "learning_starts": 0}
    once = {"train_every": 1, "gradient_steps": 1, "batch_size": 1}
    agent = DQN(OneRoom(False), net, double=double, gamma=0.5, error_clamp=clamp, **greedy, **once)
    agent._learner.set_target({"0_W": np.array([[4, 2]], "float32")})
    agent.fit(1)
    assert_allclose(agent.network.param_table["0_W"], [[0, 1 + 0.1 * (clamp or target - 1)]], 1e-6)


def test_epsilon_falls_in_a_line():
    agent = DQN(OneRoom(), hidden=[2], epsilon_end=0.2, epsilon_steps=8, learning_starts=2)
    seen = [(agent.fit(2), agent.epsilon)[1] for _ in range(5)]
    assert_allclose(seen, [0.8, 0.6, 0.4, 0.2, 0.2])


def test_a_small_buffer_does_not_start_the_learning_early():
    agent = DQN(OneRoom(), hidden=[2], buffer_size=8, **QUICK)
    agent.fit(31)
    assert agent.network.iteration == 0
    agent.fit(1)
    assert agent.network.iteration == 8


def test_an_endless_episode_is_reported(monkeypatch):
    monkeypatch.setattr("samediff.rl._agent._LONG_EPISODE", 5)
    env = OneRoom()
    env.step = lambda action: (0, 1.0, False, False, {})
    with pytest.warns(UserWarning, match="TimeLimit"):
        assert DQN(gymnasium.wrappers.TimeLimit(env, 7), hidden=[2]).evaluate(1).tolist() == [7]


def with_loss(loss):
    return MultiLayerNetwork(nn.VectorInput(1), [nn.Output(2, activation="identity", loss=loss)])


def cart_pole(**settings):
    return DQN(gymnasium.make("CartPole-v1"), hidden=[8, 8], seed=1, **QUICK | settings)


def test_a_loaded_agent_goes_on_as_the_saved_one_does(tmp_path):
    agent = cart_pole(buffer_size=50, epsilon_steps=100, dueling=True)
    agent.fit(75)  # The ring has wrapped, and the target lags.
    agent.save(path := tmp_path / "agent.samediff")
    loaded = DQN.load(path, gymnasium.make("CartPole-v1"))
    assert loaded.fit(100) == agent.fit(100)
    assert (loaded.steps, loaded.returns, loaded.settings) == (175, agent.returns, agent.settings)
    assert_array_equal(loaded.network.params(), agent.network.params())
    agent.save(path, buffer=False)
    assert DQN.load(path, gymnasium.make("CartPole-v1")).fit(100)
    assert samediff.load(path).predict([[0, 0, 0.1, 0]]).argmax() == DQN.load(path).act(
        [0, 0, 0.1, 0]
    )
    with pytest.raises(ConfigError, match="no environment"):
        DQN.load(path).fit(1)
    with pytest.raises(ConfigError, match="this environment has"):
        DQN.load(path, OneRoom())


def test_the_sample_of_version_1_opens():
    agent = DQN.load(Path(__file__).with_name("samples") / "version-1.samediff", OneRoom())
    assert (agent.steps, len(agent.returns), agent.settings["gamma"]) == (400, 400, 0.5)
    agent.fit(8)
    assert_allclose(agent.network.output([[1.0]]), [[0, 1]], atol=0.01)


@pytest.mark.thorough
@pytest.mark.parametrize("dueling", [False, True])
def test_dl4j_runs_the_policy(dl4j, tmp_path, dueling):
    agent = cart_pole(dueling=dueling)
    agent.fit(100)
    (net := agent.network).save(path := tmp_path / "policy.zip")
    x = np.random.default_rng(0).normal(size=(20, 4))
    theirs = dl4j.run(path, net, DataSet(x)).outputs[0]
    assert_allclose(net.output(x), theirs, atol=1e-5)
    assert [*map(agent.act, x)] == theirs.argmax(1).tolist()


def test_pictures_and_dictionaries_as_observations():
    pixels = gymnasium.spaces.Box(0, 255, (1, 4, 4), np.uint8)
    env = gymnasium.wrappers.TransformObservation(
        OneRoom(), lambda _: np.ones((1, 4, 4), "u1"), pixels
    )
    layers = [nn.Conv2D(2, 3), nn.Output(2, activation="identity", loss="mse")]
    net = MultiLayerNetwork(nn.ImageInput(4, 4, 1), layers, updater=train.Sgd(0.02), seed=0)
    both = gymnasium.spaces.Dict(room=env.env.observation_space, view=pixels)
    nested = gymnasium.wrappers.TransformObservation(env, lambda x: {"room": 0, "view": x}, both)
    for agent in DQN(env, net, seed=0, **QUICK), DQN(nested, hidden=[8], seed=0, **QUICK):
        agent.fit(400, progress=True)
        assert agent.evaluate(1).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DQN("CartPole-v1"), ConfigError, "gymnasium.make"),
        (lambda: DQN(gymnasium.make("Pendulum-v1")), UnsupportedError, "Discrete actions"),
        (lambda: DQN(OneRoom(), gamma=2), ConfigError, "gamma"),
        (lambda: DQN(OneRoom(), gama=0.5), ConfigError, "gama"),
        (lambda: DQN(OneRoom(), cart_pole().network), ConfigError, "2 actions"),
        (lambda: DQN(OneRoom(), cart_pole().network, dueling=True), ConfigError, "dueling"),
        (lambda: DQN(OneRoom(reward=np.nan), hidden=[2]).fit(1), DataError, "At step 0"),
        (lambda: cart_pole().act([1, 2]), ShapeError, "one observation"),
        (lambda: cart_pole().act([0, np.nan, 0, 0]), DataError, "must be finite"),
        (lambda: DQN(OneRoom(), hidden=[2]).act(-1), ShapeError, "Discrete"),
        (lambda: DQN(OneRoom(), with_loss("mae")), ConfigError, "error_clamp"),
        (lambda: DQN(OneRoom(), hidden=[2], buffer_size=10**17), ConfigError, "more memory"),
        (lambda: cart_pole().save("agent.zip"), ConfigError, r"\.samediff"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.exhaustive
def test_cart_pole_is_solved_in_four_of_five_seeds():
    from benchmarks.dqn import steps_to_solve

    assert sum(steps_to_solve(seed) is not None for seed in range(5)) >= 4
