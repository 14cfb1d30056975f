"""Serving a network: from raw values, through its normalizer, to its labels' own units."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from samediff.arrays import Array
from samediff.data import DataSet, ImageLoader
from samediff.data.encoding.encoder import TableEncoder
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import DataError, NumericalError, ShapeError
from samediff.nn import padding, prediction, raw_data
from samediff.nn.architecture import Node
from samediff.nn.inputs import (
    ImageInput,
    InputType,
    SequenceInput,
    VectorInput,
    fits,
    is_channels_last,
)
from samediff.nn.labels import labels_type
from samediff.nn.losses import MixtureDensityLoss
from samediff.nn.network import ComputationGraph
from samediff.nn.order import ancestors
from samediff.nn.pieces import steps_of
from samediff.serve._limits import check_count
from samediff.serve._model import TEXTS, Feeds, Job, Model, Output, padded
from samediff.serve._records import Records
from samediff.serve._tensors import Tensor, converted, shape_text

_STEPS_COMPILED = (16, 32, 64, 128)


class Network(Model):
    def __init__(self, net: ComputationGraph, *, is_dl4j: bool = False) -> None:
        self._net, self._architecture = net, net._architecture
        self._dtype = np.dtype(self._architecture.arithmetic)
        self._nodes = [self._architecture.nodes[name] for name in net.outputs]
        self._lengthen = padding.Lengthener(self._architecture)
        self._ids = ancestors(
            self._architecture.sources, [x.name for x, _ in net._checker._lookups]
        )
        self._is_rowwise = padding.keeps_examples_apart(self._architecture.nodes)
        self.batches = self._is_rowwise
        self.inputs = [Tensor(k, self._dtype, (None, *x.shape)) for k, x in net.inputs.items()]
        self.outputs = [*map(self._output, self._nodes)]
        first, *others = net.inputs.values()
        if isinstance(net.preprocessing, ImageLoader):
            self.loader = net.preprocessing
        elif isinstance(net.preprocessing, Tokenizer):
            self.tokenizer = net.preprocessing
        elif isinstance(net.preprocessing, TableEncoder):
            self.records = Records(net.preprocessing)
        elif net.feature_names and isinstance(first, VectorInput):
            self.records = Records(TableEncoder._plain(net.feature_names))
        elif isinstance(first, ImageInput) and not others:
            self.loader = _usual_loader(first, is_dl4j)

    def _output(self, node: Node) -> Output:
        kind, normalizer = node.output_type, self._net.normalizer
        if (count := prediction.classes(node)) is not None:
            return Output(
                node.name,
                self._dtype,
                (None, *kind.shape),
                self._net.class_names or range(count),
                -1 if is_channels_last(kind) else 1,
                prediction.is_multi_label(node),
                prediction.gives_logits(node),
            )
        if isinstance(getattr(node.layer, "loss", None), MixtureDensityLoss):
            kind = labels_type(node)
        dtype = np.dtype("float64") if normalizer and normalizer._scales_labels else self._dtype
        return Output(node.name, dtype, (None, *kind.shape))

    def prepare(self, feeds: Feeds) -> Job:
        net, data = self._net, self._dataset(feeds)
        with np.errstate(over="ignore"):  # `_finish` names the example.
            checked = net._normalized(net._checker.features(data))
            batch = checked.take(slice(None))
        if self._lengthen.applies:  # Sequences of different lengths can then share a batch.
            steps = max(steps_of(self._architecture, batch).values())
            batch = self._lengthen(batch, padding.bucket(steps))
        masks = [mask for mask in batch.features_masks if mask is not None]
        kinds = [checked.nodes[node.name].output_type for node in self._nodes]
        finish = partial(self._finish, kinds if masks else None)
        examples = len(data) if self.batches else None
        return Job(self, [*batch.features, *masks], examples, finish)

    def _dataset(self, feeds: Feeds) -> DataSet:
        if self.tokenizer is not None:
            check_count(len(feeds[TEXTS]), [self.tokenizer.max_length])
            return self.tokenizer.transform(feeds[TEXTS])
        features = [self._checked(x, feeds[x.name]) for x in self.inputs]
        if len({*map(len, features)}) > 1:
            counts = ", ".join(f"{name!r} has {len(x)}" for name, x in feeds.items())
            raise ShapeError(f"The inputs must have one number of examples, but {counts}.")
        return DataSet(features)

    def _checked(self, spec: Tensor, x: Array) -> Array:
        """Values keep their precision until they are normalized."""
        field, kind = f"The input {spec.name!r}", self._net.inputs[spec.name]
        is_other_form = (x.ndim == 2 and isinstance(kind, ImageInput)) or (
            spec.name in self._ids and x.ndim == len(kind.shape)
        )
        if self.loader and isinstance(kind, VectorInput) and x.shape[1:] == self.loader.shape:
            x = x.reshape(len(x), kind.size or -1)
        if not (fits(x.shape[1:], kind) or is_other_form):
            raise ShapeError(
                f"{field} must have the shape {shape_text(spec.shape or ())}, where -1 is any "
                f"size, but has {shape_text(x.shape)}."
            )
        check_count(len(x))
        converted(x, self._dtype, spec.name, finite=True)
        return x

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        # A network fills a batch up by itself, if its layers say that this is safe.
        needs_filling = self.batches and not self._is_rowwise
        return padded(self._run, arrays) if needs_filling else self._run(arrays)

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        count, masks = len(self.inputs), None
        if given := [*arrays[count:]]:
            kinds = self._net.inputs.values()
            masks = [given.pop(0) if isinstance(kind, SequenceInput) else None for kind in kinds]
        results = self._net.output(*arrays[:count], masks=masks)
        return results if isinstance(results, list) else [results]

    def _finish(self, kinds: list[InputType] | None, results: list[Array]) -> list[Array]:
        values = []
        for node, y in zip(
            self._nodes, padding.shortened(results, kinds) if kinds else results, strict=True
        ):
            if not (finite := np.isfinite(y)).all():
                raise DataError(
                    f"The model gives NaN or infinity for example {np.argwhere(~finite)[0, 0]}, "
                    "counting from 0. Look for extreme values in it."
                )
            y = y.astype(self._dtype, copy=False)
            values.append(y if prediction.classes(node) else prediction.decide(node, y, None))
        values = raw_data.reverted(self._architecture, self._net.normalizer, values)
        return [y.astype(x.dtype, copy=False) for x, y in zip(self.outputs, values, strict=True)]

    def warm_up(self, max_batch: int) -> Iterator[None]:
        for name, values in self._net.param_table.items():
            if not np.isfinite(values).all():
                raise NumericalError(f"The parameter {name!r} holds NaN or infinity.")
        if self._is_rowwise:
            self.has_run = True
        elif (feeds := self._try_out()) is not None:
            self.batches = self._keeps_examples_apart(feeds)
        yield
        if self.tokenizer is not None:
            yield from self._compile(max_batch, 1)
        elif self._lengthen.applies:
            for steps in _STEPS_COMPILED:
                yield from self._compile(max_batch, steps)
        elif self.batches and not self._has_free_sizes():
            yield from self._compile(max_batch, 1)

    def _made_up(self, examples: int, size: int) -> Feeds:
        if self.tokenizer is None:
            return super()._made_up(examples, size)
        words = self.tokenizer.vocabulary
        return {TEXTS: np.array([" ".join(words[-1 - n :]) for n in range(examples)], object)}

    def _usual_inputs(self) -> list[Tensor]:
        if (preprocessing := self._net.preprocessing) is None or isinstance(
            preprocessing, Tokenizer
        ):
            return self.inputs
        return [Tensor(self.inputs[0].name, self._dtype, (None, *preprocessing.shape))]

    def _takes_ids(self, x: Tensor) -> bool:
        return x.name in self._ids


def _usual_loader(kind: ImageInput, is_dl4j: bool) -> ImageLoader | None:
    """The loader that `samediff predict` takes for a network that has none."""
    if not (kind.height and kind.width and kind.channels in (1, 3, 4)):
        return None
    make = ImageLoader.like_dl4j if is_dl4j else ImageLoader
    return make(kind.height, kind.width, kind.channels, channels_last=kind.channels_last)
