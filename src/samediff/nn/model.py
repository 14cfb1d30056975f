"""What a network holds: its description, settings, parameters and counters."""

import copy
import dataclasses
import html
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG
from samediff.data.normalizer import Normalizer
from samediff.data.preprocessing import Encoder, Preprocessing
from samediff.errors import ConfigError, NumericalError
from samediff.files import PathLike
from samediff.graph import SameDiff
from samediff.nn import flat, raw_data
from samediff.nn.architecture import Architecture
from samediff.nn.checks import Checker
from samediff.nn.inputs import InputType
from samediff.nn.layers.base import Layer
from samediff.nn.memory import MemoryReport, memory_report
from samediff.nn.probes import Probes
from samediff.nn.settings import refuse_updaters
from samediff.nn.snapshot import (
    Snapshot,
    converted,
    narrowed_slots,
    retrained,
    storable,
    with_rate,
    with_setting,
)
from samediff.nn.store import ParamTable, Store
from samediff.nn.summary import summary
from samediff.nn.to_graph import to_samediff
from samediff.train.schedules import RATE
from samediff.train.step import SEED


class _Setting:
    """A setting of training. Reading gives what all layers use, or else the default."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, network: "Model | None", owner: type) -> Any:
        if network is None:
            return self
        architecture = network._architecture
        nodes = [node for node in architecture.nodes.values() if node.params]
        used = {getattr(node.settings, self._name) for node in nodes}
        return used.pop() if len(used) == 1 else getattr(architecture.defaults, self._name)

    def __set__(self, network: "Model", setting: Any) -> None:
        new = with_setting(network._architecture, self._name, setting)
        if new.defaults.solver:
            refuse_updaters({self._name: setting})
        network._retrain(new, maybe_rates=self._name.endswith("updater"))


class Model:
    """The base of `ComputationGraph`, without the running and the training."""

    updater, l1, l2, weight_decay = _Setting(), _Setting(), _Setting(), _Setting()
    bias_updater, bias_l1, bias_l2 = _Setting(), _Setting(), _Setting()
    bias_weight_decay, gradient_normalization, constraints = _Setting(), _Setting(), _Setting()
    tbptt, solver, reduction, maximize = _Setting(), _Setting(), _Setting(), _Setting()
    weight_noise = _Setting()
    label_name: str | None
    _architecture: Architecture
    _store: Store
    _class_names: raw_data.ClassNames | None

    # Settings

    @property
    def learning_rate(self) -> Any:
        """The rate of all updaters, or None if they differ. Assigning a number compiles nothing."""
        updaters = [vars(rule.updater) for rule in self._architecture.rules.values()]
        rates = {updater["lr"] for updater in updaters if "lr" in updater}
        return rates.pop() if len(rates) == 1 and not self.solver else None

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        architecture = self._architecture
        updaters = [rule.updater for rule in architecture.rules.values()]
        if architecture.defaults.solver or not any("lr" in vars(x) for x in updaters):
            raise ConfigError(
                "Nothing in this network is trained at a learning rate. Set `solver` to None, and "
                "`updater` to one that has a rate, such as train.Adam(1e-3)."
            )
        new = with_rate(architecture, RATE.check(rate, "`learning_rate`"))
        self._retrain(new, maybe_rates=True)

    def _retrain(self, architecture: Architecture, *, maybe_rates: bool) -> None:
        with self._store.trainer.lock:
            if maybe_rates and self._store.change_rates(architecture):
                self._architecture = architecture
                return
        with self._store.trainer.fitting():  # This refuses while a `fit` is under way.
            snapshot = dataclasses.replace(self.__getstate__(), normalizer=self.normalizer)
            self.__setstate__(retrained(snapshot, architecture))

    # Parameters

    @property
    def num_params(self) -> int:
        """The length of `params`. As in DL4J, batch norm's running statistics count."""
        return flat.params_size(self._architecture)

    @property
    def param_table(self) -> ParamTable:
        """The parameters by DL4J's names and shapes, such as "0_W". Entries are assignable."""
        return ParamTable(lambda: self._store)

    def params(self) -> Array:
        """A copy of all parameters as one vector, in DL4J's order."""
        return flat.flatten_params(self._architecture, self._store.values())

    def set_params(self, params: Any) -> None:
        """Replace all parameters by a vector like that of `params`."""
        self._store.set_values(storable(flat.split_params(self._architecture, params), self.dtype))

    def updater_state(self) -> Array:
        """A copy of the updaters' state as one vector, in DL4J's order."""
        return flat.flatten_state(self._architecture, self._store.slots())

    def set_updater_state(self, state: Any) -> None:
        """Replace the updaters' state by a vector like that of `updater_state`."""
        slots = flat.split_state(self._architecture, state)
        for key, own in slots.items():
            if not all(np.isfinite(slot).all() for slot in own.values()):
                raise NumericalError(
                    f"The updater state of {key!r} must be finite, but holds NaN or infinity. "
                    "Take it from a network that has not diverged."
                )
        self._store.set_slots(narrowed_slots(slots, self.dtype))

    # Description

    @property
    def inputs(self) -> Mapping[str, InputType]:
        """The input types by name."""
        return MappingProxyType(self._architecture.inputs)

    @property
    def layers(self) -> Mapping[str, Layer]:
        """The layers by name, in the order of `params`."""
        return MappingProxyType({k: node.layer for k, node in self._architecture.nodes.items()})

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the output layers."""
        return self._architecture.outputs

    @property
    def dtype(self) -> str:
        """The type of the parameters and outputs. Half precision is widened for the arithmetic."""
        return self._architecture.dtype

    @property
    def iteration(self) -> int:
        """The number of steps trained so far."""
        return self._store.trainer.iteration

    @property
    def epoch(self) -> int:
        """The number of whole passes trained so far."""
        return self._store.trainer.epoch

    @property
    def seed(self) -> int:
        """The seed of dropout and shuffling. Setting it leaves the parameters as they are."""
        return self._store.trainer.objective.seed

    @seed.setter
    def seed(self, seed: int) -> None:
        self._store.trainer.reseed(SEED.check(seed, "`seed`"))

    @property
    def class_names(self) -> list[Any] | None:
        """Text or an integer for each class, which `predict` returns and `evaluate` prints."""
        return None if self._class_names is None else list(self._class_names)

    @class_names.setter
    def class_names(self, names: Iterable[Any] | None) -> None:
        check = partial(raw_data.check_class_names, self._architecture)
        self._class_names = None if names is None else check(names)

    @property
    def feature_names(self) -> list[str] | None:
        """A name for each feature, by which the columns of a data frame are found."""
        return None if self._feature_names is None else list(self._feature_names)

    @feature_names.setter
    def feature_names(self, names: Iterable[Any] | None) -> None:
        check = partial(raw_data.check_feature_names, self._architecture)
        self._feature_names: Sequence[str] | None = None if names is None else check(names)

    @property
    def normalizer(self) -> Normalizer | None:
        """What `predict` applies to the features, and undoes on the outputs."""
        return self._normalizer

    @normalizer.setter
    def normalizer(self, normalizer: Normalizer | None) -> None:
        check = partial(raw_data.check_normalizer, self._architecture)
        self._normalizer: Normalizer | None = None if normalizer is None else check(normalizer)

    @property
    def preprocessing(self) -> Preprocessing | None:
        """What turns the raw data of `predict` into features.

        It is a `TableEncoder`, an `ImageLoader` or a tokenizer.
        Assigning an encoder that has a label also sets `label_name` and `class_names`.
        """
        return self._preprocessing

    @preprocessing.setter
    def preprocessing(self, preprocessing: Preprocessing | None) -> None:
        if preprocessing is not None:
            raw_data.check_preprocessing(self._architecture, preprocessing)
        if isinstance(preprocessing, Encoder) and preprocessing.label_name is not None:
            self.class_names = raw_data.encoded_classes(self._architecture, preprocessing)
            self.label_name = preprocessing.label_name
        self._preprocessing: Preprocessing | None = preprocessing

    def summary(self) -> str:
        """A table of the layers, with their shapes and parameters."""
        return summary(self._architecture)

    def memory_report(self, batch_size: int = 32, *, steps: int | None = None) -> MemoryReport:
        """An estimate of the bytes that each layer needs, with sequences of length `steps`."""
        return memory_report(self._architecture, batch_size, steps)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.layers)} layers, {self.num_params:,} parameters>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    # Copies and files

    def astype(self, dtype: Any) -> Self:
        """A copy whose parameters and updater state are of `dtype`, with the same counters."""
        return self._from(converted(self.__getstate__(), dtype_name(dtype)))

    @classmethod
    def _from(cls, snapshot: Snapshot) -> Self:
        network = cls.__new__(cls)
        network.__setstate__(snapshot)
        return network

    def to_samediff(self, *, features_mask: bool = False, labels_mask: bool = False) -> SameDiff:
        """A copy as a graph, which goes on training as the network would.

        Inputs, layers and parameters keep their names. If the outputs have losses, it also has
        "labels" and "loss". The arguments add placeholders for masks, which must then be fed.
        """
        return to_samediff(
            self.__getstate__(),
            FLAG.check(features_mask, "`features_mask`"),
            FLAG.check(labels_mask, "`labels_mask`"),
        )

    def save(
        self,
        path: PathLike,
        *,
        updater: bool | None = None,
        masks: bool | None = None,
        normalizer: bool | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        """Write a `.samediff`, DL4J's `.zip` or `.fb`, or an `.onnx`, as `samediff.save` does.

        `updater=False` leaves out the updater state. If saving fails, `path` is untouched.
        """
        from samediff import formats

        for_onnx = {"masks": masks, "normalizer": normalizer, "outputs": outputs}
        formats.write(self.__getstate__(), path, updater=updater, **for_onnx)

    def __getstate__(self) -> Snapshot:
        with self._store.trainer.lock:  # No step may come between these reads.
            return Snapshot(
                self._architecture,
                self._store.values(),
                self._store.slots(),
                self.seed,
                self.iteration,
                self.epoch,
                copy.deepcopy(self.normalizer),
                self.class_names,
                self.feature_names,
                self.label_name,
                self._attachments,
                self._store.underway(),
                self.preprocessing,
            )

    def __setstate__(self, snapshot: Snapshot) -> None:
        self._architecture = snapshot.architecture
        self._store = Store(snapshot)
        self._checker = Checker(snapshot.architecture)
        self._probes = Probes(snapshot.architecture, self._store.trainer)
        self._normalizer = snapshot.normalizer
        self._preprocessing = snapshot.preprocessing
        self.class_names = snapshot.class_names
        self._feature_names = snapshot.feature_names
        self.label_name = snapshot.label_name
        self._attachments = snapshot.attachments


def dtype_name(dtype: Any) -> Any:
    """Accept NumPy's types too. What is neither is left for the check to name."""
    return np.dtype(dtype).name if isinstance(dtype, np.dtype | type) else dtype
