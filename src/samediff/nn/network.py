"""`ComputationGraph`, and `MultiLayerNetwork`, which is one that is a chain."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import jax
import numpy as np

from samediff.arrays import Array, as_array
from samediff.data.dataset import DataSet, datasets, each
from samediff.data.standardizer import Standardizer
from samediff.errors import ConfigError, DataError
from samediff.files import PathLike
from samediff.graph import SameDiff
from samediff.nn import flat, forward, prediction, raw_data
from samediff.nn.architecture import Architecture, Defaults
from samediff.nn.checks import Checked, Checker
from samediff.nn.inputs import InputType, flat_size
from samediff.nn.layers.base import Builtin, Layer
from samediff.nn.probes import Probes
from samediff.nn.snapshot import Snapshot, untrained, with_setting
from samediff.nn.store import ParamTable, Store
from samediff.nn.summary import summary
from samediff.nn.to_graph import to_samediff
from samediff.train import Adam, History, Listener, Updater, WeightDecay, feed, loop
from samediff.train.step import SEED

_ADAM = Adam()
_ACTIVATIONS_AT_A_TIME = 1 << 22


class _Setting:
    """A setting of training. Reading gives what all layers use, or else the default."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, network: "ComputationGraph | None", owner: type) -> Any:
        if network is None:
            return self
        architecture = network._architecture
        nodes = [node for node in architecture.nodes.values() if node.params]
        used = {getattr(node.settings, self._name) for node in nodes}
        return used.pop() if len(used) == 1 else getattr(architecture.defaults, self._name)

    def __set__(self, network: "ComputationGraph", setting: Any) -> None:
        with network._store.trainer.fitting():  # This refuses while a `fit` is under way.
            snapshot = dataclasses.replace(network.__getstate__(), normalizer=network.normalizer)
            network.__setstate__(with_setting(snapshot, self._name, setting))


class ComputationGraph:
    """A network of named layers, with any number of inputs and outputs.

    Args:
        inputs: The type of each input, by name. Every other size is inferred from these.
        layers: By name, a layer and then the names of the inputs or layers that it reads.
        outputs: The layers whose results `output` returns and that labels are given for.
        updater, weight_init, l1, l2, weight_decay: Settings for the layers that lack their own.
            Regularization spares biases and batch norm.
        seed: Fixes the first weights, dropout and shuffling. By default it is drawn at random.
        dtype: "float32" or "float64".

    Attributes:
        updater, l1, l2, weight_decay: Assigning one gives it to every layer.
        normalizer, feature_names, label_name: What `predict` and the command need in order to
            take raw data. Like `class_names`, they are None until set, and are saved.
    """

    updater, l1, l2, weight_decay = _Setting(), _Setting(), _Setting(), _Setting()
    label_name: str | None

    def __init__(
        self,
        inputs: Mapping[str, InputType],
        layers: Mapping[str, tuple[Layer, *tuple[str, ...]]],
        outputs: Sequence[str],
        *,
        updater: Updater = _ADAM,
        weight_init: str = "xavier",
        l1: float = 0.0,
        l2: float = 0.0,
        weight_decay: float | WeightDecay = 0.0,
        seed: int | None = None,
        dtype: str = "float32",
    ) -> None:
        if not isinstance(inputs, Mapping) or not isinstance(layers, Mapping):
            raise ConfigError(
                "ComputationGraph takes `inputs` and `layers` as dictionaries by name, but got "
                f"{type(inputs).__name__} and {type(layers).__name__}. For a list of layers, use "
                "MultiLayerNetwork."
            )
        wired = {k: v if isinstance(v, tuple | list) and v else (v,) for k, v in layers.items()}
        architecture = Architecture(
            inputs=dict(inputs),
            layers={name: entry[0] for name, entry in wired.items()},
            sources={name: tuple(entry[1:]) for name, entry in wired.items()},
            outputs=(outputs,) if isinstance(outputs, str) else tuple(outputs),
            defaults=Defaults(
                updater=updater, weight_init=weight_init, l1=l1, l2=l2, weight_decay=weight_decay
            ),
            dtype=_dtype_name(dtype),
            chain=isinstance(self, MultiLayerNetwork),
        )
        self.__setstate__(untrained(architecture, seed))

    # Training and scoring

    def fit(
        self,
        data: Any,
        labels: Any = None,
        *,
        epochs: int = 1,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        listeners: Iterable[Listener] = (),
        progress: bool | None = None,
        resume: bool = False,
    ) -> History:
        """Train on features and labels, on a `DataSet`, or on an iterable of batches.

        Arrays are cut into shuffled minibatches of `batch_size` (32 by default), and so is a
        `DataSet` if `batch_size` is given. Otherwise a `DataSet` is one step, which counts no
        epoch. Labels are shaped like the outputs, or are class indices. The progress bar shows
        if `progress` says so, and by default on a terminal. With `resume`, the steps that this
        same call has already given the model are skipped, so that `epochs` is the total.
        """
        batches = feed.plan(
            self._by_name(data),
            labels,
            lambda batch: self._checker.labelled(batch).take,
            epochs=epochs,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=self.seed,
        )
        return loop.fit(self, self._store.trainer, batches, listeners, progress, resume)

    def score(self, data: Any, labels: Any = None, *, training: bool = False) -> float:
        """The loss of one batch, averaged over its examples, plus the penalties."""
        return self._store.trainer.score(self._one_batch(data, labels), training=training)

    def gradient(self, data: Any, labels: Any = None, *, training: bool = False) -> Array:
        """The derivative of `score` by `params`."""
        grads = self._store.trainer.gradient(self._one_batch(data, labels), training=training)
        return flat.flatten_params(self._architecture, self._store.outward(grads))

    def score_examples(self, data: Any, labels: Any = None) -> Array:
        """The loss of each example, summed over outputs and steps, without the penalties."""
        batch = self._one_batch(data, labels)
        return np.array(self._store.trainer.call(self._probes.example_losses, batch))

    def input_gradient(self, data: Any, labels: Any = None) -> Any:
        """The derivative of `score` by the features, in their shape; for several inputs, a list."""
        source = feed.gather(self._by_name(data), labels)
        grads = self._store.trainer.call(
            self._probes.input_gradients, self._one_batch(source, None)
        )
        assert isinstance(source, DataSet)
        pairs = zip(grads, each(source.features), strict=True)
        return _unwrap([np.array(grad).reshape(x.shape) for grad, x in pairs])

    def evaluate(self, data: Any, labels: Any = None, *, evaluation: Any = None) -> Any:
        """Measure the predictions on anything that `fit` takes.

        Returns an `Evaluation` for classes, an `EvaluationBinary` for several sigmoids and a
        `RegressionEvaluation` for values; with several outputs, a list of them. Given an
        `evaluation`, or such a list, it adds to that instead.
        """
        nodes = [self._architecture.nodes[name] for name in self.outputs]
        results = prediction.evaluations(nodes, evaluation, self.class_names)
        source = feed.gather(self._by_name(data), labels)
        for batch in [source] if isinstance(source, DataSet) else datasets(source):
            checked = self._checker.labelled(batch)
            truths = checked.batch.labels, checked.batch.labels_masks
            for result, node, *arrays in zip(
                results, nodes, self._run(checked), *truths, strict=True
            ):
                prediction.add(result, node, *arrays)
        return _unwrap(results)

    def _one_batch(self, data: Any, labels: Any) -> forward.Batch:
        if not isinstance(batch := feed.gather(self._by_name(data), labels), DataSet):
            raise DataError(
                "Expected one batch, as a DataSet or as features and labels, but got a "
                f"{type(data).__name__}. Pass its batches one at a time."
            )
        return self._checker.labelled(batch).take(slice(None))

    # Inference

    def output(self, *features: Any, masks: Any = None) -> Any:
        """Run on data as the network sees it: an array for each input, or a `DataSet`.

        `masks` has a `(batch, steps)` array or None for each input. Returns an array, or a list
        if there are several outputs.
        """
        return _unwrap(self._run(self._features(features, masks)))

    def feed_forward(self, *features: Any, masks: Any = None) -> dict[str, Array]:
        """Like `output`, but return what every layer gives, by its name."""
        batch = self._features(features, masks).take(slice(None))
        results = self._store.trainer.call(self._probes.activations, batch)
        return dict(zip(self.layers, map(np.array, results), strict=True))

    def predict(self, *features: Any, masks: Any = None) -> Any:
        """Go from raw values, through `normalizer`, to classes or to values in their own units.

        Classes are `class_names` if there are any, and indices if not. Several sigmoid outputs
        give a 0 or a 1 each.
        """
        outputs = self._run(self._normalized(self._features(features, masks)))
        nodes = (self._architecture.nodes[name] for name in self.outputs)
        decide = partial(
            prediction.decide, class_names=self.class_names, normalizer=self.normalizer
        )
        return _unwrap(list(map(decide, nodes, outputs)))

    def _features(self, features: tuple[Any, ...], masks: Any) -> Checked:
        return self._checker.features(_unlabelled(tuple(map(self._by_name, features)), masks))

    def _by_name(self, features: Any) -> Any:
        return raw_data.select_columns(features, self._feature_names)

    def _normalized(self, checked: Checked) -> Checked:
        if self.normalizer is None:
            return checked
        raw_data.check_normalizer(self._architecture, self.normalizer)
        (x,), (mask,), (kind,) = *checked.batch[:2], self.inputs.values()
        x = x.reshape(len(x), flat_size(kind)) if raw_data.takes_rows(self.normalizer, kind) else x
        return self._checker.features(self.normalizer.transform(DataSet(x, features_mask=mask)))

    def _run(self, checked: Checked) -> list[Array]:
        """Compute the outputs, in parts if the activations of all examples would be large."""
        examples = len(checked.batch.features[0])
        step = examples or 1
        layers = [node.layer for node in checked.nodes.values()]
        if all(isinstance(x, Builtin) and not x._mixes_examples() for x in layers):
            largest = max(flat_size(node.output_type) or 1 for node in checked.nodes.values())
            step = max(1, _ACTIVATIONS_AT_A_TIME // largest)
        unlabelled = dataclasses.replace(checked, batch=forward.Batch(*checked.batch[:2]))
        parts = []
        for start in range(0, examples or 1, step):
            batch = unlabelled.take(slice(start, start + step))
            parts.append(list(map(np.asarray, self._store.trainer.call(self._outputs, batch))))
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    # Parameters

    @property
    def num_params(self) -> int:
        """The length of `params`. As in DL4J, batch norm's running statistics count."""
        return flat.params_size(self._architecture)

    @property
    def param_table(self) -> ParamTable:
        """The parameters by DL4J's names and shapes, such as "0_W". Entries are assignable."""
        return ParamTable(self._store)

    def params(self) -> Array:
        """A copy of all parameters as one vector, in DL4J's order."""
        return flat.flatten_params(self._architecture, self._store.values())

    def set_params(self, params: Any) -> None:
        """Replace all parameters by a vector like that of `params`."""
        self._store.set_values(flat.split_params(self._architecture, params))

    def updater_state(self) -> Array:
        """A copy of the updaters' state as one vector, in DL4J's order."""
        return flat.flatten_state(self._architecture, self._store.slots())

    def set_updater_state(self, state: Any) -> None:
        """Replace the updaters' state by a vector like that of `updater_state`."""
        self._store.set_slots(flat.split_state(self._architecture, state))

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
        """The type of the parameters and of all arithmetic."""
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
    def normalizer(self) -> Standardizer | None:
        """What `predict` applies to the features, and undoes on the outputs."""
        return self._normalizer

    @normalizer.setter
    def normalizer(self, normalizer: Standardizer | None) -> None:
        check = partial(raw_data.check_normalizer, self._architecture)
        self._normalizer: Standardizer | None = None if normalizer is None else check(normalizer)

    def summary(self) -> str:
        """A table of the layers, with their shapes and parameters."""
        return summary(self._architecture)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.layers)} layers, {self.num_params:,} parameters>"

    # Copies and files

    def astype(self, dtype: str) -> Self:
        """A copy that computes in `dtype`, with the same updater state and counters."""
        snapshot = self.__getstate__()
        architecture = dataclasses.replace(self._architecture, dtype=_dtype_name(dtype))
        twin = type(self).__new__(type(self))
        twin.__setstate__(dataclasses.replace(snapshot, architecture=architecture))
        return twin

    def to_samediff(self, *, features_mask: bool = False, labels_mask: bool = False) -> SameDiff:
        """A copy as a graph, which goes on training as the network would.

        Inputs, layers and parameters keep their names. If the outputs have losses, it also has
        "labels" and "loss". The arguments add placeholders for masks, which must then be fed.
        """
        return to_samediff(self.__getstate__(), bool(features_mask), bool(labels_mask))

    def save(self, path: PathLike) -> None:
        """Write a native `.samediff` file or a DL4J `.zip`. If that fails, `path` is untouched."""
        from samediff import formats

        formats.write(self.__getstate__(), path)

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
            )

    def __setstate__(self, snapshot: Snapshot) -> None:
        self._architecture = snapshot.architecture
        self._store = Store(snapshot)
        self._checker = Checker(snapshot.architecture)
        self._outputs = jax.jit(partial(forward.outputs, snapshot.architecture))
        self._probes = Probes(snapshot.architecture)
        self._normalizer = snapshot.normalizer
        self.class_names = snapshot.class_names
        self._feature_names = snapshot.feature_names
        self.label_name = snapshot.label_name
        self._attachments = snapshot.attachments


class MultiLayerNetwork(ComputationGraph):
    """A network whose layers follow one another. They are named "0", "1" and so on.

    It takes the settings of `ComputationGraph`.

    >>> from samediff import nn
    >>> MultiLayerNetwork(nn.VectorInput(4), [nn.Dense(8, activation="tanh"), nn.Output(3)])
    <MultiLayerNetwork: 2 layers, 67 parameters>
    """

    def __init__(
        self,
        input: InputType,
        layers: Iterable[Layer],
        *,
        updater: Updater = _ADAM,
        weight_init: str = "xavier",
        l1: float = 0.0,
        l2: float = 0.0,
        weight_decay: float | WeightDecay = 0.0,
        seed: int | None = None,
        dtype: str = "float32",
    ) -> None:
        chain = list(layers) if isinstance(layers, Iterable) else [layers]
        names = ["input", *map(str, range(len(chain)))]
        super().__init__(
            {"input": input},
            {names[i + 1]: (layer, names[i]) for i, layer in enumerate(chain)},
            names[-1:],
            updater=updater,
            weight_init=weight_init,
            l1=l1,
            l2=l2,
            weight_decay=weight_decay,
            seed=seed,
            dtype=dtype,
        )


def restore(snapshot: Snapshot) -> ComputationGraph:
    """Make the network that a snapshot was taken of."""
    cls = MultiLayerNetwork if snapshot.architecture.chain else ComputationGraph
    network = cls.__new__(cls)
    network.__setstate__(snapshot)
    return network


def _dtype_name(dtype: Any) -> Any:
    """Accept NumPy's types too. What is neither is left for the check to name."""
    return np.dtype(dtype).name if isinstance(dtype, np.dtype | type) else dtype


def _unlabelled(features: tuple[Any, ...], masks: Any) -> DataSet:
    if len(features) != 1:
        return DataSet([as_array(x, "the features") for x in features], features_mask=masks)
    if isinstance(data := features[0], DataSet):
        return DataSet(data.features, features_mask=data.features_mask if masks is None else masks)
    return DataSet(data, features_mask=masks)


def _unwrap(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else results
