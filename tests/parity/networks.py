"""Drawing a small network that a zip can hold, around one layer or vertex."""

import warnings
from dataclasses import fields, replace

from numpy.random import default_rng

from samediff import ComputationGraph, MultiLayerNetwork, nn
from samediff.errors import ArgumentError, ConfigError, ShapeError, UnsupportedError
from samediff.formats.dl4j.write_config import write_config
from samediff.nn.inputs import channels, flat_size
from samediff.nn.layers.reshaping import Reshaping
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.network import restore
from samediff.nn.settings import with_own
from tests.parity import layers
from tests.parity.layers import IDS, IMAGES, LAYERS, RANKS, SEQUENCES, VECTORS
from tests.parity.settings import Draw

_MOST_VALUES = 300
_MIXED = 400
"""Of each 1,000 networks, these combine layers freely. The others keep to one, so that the faults
of a second cannot hide its own."""


class Sketch:
    """A network under way. Its parts take the name of a source, and return that of their result."""

    def __init__(self, d, chain, mixed):
        self.d, self.chain, self.mixed, self.last = d, chain, mixed, d.chance(0.3)
        self.inputs, self.layers, self.kinds = {}, {}, {}

    def input(self, kind):
        name = f"in{len(self.inputs)}"
        self.inputs[name] = self.kinds[name] = kind
        return name

    def any_input(self, rank):
        d, layout = self.d, {"channels_last": self.last}
        if rank == VECTORS:
            return self.input(nn.VectorInput(d.pick(3, 4, 6)))
        if rank == SEQUENCES:
            return self.input(nn.SequenceInput(d.pick(2, 3), d.pick(4, 5), **layout))
        if rank == IMAGES:
            return self.input(nn.ImageInput(d.pick(4, 5), d.pick(4, 6), d.pick(2, 3), **layout))
        return self.input(nn.VolumeInput(3, 4, d.pick(3, 5), 2, **layout))

    def add(self, layer, *sources):
        d, given = self.d, [self.kinds[source] for source in sources]
        own = {field.name for field in fields(unwrapped(layer))}
        if "updater" in own:
            layer = with_own(layer, **d.training(often=0.35))
            layer = replace(layer, frozen=True) if d.chance(0.04) else layer
        if "dropout" in own and d.chance(0.02):
            layer = with_own(layer, dropout=d.noise())
        placed = layer._placed(given[0]) if isinstance(layer, Reshaping) else layer
        name = f"v{len(self.layers)}"
        self.layers[name] = (layer, *sources)
        self.kinds[name] = placed.output_type(*map(placed._accept, given))
        if flat_size(self.kinds[name]) > _MOST_VALUES:
            raise ShapeError("too large")
        return name

    def rank(self, x):
        return len(self.kinds[x].shape)

    def plain(self, x, n_out=None):
        return self.add(layers.keeping_rank(self.d, self.kinds[x], n_out, self.mixed), x)

    def like(self, x):
        """A second array of the type of `x`, from it or from another input."""
        kind = self.kinds[x]
        return self.plain(x, channels(kind)) if self.d.chance(0.5) else self.input(kind)

    def axis(self, x):
        others = ((), ("steps",), ("height", "width"), ("depth", "width"))[self.rank(x) - 1]
        return self.d.choice(others) if others and self.d.chance(0.3) else "features"

    def first_sequence(self):
        found = [k for k, kind in self.inputs.items() if isinstance(kind, nn.SequenceInput)]
        return found[0] if found else self.any_input(SEQUENCES)

    def any_part(self, x):
        names = [name for name, (ranks, _) in PARTS.items() if self.rank(x) in ranks]
        return PARTS[self.d.named([n for n in names if n in LAYERS or not self.chain])][1](self, x)


def _stacked(s, x):
    both = s.add(nn.Stack(), x, s.like(x))
    both = s.plain(both) if s.d.chance(0.7) else both
    halves = [s.add(nn.Unstack(index, 2), both) for index in (0, 1)]
    return s.add(nn.ElementWise("subtract"), *halves)


def _element_wise(s, x):
    mode = s.d.pick("add", "subtract", "product", "average", "max")
    others = [s.like(x) for _ in range(1 + (mode != "subtract" and s.d.chance(0.25)))]
    return s.add(nn.ElementWise(mode), x, *others)


def _subset(s, x):
    start = s.d.pick(0, 1)
    return s.add(nn.Subset(start, 2 if start else s.d.pick(1, 2), axis=s.axis(x)), x)


def _by_mask(cls):
    return lambda s, x: (
        s.add(cls(), x, s.first_sequence()) if x not in s.inputs else s.add(cls(), x)
    )


def _reverse(s, x):
    if s.d.chance(0.3):
        return s.add(nn.ReverseTimeSeries(masked=False), x)
    return _by_mask(nn.ReverseTimeSeries)(s, x)


def _attention(s, x):
    keys = s.like(x)
    return s.add(layers.attention(s.d), x, keys, s.d.pick(x, keys))


def _l2_normalize(s, x):
    return s.add(nn.L2Normalize(axis="features" if s.d.chance(0.3) else None), x)


def _drawn(make):
    return lambda s, x: s.add(make(s.d, s.kinds[x]), x)


PARTS = {name: (ranks, _drawn(make)) for name, (ranks, make) in LAYERS.items()} | {
    "Merge": (RANKS, lambda s, x: s.add(nn.Merge(axis=s.axis(x)), x, s.like(x))),
    "ElementWise": (RANKS, _element_wise),
    "Shift": (RANKS, lambda s, x: s.add(nn.Shift(s.d.number(-1, 1)), x)),
    "Scale": (RANKS, lambda s, x: s.add(nn.Scale(s.d.number(-2, 2)), x)),
    "Subset": (RANKS[:3], _subset),
    "Stack": (RANKS[:3], _stacked),
    "L2Distance": (RANKS, lambda s, x: s.add(nn.L2Distance(), x, s.like(x))),
    "L2Normalize": (RANKS, _l2_normalize),
    "LastStep": ([SEQUENCES], _by_mask(nn.LastStep)),
    "ReverseTimeSeries": ([SEQUENCES], _reverse),
    "DuplicateToTimeSeries": (
        [VECTORS],
        lambda s, x: s.add(nn.DuplicateToTimeSeries(), x, s.first_sequence()),
    ),
    "Attention": ([SEQUENCES], _attention),
}


def _video(s):
    frame = nn.ImageInput(3, 2, 2)
    x = s.input(nn.SequenceInput(flat_size(frame), 4, channels_last=s.last))
    frames = s.add(nn.Conv2D(2, 2, activation=s.d.activation()), s.add(nn.SplitFrames(frame), x))
    return s.add(nn.JoinFrames(), frames, x)


def _lookup(s, cls, kind):
    d = s.d
    return s.add(cls(IDS, 3, activation=d.activation(), bias=d.chance(0.5)), s.input(kind))


_STARTS = {
    "SplitFrames": _video,
    "Embedding": lambda s: _lookup(s, nn.Embedding, nn.VectorInput(1)),
    "EmbeddingSequence": lambda s: _lookup(
        s, nn.EmbeddingSequence, nn.SequenceInput(1, 4, channels_last=s.last)
    ),
}
_BARE_HEADS = (nn.LossLayer, nn.RnnLossLayer, nn.CnnLossLayer, nn.Cnn3DLossLayer)
_HEADS = {"CenterLossOutput": VECTORS, "OCNNOutput": VECTORS, "Yolo2Output": IMAGES}
_HEADS |= {cls.__name__: rank for cls, rank in zip(_BARE_HEADS, RANKS, strict=True)}
_COMMON = ("Dense", "BatchNorm", "GlobalPool", "Conv2D", "LSTM", "Merge", "ElementWise", "Reshape")
FOCI = (*PARTS, *_STARTS, *_HEADS, *(f"{name} again" for name in _COMMON))


def _head(s, x, wanted=None):
    d, rank = s.d, s.rank(x)
    if wanted == "OCNNOutput":
        fields = {"nu": 0.3, "initial_r": 0.4, "window_size": 50}
        return s.add(nn.OCNNOutput(3, activation=d.pick("sigmoid", "tanh"), **fields), x)
    if wanted == "Yolo2Output":
        losses = {"position_loss": d.pick("l2", "l1"), "class_loss": d.pick("l2", "mcxent")}
        yolo = nn.Yolo2Output([(1.0, 1.5), (2.0, 0.75)], lambda_coord=3.0, **losses)
        return s.add(yolo, s.add(nn.Conv2D(2 * (5 + 2), 2, stride=2), x))
    if wanted != "CenterLossOutput" and (wanted or d.chance(0.15 if rank < IMAGES else 0.3)):
        width, scored = layers.scoring(d, max(channels(s.kinds[x]), 2))
        x = x if width == channels(s.kinds[x]) else s.plain(x, width)
        return s.add(_BARE_HEADS[rank - 1](**scored), x)
    if rank > VECTORS and d.chance(0.2):
        x = s.add(nn.GlobalPool(d.pick("avg", "max", "sum")), x)
    width, scored = layers.scoring(d)
    if wanted:
        return s.add(nn.CenterLossOutput(width, alpha=0.6, lambda_=0.3, **scored), x)
    cls = nn.RnnOutput if s.rank(x) == SEQUENCES else nn.Output
    return s.add(cls(width, bias=d.chance(0.9), **scored), x)


def _sketch(d, focus, mixed):
    s = Sketch(d, chain=(focus not in PARTS or focus in LAYERS) and d.chance(0.6), mixed=mixed)
    if focus in _STARTS:
        x = _STARTS[focus](s)
    elif focus in _HEADS:
        x = s.plain(s.any_input(_HEADS[focus]))
        return s, [_head(s, x, focus)]
    else:
        ranks, part = PARTS[focus]
        x = s.any_input(d.choice(ranks))
        x = part(s, s.plain(x) if d.chance(0.6) else x)
    if not mixed:
        return s, [_head(s, x)]
    outputs = [_head(s, s.any_part(x) if d.chance(0.45) else x)]
    return s, [*outputs, _head(s, x)] if not s.chain and d.chance(0.12) else outputs


def _network(d, focus, seed):
    s, outputs = _sketch(d, focus, mixed=seed % 1000 < _MIXED)
    settings = d.training(often=1) | {"updater": d.updater(), "seed": seed}
    settings["dtype"] = "float32" if d.chance(0.2) else "float64"
    if d.chance(0.06):
        settings["reduction"] = "sum"
    if s.chain:
        chain = [layer for layer, *_ in s.layers.values()]
        return MultiLayerNetwork(*s.inputs.values(), chain, **settings)
    return ComputationGraph(s.inputs, s.layers, outputs, **settings)


def network(seed):
    """The network of a seed, with no parameter, state or counter where it could hide a fault."""
    focus = Draw(seed).named(FOCI).removesuffix(" again")
    for attempt in range(1000):
        try:
            with warnings.catch_warnings(action="ignore"):
                snapshot = _network(Draw(f"{seed}/{attempt}"), focus, seed).__getstate__()
                write_config(snapshot)
        except ArgumentError:  # A fault of this generator, and not a network that cannot be
            raise
        except (ConfigError, ShapeError, UnsupportedError):
            continue
        if snapshot.architecture.rules:
            break
    else:
        raise AssertionError(f"No network with {focus} goes into a zip.")
    # DL4J's one-class layer throws if it is loaded after its first epoch.
    epoch = 0 if focus == "OCNNOutput" else 1
    net, rng = restore(replace(snapshot, iteration=2, epoch=epoch)), default_rng(seed)
    net.set_params(net.params() + rng.uniform(-0.2, 0.2, net.num_params))
    net.set_updater_state(rng.uniform(0.05, 0.3, len(net.updater_state())))
    return net
