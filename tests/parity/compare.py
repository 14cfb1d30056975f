"""Taking the network of one seed through DL4J in both directions."""

import re
import warnings
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

import samediff
from samediff import DataSet
from samediff.errors import NumericalError, SameDiffError
from samediff.nn import flat
from samediff.nn.copies import rows_per_example
from samediff.nn.inputs import all_sizes
from samediff.nn.settings import OWN_SETTINGS, with_own
from tests.parity import batches, networks, wiring

TOLERANCE = {"float64": 1e-9, "float32": 1e-4}
STEPS = 3
_FAR = 1e-2
_DIVERGED = 1e19  # Its square overflows float32.
_UNSTATED = dict.fromkeys({*OWN_SETTINGS, "initial_r"} - {"frozen"})
_UNSTATED |= {"strict": False, "validate": False}
DIRECTIONS = WRITTEN, BUILT = ("written here", "built by DL4J")


@dataclass(frozen=True)
class Mismatch:
    direction: str
    stage: str
    """"build", "load", "outputs", "score", "gradient" or "training"."""
    kind: str
    """"differs", "DL4J threw", "DL4J overflowed" or "we raised"."""
    detail: str

    @property
    def errors(self):
        """By what differs, how far it does."""
        return {name: float(x) for name, x in re.findall(r"(\w[\w -]*) by ([^,]+)", self.detail)}


class Case:
    def __init__(self, seed):
        self.seed, self.net = seed, networks.network(seed)
        self.architecture = self.net._architecture
        self.data = batches.batch(self.net, seed)
        self.is_ordinary = seed % 40 == 0
        """The other cases take two short cuts, since compiling is most of their time."""
        self.inferred = self.reused = False
        self.counters = {"iteration": self.net.iteration, "epoch": self.net.epoch}

    def mismatches(self, dl4j, folder):
        with warnings.catch_warnings(action="ignore"):
            self.net.save(path := folder / "written.zip")
            theirs = self._ask(dl4j, path)
            found = [*_compare(WRITTEN, self._quick(self.net), self.data, theirs)]
            for self.inferred in (True, False):  # `setInputType` gets many sizes wrong.
                calls = wiring.configuration(self.architecture, self.seed, self.inferred)
                theirs = self._ask(dl4j, path := folder / "built.zip", configuration=calls)
                if not any(map(_threw, theirs.values())):
                    break
            return [*found, *self._built(path, theirs)]

    def digest(self):
        """It changes if the generator draws another case for this seed."""
        arrays = self.data.features, self.data.features_mask, self.data.labels_mask
        text = repr((self.architecture.layers, self.architecture.defaults, arrays))
        return sha256(text.encode()).hexdigest()[:12]

    def _quick(self, net):
        """A step compiles sooner by itself than in a loop of several."""
        if not self.is_ordinary:
            net._store.trainer._limits = None
        return net

    def _built(self, path, theirs):
        if _threw(theirs["build"]):
            return [Mismatch(BUILT, "build", "DL4J threw", theirs["build"]["threw"])]
        if runs := [x for x in _exceptions(BUILT, theirs) if x.stage in ("load", "outputs")]:
            return runs
        try:
            loaded = samediff.load(path)
        except SameDiffError as error:
            return [Mismatch(BUILT, "load", "we raised", str(error))]
        if [loaded.iteration, loaded.epoch] != [*self.counters.values()]:
            return [Mismatch(BUILT, "load", "differs", "the counters")]
        self.reused = not self.is_ordinary and _are_alike(self.architecture, loaded._architecture)
        if self.reused:  # Then what was compiled for ours is what would be compiled again.
            self.net.set_params(loaded.params())
            self.net.set_updater_state(loaded.updater_state())
            self.net._store.trainer.take_counts(loaded._store.trainer)
        data = _as_taken_by(loaded, self.data)
        return _compare(BUILT, self.net if self.reused else self._quick(loaded), data, theirs)

    def _ask(self, dl4j, path, **more):
        data, nodes = self.data, self.architecture.nodes
        rows = [rows_per_example(self.architecture, nodes[name]) for name in self.net.outputs]

        def repeated(arrays):  # After `SpaceToBatch`, DL4J wants labels for each new image.
            pairs = zip(arrays or (), rows, strict=False)
            return [x if x is None else np.concatenate([x] * n) for x, n in pairs] or None

        return dl4j.ask(
            "Parity",
            model=str(path),
            graph=not self.architecture.chain,
            seed=self.seed,
            **self.counters,
            steps=STEPS,
            doubles=self.net.dtype == "float64",
            features=data.features,
            features_masks=data.features_mask,
            labels=repeated(data.labels),
            labels_masks=repeated(data.labels_mask),
            **more,
        )


def _as_taken_by(net, data):
    """A zip has no input types, and one that only a reshape reads is taken for vectors."""
    pairs = zip(data.features, net.inputs.values(), strict=True)
    features = [x.reshape(len(x), -1) if len(kind.shape) == 1 else x for x, kind in pairs]
    return DataSet(features, data.labels, data.features_mask, data.labels_mask)


def _are_alike(ours, loaded):
    """Whether two networks differ only in where settings are stated, and in their first weights."""

    def essence(node):
        layer = with_own(node.layer, **_UNSTATED)
        shapes = {name: (x.shape, x.order) for name, x in node.params.items()}
        trained = node.params and (node.settings.gradient_normalization, node.settings.weight_noise)
        return node.name, layer, node.sources, shapes, trained

    def fits(kind, free):
        layouts = {(type(x), getattr(x, "channels_last", None)) for x in (kind, free)}
        sizes = zip(all_sizes(kind), all_sizes(free), strict=False)
        return len(layouts) == 1 and all(size in (None, own) for own, size in sizes)

    def whole(x):
        nodes = [*map(essence, x.nodes.values())]
        return nodes, x.rules, [*x.inputs], x.outputs, x.dtype, x.defaults.reduction

    inputs = map(fits, ours.inputs.values(), loaded.inputs.values())
    return whole(ours) == whole(loaded) and all(inputs)


def _threw(answer):
    return isinstance(answer, dict) and "threw" in answer


def _is_bounded(answer):
    if isinstance(answer, dict | list):
        return all(map(_is_bounded, answer.values() if isinstance(answer, dict) else answer))
    return (np.abs(np.asarray(answer, float)) < _DIVERGED).all()


def _exceptions(direction, theirs):
    for stage, answer in theirs.items():
        if _threw(answer):
            yield Mismatch(direction, stage, "DL4J threw", answer["threw"])


def _compare(direction, net, data, theirs):
    yield from _exceptions(direction, theirs)
    errors = {}
    for stage, compare in _STAGES.items():
        if stage not in theirs or _threw(theirs[stage]):
            continue
        if not _is_bounded(theirs[stage]):
            errors = {}
            if not _overflows(stage, net, data):
                yield Mismatch(direction, stage, "DL4J overflowed", "not finite")
            continue
        if stage == "training" and max(errors.values(), default=0) > _FAR:
            yield Mismatch(direction, stage, "differs", "left out, since the gradient is far off")
            continue
        try:
            errors = compare(net, data, theirs[stage])
        except SameDiffError as error:
            errors = {}
            yield Mismatch(direction, stage, "we raised", f"{type(error).__name__}: {error}")
            continue
        if wrong := {k: x for k, x in errors.items() if not x <= TOLERANCE[net.dtype]}:
            detail = ", ".join(f"{name} by {error:.1e}" for name, error in wrong.items())
            yield Mismatch(direction, stage, "differs", detail)


def _overflows(stage, net, data):
    """Whether our numbers leave the finite range too."""
    runs = {"outputs": net.output, "score": net.score, "gradient": net.gradient}
    runs["training"] = lambda data: net.fit(data, epochs=STEPS).scores
    try:
        return stage in runs and not _is_bounded(runs[stage](data))
    except NumericalError:
        return True


def _error(ours, theirs):
    """The largest difference, relative to DL4J's largest value if that is above 1."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    if ours.shape != theirs.shape:
        return np.inf
    return np.abs(ours - theirs).max(initial=0) / np.abs(theirs).max(initial=1)


def _outputs(net, data, theirs):
    ours = net.output(data)
    triples = zip(net.outputs, ours if isinstance(ours, list) else [ours], theirs, strict=True)
    # DL4J's one-class layer gives a vector for what is a column here.
    return {name: _error(y, x[:, None] if x.ndim == 1 else x) for name, y, x in triples}


def _gradient(net, data, theirs):
    architecture = net._architecture
    examples = batches.EXAMPLES if net.reduction == "mean" else 1
    expected = theirs["summed"].ravel() / examples + theirs["penalties"].ravel()
    expected = flat.split_params(architecture, expected)
    ours = flat.split_params(architecture, net.gradient(data, training=True))
    trained = (key for key, rule in architecture.rules.items() if not rule.idle)
    return {key: _error(ours[key], expected[key]) for key in trained}


def _training(net, data, theirs):
    return {
        "scores": _error(net.fit(data, epochs=STEPS).scores, theirs["scores"]),
        "parameters": _error(net.params(), theirs["parameters"].ravel()),
        "updater state": _error(net.updater_state(), theirs["updater state"].ravel()),
    }


_STAGES = {
    "load": lambda net, _, x: {"parameters": _error(net.params(), x["parameters"].ravel())},
    "outputs": _outputs,
    "score": lambda net, data, theirs: {"score": _error(net.score(data), theirs)},
    "gradient": _gradient,
    "training": _training,
}
