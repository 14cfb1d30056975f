import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import nn, train

pytest.importorskip("sklearn")

from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import check_estimator

from samediff.sklearn import NetworkClassifier, NetworkRegressor


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [NetworkClassifier, NetworkRegressor])
def test_scikit_learns_own_checks(kind):
    layers, exact = [nn.Dense(8, activation="tanh")], {"dtype": "float64"}
    estimator = kind(layers, updater=train.Adam(0.05), epochs=30, batch_size=512, settings=exact)
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # Before 1.10 there is no `alpha`.
def test_without_hidden_layers_they_are_the_linear_models(tmp_path):
    x, y = load_iris(return_X_y=True)
    x, names = x - x.mean(0), np.array(["b", "c", "a"])[y]
    whole = {"updater": train.Adam(0.05), "l2": 0.1, "epochs": 600, "batch_size": 150}
    ours = NetworkClassifier([], random_state=0, **whole).fit(x, names)
    theirs = LogisticRegression(C=1 / (0.1 * 150), tol=1e-8).fit(x, names)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-3)
    ours.network_.save(tmp_path / "iris.zip")
    assert_array_equal(samediff.load(tmp_path / "iris.zip").predict(x), ours.predict(x))
    ours = NetworkRegressor([], random_state=0, **whole).fit(x, y)
    assert_allclose(ours.predict(x), Ridge(0.1 * 150 / 2).fit(x, y).predict(x), atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"layers": 5}, "list of layers"), ({"settings": {"seed": 1}}, "random_state")],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(samediff.ConfigError, match=message):
        NetworkClassifier(**arguments).fit([[0], [1]], [0, 1])
