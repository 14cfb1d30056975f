"""A network as a user of DL4J would put it together, with or without `setInputType`."""

from dataclasses import replace

from samediff import nn
from samediff.nn.inputs import channels, extents, is_channels_last
from samediff.nn.layers.dropout import Noise
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.output import Head
from samediff.nn.layers.recurrent import Recurrent
from samediff.nn.layers.reshaping import Reshaping
from samediff.nn.layers.spatial import Spatial
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.order import ancestors
from samediff.nn.settings import with_own
from tests.parity import java
from tests.parity.builders import axis_of, built_layer, format_of
from tests.parity.java import Java, builder, new

_OWN, _ROWS, _FLIPPED = "as here", "with a row for each step", "with the channels at the other end"
_ONLY_CHANNELS_FIRST = (
    *(Spatial, nn.GlobalPool, nn.Capsule, nn.CapsuleStrength, nn.LastStep, nn.ReverseTimeSeries),
    *(nn.SelfAttention, nn.RecurrentAttention, nn.Attention, nn.SpatialDropout),
)
_MERGED = ("l1", "l2", "weight_decay", "bias_l1", "bias_l2", "bias_weight_decay", "constraints")
"""DL4J joins a network's and a layer's in its own way. Stated by layer, they mean what ours do."""


def configuration(architecture, seed, infers):
    """The calls that end in a `MultiLayerConfiguration` or a `ComputationGraphConfiguration`."""
    defaults, wiring = architecture.defaults, _Wiring(architecture, infers, seed % 4 == 1)
    start = builder("NeuralNetConfiguration").seed(seed).miniBatch(defaults.reduction == "mean")
    start = start.dataType({"float32": "FLOAT", "float64": "DOUBLE"}[architecture.dtype])
    by_layer = () if wiring.inherits else _MERGED
    start = java.trained(start, {k: x for k, x in vars(defaults).items() if k not in by_layer})
    start = wiring.chain(start.list()) if architecture.chain else wiring.graph(start.graphBuilder())
    if infers:
        types = [_input_type(architecture, name) for name in architecture.inputs]
        start = start.setInputType(*types) if architecture.chain else start.setInputTypes(types)
    return start.validateOutputLayerConfig(False).build()


class _Wiring:
    def __init__(self, architecture, infers, inherits):
        self.architecture, self.infers, self.inherits = architecture, infers, inherits
        self.forms = dict.fromkeys(architecture.inputs, _OWN)

    def chain(self, chain):
        waiting = []
        for node in self.architecture.nodes.values():
            x, (before, *_) = self._approach(node, after_stated=bool(waiting))
            waiting += before
            if isinstance(node.layer, Reshaping):
                waiting.append(_preprocessor(node))
                continue
            chain = chain.layer(self._layer(node, x))
            # Without a first preprocessor, DL4J would infer types from the first layer's `nIn`.
            guesses = node.name == "0" and isinstance(node.layer, Recurrent | nn.Dense | Lookup)
            if waiting or (guesses and not self.infers):
                chain, waiting = chain.inputPreProcessor(int(node.name), _composed(waiting)), []
        return chain

    def graph(self, graph):
        graph = graph.addInputs([*self.architecture.inputs]).allowDisconnected(True)
        for node in self.architecture.nodes.values():
            x, before = self._approach(node, after_stated=False)
            if not (found := _vertex(node, x)):
                stated = [_composed(before[0])] if before[0] else []
                graph = graph.addLayer(node.name, self._layer(node, x), *stated, node.sources)
                continue
            vertex, sources = found[0], [*found[1]]
            for place, (source, parts) in enumerate(zip(found[1], before, strict=False)):
                if parts:
                    sources[place] = f"{node.name}-from{place}"
                    between = new("PreprocessorVertex", _composed(parts))
                    graph = graph.addVertex(sources[place], between, [source])
            graph = graph.addVertex(node.name, vertex, sources)
        return graph.setOutputs(self.architecture.outputs)

    def _approach(self, node, after_stated):
        """The type that DL4J's layer gets, and the preprocessors from each source to it."""
        form, x = self._form(node), node.taken[0]
        given = [self.forms[source] for source in node.sources]
        before = [_converters(a, form, kind) for a, kind in zip(given, node.given, strict=True)]
        if node.given != node.taken:
            before[0].append(_preprocessor(replace(node, layer=None, output_type=x)))
        by_dl4j = nn.Dense | nn.Output | nn.RnnOutput | Recurrent
        plain = len(before[0]) == 1 and _FLIPPED not in (form, given[0])
        if self.infers and plain and not after_stated and isinstance(node.layer, by_dl4j):
            before[0] = []
        self.forms[node.name] = form if len(node.output_type.shape) > 1 else _OWN
        if isinstance(node.layer, nn.DuplicateToTimeSeries):
            self.forms[node.name] = _FLIPPED if is_channels_last(node.output_type) else _OWN
        return _flipped(x) if form == _FLIPPED else x, before

    def _form(self, node):
        layer, x = unwrapped(node.layer), node.taken[0]
        if isinstance(layer, nn.Subset | nn.L2Normalize) and layer.axis:
            return _OWN if axis_of(layer.axis, x) == 1 else _FLIPPED
        if len(x.shape) != 2 or isinstance(node.layer, Head | Lookup | nn.TimeDistributed):
            return _OWN
        by_row = nn.Dense | nn.ElementWiseMultiplication | nn.BatchNorm | nn.MaskLayer
        by_row |= nn.AutoEncoder | nn.VariationalAutoencoder
        softmax = isinstance(layer, nn.Activation) and layer.activation == "softmax"
        others = map(unwrapped, self.architecture.layers.values())
        among_windows = isinstance(layer, Recurrent) and any(isinstance(y, Spatial) for y in others)
        if isinstance(layer, _ONLY_CHANNELS_FIRST) or among_windows:
            return _FLIPPED if is_channels_last(x) else _OWN
        return _ROWS if softmax or isinstance(layer, by_row | Noise) else _OWN

    def _layer(self, node, x):
        architecture = self.architecture
        layer = replace(node.layer, frozen=False)
        if not self.inherits and not isinstance(layer, nn.OCNNOutput):
            own = architecture.defaults.for_layer(layer)
            merged = {name: getattr(own, name) for name in _MERGED}
            layer = with_own(layer, **merged | ({} if node.params else {"constraints": None}))
        layer = built_layer(layer, x, architecture.dtype, self.infers)
        if not node.frozen:
            return layer
        before = [architecture.nodes.get(y) for y in ancestors(architecture.sources, [node.name])]
        ends = all(y is None or y.frozen for y in before) and node.name not in architecture.outputs
        return new("misc.FrozenLayer" if ends else "misc.FrozenLayerWithBackprop", layer)


def _flipped(kind):
    return replace(kind, channels_last=not kind.channels_last)


def _converters(given, needed, kind):
    if given == needed:
        return []
    if _ROWS in (given, needed):
        name = "RnnToFeedForward" if needed == _ROWS else "FeedForwardToRnn"
        steps = _flipped(kind) if _FLIPPED in (given, needed) else kind
        return [new(f"{name}PreProcessor", format_of(steps))]
    rank, last = len(kind.shape), is_channels_last(kind) != (given == _FLIPPED)
    # Swaps of neighbours, since DL4J's backward pass undoes a permutation by repeating it.
    swaps = [(*range(1, n), n + 1, n, *range(n + 2, rank + 1)) for n in range(1, rank)]
    return [new("PermutePreprocessor", swap) for swap in (swaps[::-1] if last else swaps)]


def _composed(parts):
    return parts[0] if len(parts) == 1 else new("ComposableInputPreProcessor", parts)


def _input_type(architecture, name):
    kind, start = architecture.inputs[name], Java("inputs.InputType")
    count = channels(kind)
    for node in architecture.nodes.values():
        if isinstance(node.layer, Lookup) and node.sources == (name,):
            count = node.layer.n_in
    match len(kind.shape):
        case 1:
            return start.feedForward(count)
        case 2:
            return start.recurrent(count, kind.steps, format_of(kind))
        case 3:
            return start.convolutional(*extents(kind), count, format_of(kind))
    return start.convolutional3D(format_of(kind), *extents(kind), count)


def _preprocessor(node):
    layer, x, y = node.layer, node.given[0], node.output_type
    sizes = (*extents(x), channels(x))
    match layer, len(x.shape), len(y.shape):
        case nn.Permute(), _, _:
            return new("PermutePreprocessor", layer.axes)
        case nn.SplitFrames(), _, _:
            return new("RnnToCnnPreProcessor", *extents(y), channels(y), format_of(x))
        case nn.JoinFrames(), _, _:
            return new("CnnToRnnPreProcessor", *sizes, format_of(y))
        case _, 2, 1:
            return new("KerasFlattenRnnPreprocessor", *x.shape)
        case _, 3, 1:
            return new("CnnToFeedForwardPreProcessor", *sizes, format_of(x))
        case _, 4, 1:
            return new("Cnn3DToFeedForwardPreProcessor", *sizes, not is_channels_last(x))
        case _, 1, 3:
            return new("FeedForwardToCnnPreProcessor", *extents(y), channels(y))
        case _, 1, 4:
            return new("FeedForwardToCnn3DPreProcessor", *extents(y), channels(y), True)
    return new("ReshapePreprocessor", x.shape, y.shape, False)


def _vertex(node, x):
    """The vertex and its sources, or None for a layer."""
    layer, sources = node.layer, node.sources
    match layer:
        case nn.Merge():
            return new("MergeVertex").setMergeAxis(axis_of(layer.axis, x)), sources
        case nn.ElementWise():
            return new("ElementWiseVertex", layer.mode.title()), sources
        case nn.Shift():
            return new("ShiftVertex", layer.amount), sources
        case nn.Scale():
            return new("ScaleVertex", layer.factor), sources
        case nn.Subset():
            return new("SubsetVertex", layer.start, layer.stop - 1), sources
        case nn.Stack():
            return new("StackVertex"), sources
        case nn.Unstack():
            return new("UnstackVertex", layer.index, layer.parts), sources
        case nn.L2Distance():
            return new("L2Vertex"), sources
        case nn.L2Normalize():
            arguments = ([axis_of(layer.axis, x)], layer.eps) if layer.axis else ()
            return new("L2NormalizeVertex", *arguments), sources
        case nn.LastStep():
            return new("rnn.LastTimeStepVertex", sources[-1]), sources[:1]
        case nn.ReverseTimeSeries():
            return new("rnn.ReverseTimeSeriesVertex", *sources[-1:] * layer.masked), sources[:1]
        case nn.DuplicateToTimeSeries():
            return new("rnn.DuplicateToTimeSeriesVertex", sources[1]), sources[:1]
        case nn.Attention():
            size = channels(x)
            start = builder("AttentionVertex").nInQueries(size).nInKeys(size).nInValues(size)
            start = start.projectInput(bool(layer.n_out)).nHeads(layer.heads)
            start = start.nOut(layer.n_out or size).headSize(layer.head_size or 0)
            return start.build(), sources
        case nn.Reshape() if len(x.shape) > 1 and not is_channels_last(x):
            return new("ReshapeVertex", [-1, *node.output_type.shape]), sources
        case Reshaping():
            return new("PreprocessorVertex", _preprocessor(node)), sources[:1]
    return None
