"""One face for all that can run a model, so that a conversion can compare any two of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from samediff import ComputationGraph, MultiLayerNetwork, SameDiff
from samediff.arrays import Array
from samediff.cli._jvm import Jvm
from samediff.cli._samples import Feeds, placeholders
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.java_lines import inputs_of_ids

Results = dict[str, Array]


class Runner(ABC):
    """Runs one model on inputs by name."""

    @abstractmethod
    def outputs(self, feeds: Feeds, names: Sequence[str]) -> Results:
        """The results with these names."""

    def layers(self, feeds: Feeds) -> Results:
        """The results on the way, in order, as far as they can be had."""
        return {}


class Ours(Runner):
    def __init__(self, model: ComputationGraph | SameDiff) -> None:
        self.model = model

    def taken(self, feeds: Feeds) -> Feeds:
        """The inputs that the model has, in its order. A chain has a name of its own for one."""
        if isinstance(self.model, SameDiff):
            return {x.name: feeds[x.name] for x in placeholders(self.model) if x.name in feeds}
        if len(feeds) == 1:
            return dict(zip(self.model.inputs, feeds.values(), strict=True))
        return {name: feeds[name] for name in self.model.inputs}

    def outputs(self, feeds: Feeds, names: Sequence[str]) -> Results:
        if isinstance(self.model, SameDiff):
            return self.model.output(self.taken(feeds), *names)
        found = self.model.output(*self.taken(feeds).values())
        return dict(zip(names, found if isinstance(found, list) else [found], strict=True))

    def layers(self, feeds: Feeds) -> Results:
        if isinstance(self.model, ComputationGraph):
            return self.model.feed_forward(*self.taken(feeds).values())
        known, names = {*feeds}, []
        for x in self.model.variables():
            if x.kind != "placeholder" and all(source.name in known for source in x.inputs):
                known.add(x.name)
                names += [x.name] if x.inputs else []
        return self.outputs(feeds, names)


class OnnxRuntime(Runner):
    def __init__(self, path: Path) -> None:
        self._path = path

    @staticmethod
    def is_installed() -> bool:
        return find_spec("onnxruntime") is not None

    def outputs(self, feeds: Feeds, names: Sequence[str]) -> Results:
        import onnxruntime  # type: ignore[import-untyped, import-not-found, unused-ignore]

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # What matters is in the exception.
        try:
            session = onnxruntime.InferenceSession(self._path, options, ["CPUExecutionProvider"])
            arrays = session.run([*names], {x.name: feeds[x.name] for x in session.get_inputs()})
        except Exception as error:  # Its exceptions share no other base.
            raise UnsupportedError(f"ONNX Runtime could not run it: {error}") from error
        return dict(zip(names, map(np.asarray, arrays), strict=True))


class Dl4j(Runner):
    """The file at `path`, which opens here as `ours`."""

    def __init__(self, jvm: Jvm, path: Path, ours: Ours) -> None:
        self._jvm, self._path, self._ours = jvm, path, ours

    def outputs(self, feeds: Feeds, names: Sequence[str]) -> Results:
        return self._jvm.run(self._path, self._kind(), self._taken(feeds), names)

    def trained(self, feeds: Feeds, labels: list[Array], steps: int) -> Results:
        """A network's `scores` before and after some steps, and then its `params`."""
        return self._jvm.train(self._path, self._kind(), self._taken(feeds), labels, steps)

    def layers(self, feeds: Feeds) -> Results:
        is_graph = isinstance(self._ours.model, SameDiff)
        return self.outputs(feeds, [*self._ours.layers(feeds)] if is_graph else [])

    def _kind(self) -> str:
        classes = (MultiLayerNetwork, ComputationGraph, SameDiff)
        return next(cls for cls in classes if isinstance(self._ours.model, cls)).__name__

    def _taken(self, feeds: Feeds) -> Feeds:
        model, feeds = self._ours.model, self._ours.taken(feeds)
        ids = () if isinstance(model, SameDiff) else inputs_of_ids(model._architecture)
        return {name: x.reshape(len(x), -1) if name in ids else x for name, x in feeds.items()}
