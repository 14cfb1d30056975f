import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataSet, MultiLayerNetwork, nn, train

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(30, 3)) * [1, 3, 9], RNG.normal(size=(30, 1))
DATA = DataSet(X, Y)


def least_squares(solver):
    layers = [nn.Output(1, loss="l2", bias=False)]
    return MultiLayerNetwork(nn.VectorInput(3), layers, solver=solver, dtype="float64", seed=0)


@pytest.mark.parametrize(
    ("solver", "steps"),
    [(train.ConjugateGradient(), 4), (train.LBFGS(), 25), (train.LineGradientDescent(), 1000)],
    ids=lambda x: type(x).__name__,
)
def test_a_solver_finds_the_least_squares(solver, steps):
    net = least_squares(solver)
    assert (np.diff(net.fit(DATA, epochs=steps).scores) < 1e-12).all()
    assert_allclose(net.params(), np.linalg.lstsq(X, Y)[0][:, 0], atol=1e-5)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # Before 1.10 there is no `alpha`.
def test_lbfgs_finds_scikit_learns_logistic_regression():
    linear_model = pytest.importorskip("sklearn.linear_model")
    theirs = linear_model.LogisticRegression(C=1 / 3, tol=1e-10).fit(X, Y[:, 0] > 0)
    layers = [nn.Output(1, loss="xent")]
    net = MultiLayerNetwork(nn.VectorInput(3), layers, solver=train.LBFGS(), l2=0.1, seed=0)
    net.fit(DataSet(X, Y > 0), epochs=60)
    assert_allclose(net.params(), [*theirs.coef_[0], *theirs.intercept_], atol=2e-3)


def test_a_solver_resumes_with_what_it_has_learnt(tmp_path):
    net = least_squares(train.ConjugateGradient())
    net.fit(DATA)
    net.save(tmp_path / "model.samediff")
    net.save(tmp_path / "model.zip")
    assert samediff.load(tmp_path / "model.zip").solver == net.solver
    (loaded := samediff.load(tmp_path / "model.samediff")).fit(DATA)
    net.fit(DATA)
    assert_array_equal(loaded.params(), net.params())


def test_a_solver_takes_no_updater():
    with pytest.raises(ConfigError, match="`updater` would do nothing"):
        MultiLayerNetwork(
            nn.VectorInput(1), [nn.Output(2, updater=train.Sgd())], solver=train.LBFGS()
        )
    with pytest.raises(ConfigError, match="learning rate"):
        least_squares(train.LBFGS()).learning_rate = 0.1


def test_a_solver_takes_no_updater_later_either():
    net = least_squares(train.LBFGS())
    assert net.learning_rate is None
    with pytest.raises(ConfigError, match="`updater` would do nothing"):
        net.updater = train.Sgd(0.5)
    with pytest.raises(ConfigError, match="`updater` would do nothing"):
        net.transfer(updater=train.Sgd(0.5))
    assert net.transfer(solver=None, updater=train.Sgd(0.5)).learning_rate == 0.5
