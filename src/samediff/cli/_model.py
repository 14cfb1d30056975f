"""A network as the command uses it: from a file's examples, through its normalizer, and back."""

from collections.abc import Iterable

import numpy as np

from samediff import ComputationGraph, DataSet, SameDiff, formats, nn
from samediff.arrays import Array
from samediff.cli._console import note
from samediff.cli._examples import Examples
from samediff.cli._labels import Labels
from samediff.data import ImageLoader
from samediff.errors import DataError, NumericalError, ShapeError, UnsupportedError
from samediff.evaluation import Evaluation, RegressionEvaluation
from samediff.formats import content, lifting, preprocessing
from samediff.nn.inputs import channels, flat_size, shape_text
from samediff.nn.labels import labels_type
from samediff.nn.network import restore
from samediff.nn.prediction import gives_logits, is_multi_label, softmax
from samediff.nn.raw_data import reverted, takes_rows
from samediff.nn.snapshot import Snapshot


def open_model(path: str) -> "Model":
    """Open a network, or an ONNX or TensorFlow graph that layers can express."""
    net = formats.load(path)
    if (found := formats.detect(path)) in (content.ONNX, content.TENSORFLOW):
        try:
            layers = lifting.to_network(net)
        except UnsupportedError as error:
            reasons = str(error).rpartition("\nSave it as")[0] or error
            raise UnsupportedError(
                f"This command runs a network of layers. {reasons}\nUse samediff.load in Python."
            ) from None
        net = restore(preprocessing.with_beside(layers, path))
    return Model(net, is_dl4j=found in (content.ZIP, content.CONFIGURATION))


def keep_preprocessing(saved: Snapshot, out: str) -> None:
    """Write the preprocessing beside the model file `out`, and say so, if that cannot hold it."""
    if formats.leaves_preprocessing(saved, out):
        preprocessing.write_beside(saved, out)
        note(preprocessing.remark(out))


class Model:
    """A network with one input and one output."""

    def __init__(self, net: object, *, is_dl4j: bool = False) -> None:
        if not isinstance(net, ComputationGraph):
            held = "SameDiff graph" if isinstance(net, SameDiff) else type(net).__name__
            raise UnsupportedError(
                f"This command runs a network, but the file holds a {held}. "
                "Use samediff.load in Python."
            )
        if len(net.inputs) != 1 or len(net.outputs) != 1:
            raise UnsupportedError(
                "This command runs a model with one input and one output, but this one has "
                f"{len(net.inputs)} and {len(net.outputs)}. Use samediff.load in Python."
            )
        (source,) = net.inputs.values()
        head = net.layers[net.outputs[0]]
        if not isinstance(head, nn.LayerWithLoss):
            raise UnsupportedError(
                "This command runs a model that ends in an output layer, but this one ends in "
                f"{type(head).__name__}. Use samediff.load in Python."
            )
        node = net._architecture.nodes[net.outputs[0]]
        self.net, result, self.multi_label = net, node.output_type, is_multi_label(node)
        self.channels_last: bool = getattr(source, "channels_last", False)
        self.per_step = isinstance(result, nn.SequenceInput)
        self.classifies = head.classifies
        self.source, self.is_dl4j = source, is_dl4j
        self._n_out = channels(result if head.classifies else labels_type(node)) or 1

    @property
    def class_names(self) -> list[str] | None:
        """The saved names or else the indices; None for regression."""
        if not self.classifies:
            return None
        return [str(name) for name in self.net.class_names or range(max(self._n_out, 2))]

    def dataset(self, examples: Examples) -> DataSet:
        """Put `examples` in the network's shapes, with classes as indices. Units do not change."""
        features = self.shaped(examples.features, examples.path)
        if examples.labels is None:
            return DataSet(features, features_mask=examples.features_mask)
        labels = Labels.of(examples, per_step=self.per_step, channels_last=self.channels_last)
        if self.class_names and labels.values.shape[-1] == 1:
            values = labels.indices(self.class_names)
        else:
            self.check_label_size(labels.values.shape[-1], examples.path)
            if self.classifies:
                labels.check_one_class_each()
            values = labels.numbers()
            values = values if self.channels_last else np.moveaxis(values, -1, 1)
        return DataSet(features, values, examples.features_mask, labels.mask)

    def check_label_size(self, size: int, path: str) -> None:
        """Refuse labels of `size` values each, unless there is an output for each."""
        if size != self._n_out:
            raise ShapeError(
                f"The model has {self._n_out} outputs, but each label in {path} has {size} values. "
                "Save an .npz with a value for each output."
            )

    def normalized(self, data: DataSet) -> DataSet:
        """Return `data` as the network sees it."""
        return data if self.net.normalizer is None else self.net.normalizer.transform(data)

    def outputs(self, data: DataSet, first: int = 0) -> Array:
        """Return probabilities, or quantities in the labels' units, on the last axis.

        `first` is the number of the first example, for messages.
        """
        inputs = DataSet(data.features, features_mask=data.features_mask)
        values: Array = self.net.output(self.normalized(inputs))
        if (bad := ~np.isfinite(values)).any():
            raise NumericalError(
                f"The model gives NaN or infinity for example {first + np.argwhere(bad)[0, 0]}, "
                "counting from 0. Look for extreme values in its features."
            )
        (values,) = reverted(self.net._architecture, self.net.normalizer, [values])
        values = values if self.channels_last else np.moveaxis(values, 1, -1)
        head = self.net._architecture.nodes[self.net.outputs[0]]
        return softmax(values) if gives_logits(head) else values

    def evaluate(self, parts: Iterable[DataSet]) -> Evaluation | RegressionEvaluation:
        """Compare the outputs with the labels, in the labels' own units."""
        names = [self.net.label_name] if self.net.label_name and self._n_out == 1 else None
        result = Evaluation(self.class_names) if self.classifies else RegressionEvaluation(names)
        done = 0
        for data in filter(len, parts):
            predictions, labels = np.moveaxis(self.outputs(data, done), -1, 1), data.labels
            if self.channels_last and labels.ndim == 3:
                labels = np.moveaxis(labels, -1, 1)
            result.add(labels, predictions, mask=data.labels_mask)
            done += len(data)
        if not done:
            raise DataError("The data has no examples to evaluate on. Check its rows.")
        return result

    def shaped(self, given: Array, path: str) -> Array:
        """Return features from the file `path` in the shape that the normalizer takes."""
        features, source = given, self.source
        if isinstance(source, nn.VectorInput) and isinstance(self.net.preprocessing, ImageLoader):
            features = features.reshape(len(features), -1)
        axis = -1 if self.channels_last else 1
        if isinstance(source, nn.ImageInput):
            if features.shape[1:] == (flat_size(source),):  # As in MNIST's CSV.
                features = features.reshape(len(features), *(size or 0 for size in source.shape))
            elif features.ndim == 3:
                features = np.expand_dims(features, axis)
        if features.ndim != 1 + len(source.shape) or channels(source) not in (
            None,
            features.shape[axis],
        ):
            raise ShapeError(
                f"The model takes features of shape {shape_text(source)}, but {path} has "
                f"{given.shape}. Save them in that shape, in an .npz."
            )
        # A network takes images as rows too, and its normalizer may have been fitted on those.
        if takes_rows(self.net.normalizer, source):
            return features.reshape(len(features), -1)
        return features
