"""Running a network: outputs, predictions, and sequences step by step."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from samediff.arrays import Array, as_array
from samediff.data.dataset import DataSet, each
from samediff.data.preprocessing import for_named_numbers, preprocessed
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import ConfigError, DataError, ShapeError
from samediff.nn import pieces, prediction, raw_data
from samediff.nn.checks import Checked, Checker
from samediff.nn.inputs import InputType, SequenceInput, VectorInput
from samediff.nn.model import Model
from samediff.nn.reconstructing import Reconstructor
from samediff.nn.running import Runner
from samediff.nn.snapshot import Snapshot
from samediff.nn.unsupervised import autoencoders


class Predictor(Model):
    """The base of `ComputationGraph`, without the training."""

    _memory: pieces.Memory

    def output(self, *features: Any, masks: Any = None) -> Any:
        """Run on data as the network sees it: an array for each input, or a `DataSet`.

        `masks` has a `(batch, steps)` array or None for each input. Returns an array, or a list
        if there are several outputs.
        """
        outputs = self._runner.shortcut(features, masks)
        return unwrap(outputs or self._run(self._features(features, masks)))

    def feed_forward(self, *features: Any, masks: Any = None) -> dict[str, Array]:
        """Like `output`, but return what every layer gives, by its name."""
        batch = self._features(features, masks).take(slice(None))
        results = self._store.trainer.call(self._probes.activations, batch)
        return dict(zip(self.layers, map(self._result, results), strict=True))

    def predict(self, *features: Any, masks: Any = None) -> Any:
        """Go from raw values, through `preprocessing` and `normalizer`, to classes or values.

        Classes are `class_names` if there are any, and indices if not. Several sigmoid outputs
        give a 0 or a 1 each. Values are in their own units. A `DataSet` is taken as preprocessed.
        """
        preprocessing = self.preprocessing
        if preprocessing is None and self._feature_names and features:
            preprocessing = for_named_numbers(self._feature_names, features[0])
        if preprocessing is None or len(features) != 1 or isinstance(features[0], DataSet):
            return self._predict(features, masks)
        arrays: Iterator[Any]
        if isinstance(preprocessing, Tokenizer):
            arrays = preprocessing._parts(features[0])
        else:
            arrays = preprocessed(preprocessing, features[0])
            if isinstance(next(iter(self.inputs.values())), VectorInput):  # Images, as rows
                arrays = (np.reshape(x, (len(x), math.prod(x.shape[1:]))) for x in arrays)
        parts = [self._predict((x,), masks) for x in arrays]
        return unwrap([*map(np.concatenate, zip(*map(each, parts), strict=True))])

    def _predict(self, features: tuple[Any, ...], masks: Any) -> Any:
        outputs = self._run(self._normalized(self._features(features, masks)))
        nodes = (self._architecture.nodes[name] for name in self.outputs)
        decide = partial(prediction.decide, class_names=self.class_names)
        decided = list(map(decide, nodes, outputs))
        return unwrap(raw_data.reverted(self._architecture, self.normalizer, decided))

    def autoencoder(self, layer: str | int | None = None) -> Reconstructor:
        """An autoencoder layer, to reconstruct and generate with. Name it if there are several."""
        node, *others = nodes = autoencoders(self._architecture, layer)
        if others:
            names = ", ".join(repr(x.name) for x in nodes)
            raise ConfigError(f"The network has the autoencoders {names}. Name one of them.")
        if node.name not in self._reconstructors:
            made = Reconstructor(self, self._architecture, node, self._store.trainer.compile)
            self._reconstructors[node.name] = made
        return self._reconstructors[node.name]

    def _features(self, features: tuple[Any, ...], masks: Any) -> Checked:
        return self._checker.features(_unlabelled(tuple(map(self._by_name, features)), masks))

    def _by_name(self, features: Any) -> Any:
        return raw_data.select_columns(features, self._feature_names)

    def _normalized(self, checked: Checked) -> Checked:
        if self.normalizer is None:
            return checked
        scaled = raw_data.normalized(self._architecture, self.normalizer, *checked.batch[:2])
        return self._checker.features(scaled)

    def _run(self, checked: Checked) -> list[Array]:
        return self._runner.run(checked)

    def _result(self, y: Any) -> Array:
        return np.array(y, self.dtype)

    # Step by step

    def rnn_time_step(self, *features: Any) -> Any:
        """Like `output`, but go on from where the last call ended, until `rnn_clear_state`.

        An input of sequences takes some steps, or one step as `(batch, features)`. If all do the
        latter, so do the outputs.
        """
        data = _unlabelled(features, None)
        if data.features_mask is not None:
            raise DataError(
                "`rnn_time_step` takes no mask, but got a DataSet with one. Pass the real steps "
                "alone, or give padded sequences to `output`."
            )
        given = each(data.features)
        kinds = [*self.inputs.values()]
        sequences = _with_step_axis(given, kinds)
        triples = zip(given, sequences, kinds, strict=False)
        one_step = all(x is not y for x, y, kind in triples if isinstance(kind, SequenceInput))
        batch = self._stepper.features(DataSet(sequences)).take(slice(None))
        with self._store.trainer.lock:
            memory = self._memory_for(len(given[0]))
            outputs, self._memory = self._store.trainer.call(
                self._probes.next_steps, batch._replace(memory=memory)
            )
        results = tuple(map(self._result, outputs))
        if one_step:
            kinds = [self._architecture.nodes[name].output_type for name in self.outputs]
            results = pieces.along_time(lambda y, axis, _: y.take(-1, axis), results, kinds)
        return unwrap([*results])

    def rnn_clear_state(self) -> None:
        """Let the next `rnn_time_step` start new sequences."""
        self._memory = {}

    @property
    def rnn_state(self) -> dict[str, dict[str, Array]]:
        """A copy of what `rnn_time_step` goes on from, by layer. It can be assigned back."""
        return {name: jax.tree.map(np.array, own) for name, own in self._memory.items()}

    @rnn_state.setter
    def rnn_state(self, state: Mapping[str, Mapping[str, Any]]) -> None:
        convert = partial(np.array, dtype=self._architecture.arithmetic)
        try:
            memory = {name: {k: convert(x) for k, x in own.items()} for name, own in state.items()}
            examples = len(jax.tree.leaves(memory)[0]) if memory else 0
        except (AttributeError, IndexError, TypeError, ValueError):
            raise DataError(
                f"`rnn_state` takes arrays by layer and name, but got {state!r}. Read it for one."
            ) from None
        wanted = pieces.fresh_memory(self._architecture, examples, "`rnn_state`")
        expected, found = jax.tree.map(np.shape, wanted), jax.tree.map(np.shape, memory)
        if memory and found != expected:
            raise ShapeError(
                f"`rnn_state` expected the shapes {expected}, but got {found}. "
                "Read it from a network with the same layers."
            )
        self._memory = memory

    def _memory_for(self, examples: int) -> pieces.Memory:
        if not self._memory:
            return pieces.fresh_memory(self._architecture, examples, "`rnn_time_step`")
        if (held := len(jax.tree.leaves(self._memory)[0])) != examples:
            raise ShapeError(
                f"`rnn_time_step` is in the middle of {held} sequences, but got {examples}. "
                "Call rnn_clear_state() to start new ones."
            )
        return self._memory

    @cached_property
    def _stepper(self) -> Checker:
        """It takes any number of steps, even if the inputs state theirs."""
        inputs = {
            name: dataclasses.replace(kind, steps=None) if isinstance(kind, SequenceInput) else kind
            for name, kind in self.inputs.items()
        }
        return Checker(dataclasses.replace(self._architecture, inputs=inputs))

    def __setstate__(self, snapshot: Snapshot) -> None:
        super().__setstate__(snapshot)
        self._runner = Runner(snapshot.architecture, self._checker, self._store.trainer)
        self._lengthen = self._runner.lengthen
        self._memory = getattr(self, "_memory", {})
        self._reconstructors: dict[str, Reconstructor] = {}


def _with_step_axis(given: list[Array], kinds: list[InputType]) -> list[Array]:
    """Make sequences of single steps. Rows of several ids are sequences already."""

    def as_sequences(x: Array, kind: InputType) -> Array:
        if not isinstance(kind, SequenceInput) or x.ndim != 2 or x.shape[1] != kind.features:
            return x
        return x[:, None] if kind.channels_last else x[:, :, None]

    return [*map(as_sequences, given, kinds), *given[len(kinds) :]]


def _unlabelled(features: tuple[Any, ...], masks: Any) -> DataSet:
    if len(features) != 1:
        return DataSet([as_array(x, "the features") for x in features], features_mask=masks)
    if isinstance(data := features[0], DataSet):
        return DataSet(data.features, features_mask=data.features_mask if masks is None else masks)
    return DataSet(data, features_mask=masks)


def unwrap(results: list[Any]) -> Any:
    """The one result, or the list of several."""
    return results[0] if len(results) == 1 else results
