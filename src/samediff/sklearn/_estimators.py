"""A classifier and a regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from samediff import nn, train
from samediff.arrays import Array
from samediff.config import Accepts
from samediff.errors import ConfigError

_FLOATS = (np.float64, np.float32)
_LAYERS = Accepts("a list of layers", lambda v: isinstance(v, list | tuple))
_SETTINGS = Accepts("a dictionary of a network's settings", lambda v: isinstance(v, Mapping))
_OWN_NAMES = {"updater": "updater", "l2": "l2", "seed": "random_state"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        layers: Sequence[nn.Layer] | None = None,
        *,
        updater: train.Updater | None = None,
        l2: float = 0.0,
        epochs: int = 100,
        batch_size: int = 32,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.layers, self.updater, self.l2, self.settings = layers, updater, l2, settings
        self.epochs, self.batch_size, self.random_state = epochs, batch_size, random_state

    def _train(self, x: Array, y: Array, head: nn.Layer) -> None:
        hidden = [nn.Dense(100, activation="relu")] if self.layers is None else self.layers
        others = {} if self.settings is None else _SETTINGS.check(self.settings, "`settings`")
        for name in others.keys() & _OWN_NAMES:
            raise ConfigError(f"`settings` has {name!r}. Pass it as `{_OWN_NAMES[name]}`.")
        network = nn.MultiLayerNetwork(
            nn.VectorInput(x.shape[1]),
            [*_LAYERS.check(hidden, "`layers`"), head],
            updater=train.Adam(1e-3) if self.updater is None else self.updater,
            l2=self.l2,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            **others,
        )
        network.feature_names = getattr(self, "feature_names_in_", None)
        history = network.fit(x, y, epochs=self.epochs, batch_size=self.batch_size, progress=False)
        self.network_, self.loss_curve_ = network, [*history.epoch_scores]

    def _output(self, x: Any) -> Array:
        check_is_fitted(self, "network_")
        return np.asarray(self.network_.output(validate_data(self, x, dtype=_FLOATS, reset=False)))


class NetworkClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Hidden layers, and a softmax over the classes that `fit` finds.

    Args:
        layers: By default one dense layer of 100, with ReLU.
        updater: By default `Adam(1e-3)`.
        settings: Any other keywords of `MultiLayerNetwork`.

    Attributes:
        network_: The trained network, which saves in any format.
        loss_curve_: The score of each epoch.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new network."""
        X, y = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"`y` has one class, {y[0]!r}. A classifier needs at least two.")
        self._train(X, indices, nn.Output(len(self.classes_)))
        names = self.classes_.tolist()
        self.network_.class_names = names if y.dtype.kind in "iu" else map(str, names)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probabilities, in the order of `classes_`."""
        return self._output(X)

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        likeliest = self._output(X).argmax(1)
        return np.asarray(self.classes_[likeliest])


class NetworkRegressor(MultiOutputMixin, RegressorMixin, _Estimator):  # type: ignore[misc]
    """Hidden layers, and an output for each target, trained on the mean squared error.

    It has the arguments and attributes of `NetworkClassifier`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new network."""
        X, y = validate_data(self, X, y, dtype=_FLOATS, multi_output=True, y_numeric=True)
        targets = np.asarray(y, float).reshape(len(y), -1)
        self._train(X, targets, nn.Output(targets.shape[1], activation="identity", loss="mse"))
        self._shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> Array:
        """The targets of each row, shaped as in `fit`."""
        return self._output(X).astype(float).reshape(-1, *self._shape)
