"""`ComputationGraph`, and `MultiLayerNetwork`, which is one that is a chain."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG
from samediff.data.dataset import DataSet, datasets, each
from samediff.errors import ConfigError, DataError, NumericalError, ShapeError
from samediff.nn import flat, forward, objective, prediction, transfer
from samediff.nn.architecture import Architecture, Defaults
from samediff.nn.chain import chained
from samediff.nn.inference import unwrap
from samediff.nn.inputs import InputType
from samediff.nn.layers.base import Layer
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.model import dtype_name
from samediff.nn.pretraining import Pretrainer
from samediff.nn.settings import check_names, refuse_updaters
from samediff.nn.snapshot import Snapshot, untrained
from samediff.train import History, Listener, feed, loop
from samediff.train.mode import Devices, Mode, Precision


class ComputationGraph(Pretrainer):
    """A network of named layers, with any number of inputs and outputs.

    Args:
        inputs: The type of each input, by name. Every other size is inferred from these.
        layers: By name, a layer and then the names of the inputs or layers that it reads.
        outputs: The layers whose results `output` returns and that labels are given for.
        seed: Fixes the first weights, dropout and shuffling. By default it is drawn at random.
        dtype: "float32", "float64", "float16" or "bfloat16".
        settings: For the layers that lack their own: `updater`, `weight_init`, `l1`, `l2`,
            `weight_decay`, `bias_init`, `bias_updater`, `bias_l1`, `bias_l2`, `bias_weight_decay`,
            `gradient_normalization`, `constraints` and `weight_noise`. For the whole network:
            `tbptt`, `solver`, `reduction` and `maximize`.

    Attributes:
        settings: Each, but for the initializers. Assigning one gives it to every layer.
        preprocessing, normalizer, feature_names, label_name: What `predict` and the command need
            in order to take raw data. Like `class_names`, they are None until set, and are saved.
    """

    def __init__(
        self,
        inputs: Mapping[str, InputType],
        layers: Mapping[str, tuple[Layer, *tuple[str, ...]]],
        outputs: Sequence[str],
        *,
        seed: int | None = None,
        dtype: Any = "float32",
        **settings: Any,
    ) -> None:
        if not isinstance(inputs, Mapping) or not isinstance(layers, Mapping):
            raise ConfigError(
                "ComputationGraph takes `inputs` and `layers` as dictionaries by name, but got "
                f"{type(inputs).__name__} and {type(layers).__name__}. For a list of layers, use "
                "MultiLayerNetwork."
            )
        check_names(settings, type(self).__name__, "seed", "dtype")
        wired = {k: v if isinstance(v, tuple | list) and v else (v,) for k, v in layers.items()}
        architecture = Architecture(
            inputs=dict(inputs),
            layers={name: entry[0] for name, entry in wired.items()},
            sources={name: tuple(entry[1:]) for name, entry in wired.items()},
            outputs=(outputs,) if isinstance(outputs, str) else tuple(outputs),
            defaults=Defaults(**settings),
            dtype=dtype_name(dtype),
            chain=isinstance(self, MultiLayerNetwork),
        )
        if architecture.defaults.solver:
            refuse_updaters(settings, *(vars(unwrapped(x)) for x in architecture.layers.values()))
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
        devices: Devices = None,
        precision: Precision = "full",
    ) -> History:
        """Train on features and labels, on a `DataSet`, or on an iterable of batches.

        Arrays are cut into shuffled minibatches of `batch_size` (32 by default), and so is a
        `DataSet` if `batch_size` is given. Otherwise a `DataSet` is one step, which counts no
        epoch. Labels are shaped like the outputs, or are class indices. The progress bar shows
        if `progress` says so, and by default on a terminal. With `resume`, the steps that this
        same call has already given the model are skipped, so that `epochs` is the total.

        `devices` ("all", a count or a list) share each batch, with the result that one would give.
        With `precision="bfloat16"`, products and convolutions round their factors to that type.
        """
        mode = Mode.of(devices, precision)
        batches = feed.plan(
            self._by_name(data),
            labels,
            lambda batch: self._checker.labelled(batch).take,
            epochs=epochs,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=self.seed,
        )
        store = self._store
        steps = objective.shaped(
            batches, self._architecture, self._checker, store.lengthen, store.trainer
        )
        return loop.fit(self, store.trainer, steps, listeners, progress, resume, mode)

    def score(self, data: Any, labels: Any = None, *, training: bool = False) -> float:
        """The loss of one batch, averaged over its examples, plus the penalties."""
        batch = self._lengthen(self._one_batch(data, labels))
        return self._store.trainer.score(batch, training=FLAG.check(training, "`training`"))

    def gradient(self, data: Any, labels: Any = None, *, training: bool = False) -> Array:
        """The derivative of `score` by `params`."""
        batch, training = (
            self._lengthen(self._one_batch(data, labels)),
            FLAG.check(training, "`training`"),
        )
        return self._flat(self._store.trainer.gradient(batch, training=training))

    def score_examples(self, data: Any, labels: Any = None) -> Array:
        """The loss of each example, summed over outputs and steps, without the penalties."""
        batch = self._lengthen(self._one_batch(data, labels))
        return np.array(self._store.trainer.call(self._probes.example_losses, batch))

    def input_gradient(self, data: Any, labels: Any = None) -> Any:
        """The derivative of `score` by the features, in their shape; for several inputs, a list."""
        source = feed.gather(self._by_name(data), labels)
        grads = self._store.trainer.call(
            self._probes.input_gradients, self._one_batch(source, None)
        )
        assert isinstance(source, DataSet)
        pairs = zip(grads, each(source.features), strict=True)
        return unwrap([np.array(grad).reshape(x.shape) for grad, x in pairs])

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
        return unwrap(results)

    def _one_batch(self, data: Any, labels: Any) -> forward.Batch:
        if not isinstance(batch := feed.gather(self._by_name(data), labels), DataSet):
            raise DataError(
                "Expected one batch, as a DataSet or as features and labels, but got a "
                f"{type(data).__name__}. Pass its batches one at a time."
            )
        return self._checker.labelled(batch).take(slice(None))

    # Errors from elsewhere

    def backprop(
        self, *features: Any, errors: Any, masks: Any = None, training: bool = False
    ) -> tuple[Array, Any]:
        """Carry back `errors`, the derivatives of some loss by the outputs: DL4J's external errors.

        Returns that loss's derivatives by `params` and by the features. For a running statistic the
        first holds its decrease, as `apply_gradient` expects.
        """
        checked, trainer = self._features(features, masks), self._store.trainer
        batch = checked.take(slice(None))
        arrays = each(DataSet(errors).features)
        kinds = [checked.nodes[name].output_type for name in self.outputs]
        expected = [(len(batch.features[0]), *kind.shape) for kind in kinds]
        if (found := [x.shape for x in arrays]) != expected:
            raise ShapeError(
                f"`errors` must be shaped like the outputs, {unwrap(expected)}, but got "
                f"{unwrap(found)}. Pass the derivative of your loss by what `output` returns."
            )
        key = trainer.next_key() if FLAG.check(training, "`training`") else None
        arrays = [x.astype(checked.dtype) for x in arrays]
        grads, by_features = trainer.call(
            self._probes.backprop, batch, arrays, key, trainer.counts()
        )
        return self._flat(grads), unwrap([np.array(x) for x in by_features])

    def apply_gradient(self, gradient: Any) -> None:
        """Take one step by a vector like `params`, as `fit` would by the gradient of the loss."""
        if self.solver:
            raise ConfigError(
                "A solver needs the loss, not only its gradient. Set `solver` to None."
            )
        grads = flat.split_params(self._architecture, gradient)
        nodes = [node for node in self._architecture.nodes.values() if not node.frozen]
        keys = [node.key(name) for node in nodes for name in node.params]
        with self._store.trainer.fitting():
            if not self._store.follow({key: grads[key] for key in keys if key in grads}):
                raise NumericalError(
                    f"The gradient for iteration {self.iteration} holds NaN or overflows. The "
                    "model is as it was. Look for NaN in the errors."
                )

    def _flat(self, grads: Mapping[str, Any]) -> Array:
        arrays = {key: np.asarray(grad) for key, grad in grads.items()}
        return flat.flatten_params(self._architecture, self._store.outward(arrays))

    # Transfer learning

    def transfer(
        self,
        *,
        freeze: Any = None,
        remove: Any = (),
        replace: Mapping[Any, Layer] | None = None,
        resize: Mapping[Any, int] | None = None,
        add: Any = None,
        rewire: Mapping[str, Any] | None = None,
        inputs: Mapping[str, InputType] | None = None,
        outputs: Sequence[str] | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> Self:
        """A new network that keeps the parameters of the layers whose shapes are unchanged.

        Args:
            freeze: The layer, or layers, up to which all are frozen. The others are thawed.
            remove: Layers to leave out, with their connections. A chain closes the gap.
            replace: By name, a new layer in the place of an old one.
            resize: By name, a new `n_out`.
            add: A list of layers for the end of a chain; for a graph, entries as in `layers`.
            rewire: For a graph, the names that a layer now reads.
            inputs: New input types, by name.
            outputs: For a graph, the new outputs.
            seed: For the new parameters and all later draws. By default, this network's.
            settings: Any setting of a network, or `dropout`, for all layers that were here before.
        """
        edits = transfer.Edits(freeze, remove, replace, resize, add, rewire, inputs, outputs)
        return self._from(transfer.transferred(self.__getstate__(), edits, seed, settings))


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
        seed: int | None = None,
        dtype: Any = "float32",
        **settings: Any,
    ) -> None:
        chain, sources = chained("input", layers if isinstance(layers, Iterable) else [layers])
        super().__init__(
            {"input": input},
            {name: (layer, *sources[name]) for name, layer in chain.items()},
            [*chain][-1:],
            seed=seed,
            dtype=dtype,
            **settings,
        )


def restore(snapshot: Snapshot) -> ComputationGraph:
    """Make the network that a snapshot was taken of."""
    return (MultiLayerNetwork if snapshot.architecture.chain else ComputationGraph)._from(snapshot)
