"""The online and the target network, in one compiled step."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from samediff.arrays import Array
from samediff.errors import NumericalError
from samediff.nn.architecture import Architecture
from samediff.nn.flat import Values
from samediff.nn.forward import FULL_PRECISION, Batch, Pass
from samediff.nn.network import ComputationGraph, restore
from samediff.ops.table import Tensor
from samediff.rl._replay import Transitions
from samediff.rl._settings import DQNSettings
from samediff.train.schedules import Clock

_TARGET = "target/"


class Learner:
    """Trains a copy of a network through that copy's own trainer, with the loss replaced.

    The target network rides in the trainer's carry.
    """

    def __init__(self, network: ComputationGraph, settings: DQNSettings) -> None:
        self._online = restore(network.__getstate__())
        self._store, architecture = self._online._store, self._online._architecture
        self.trainer = self._store.trainer
        self.trainer.change_loss(partial(_loss, architecture, settings))
        self._best = self.trainer.compile(partial(_best_action, architecture))
        self._is_target_current = False
        self.update_target()

    def network(self) -> ComputationGraph:
        return restore(replace(self._online.__getstate__(), underway={}))

    def best_action(self, observation: Array) -> int:
        return int(np.asarray(self.trainer.call(self._best, observation)))

    def learn(self, batch: Transitions) -> None:
        self._is_target_current = False
        self.trainer.step(batch, 0)

    def check(self) -> None:
        """Wait for the steps, and raise if one has met a NaN."""
        if self.trainer.read(lambda state: state.failed):
            raise NumericalError(
                f"Update {self.trainer.iteration} met NaN or infinity. The network is as it was "
                "before it. Scale the observations and rewards, or lower the learning rate."
            )

    def update_target(self) -> None:
        if not self._is_target_current:
            self._carry(self.trainer.read(lambda state: state.values))
            self._is_target_current = True

    def target(self) -> Values:
        """The target network's parameters, in the shapes that its layers declare."""
        carry = self.trainer.read(lambda state: state.carry)
        return self._store.outward({k: carry[_TARGET + k] for k in self._store.architecture.params})

    def set_target(self, values: Values) -> None:
        self._carry(self._store.inward(values))
        self._is_target_current = False

    def _carry(self, values: Values) -> None:
        dtype = self._store.architecture.arithmetic
        self.trainer.assign(carry={_TARGET + k: x.astype(dtype) for k, x in values.items()})


def _q_values(
    architecture: Architecture, values: Any, x: Tensor, key: Tensor = None, clock: Any = None
) -> tuple[Tensor, dict[str, Tensor]]:
    batch = Batch((x.astype(architecture.arithmetic),), (None,), clock=clock)
    with FULL_PRECISION():
        run = Pass(architecture, values, batch, key)
    return run.results[architecture.outputs[0]], run.changes


def _best_action(architecture: Architecture, values: Any, observation: Tensor) -> Tensor:
    return _q_values(architecture, values, observation[None])[0][0].argmax()


def _loss(
    architecture: Architecture,
    settings: DQNSettings,
    values: Any,
    batch: Transitions,
    key: Tensor,
    clock: Clock,
) -> tuple[Tensor, dict[str, Tensor]]:
    """Half the squared error of the taken actions' values; past the clamp, Huber's line."""
    fixed = jax.lax.stop_gradient(values)
    target = {name: fixed[_TARGET + name] for name in architecture.params}
    later, _ = _q_values(architecture, target, batch.next_observations)
    chooser = (
        _q_values(architecture, fixed, batch.next_observations)[0] if settings.double else later
    )
    future = jnp.where(batch.terminated, 0, _of(later, chooser.argmax(1)))
    now, changes = _q_values(architecture, values, batch.observations, key, clock)
    error = jnp.abs(_of(now, batch.actions) - (batch.rewards + settings.gamma * future))
    near = error if settings.error_clamp is None else jnp.minimum(error, settings.error_clamp)
    losses = near * (error - near / 2)
    return losses.mean() if architecture.defaults.reduction == "mean" else losses.sum(), changes


def _of(q_values: Tensor, actions: Tensor) -> Tensor:
    return jnp.where(actions[:, None] == jnp.arange(q_values.shape[1]), q_values, 0).sum(1)
