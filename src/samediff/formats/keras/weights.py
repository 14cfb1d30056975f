"""Giving each layer of the tree its weights, from either of Keras's two layouts of HDF5."""

import re
from collections import Counter

from samediff.arrays import Array
from samediff.errors import FormatError
from samediff.formats.keras import first_version
from samediff.formats.keras.description import CELLS, MODELS, Origin, Spec
from samediff.formats.keras.hdf5 import Group

_PARTS = ("cell", "query_dense", "key_dense", "value_dense", "output_dense")
"""The layers inside Keras's own that hold weights, in the order of `get_weights`."""
_MOST_DEPTH = 16


def attach(model: Spec, top: Group, origin: Origin) -> None:
    """Set the `weights` of all layers."""
    top = top.find("model_weights") or top
    if not top.texts("layer_names"):
        _attach_by_path(model, top, {})
        return
    _attach_by_name(model, top, origin)
    if origin.version < (2,):
        for leaf in model.leaves():
            leaf.weights = first_version.upgraded_weights(leaf.kind, leaf.config, leaf.weights)


def backend_of(top: Group) -> str:
    """The backend that wrote the weights. Keras 1 does not say, but TensorFlow's names show it."""
    weights = top.find("model_weights") or top
    if stated := top.text("backend") or weights.text("backend"):
        return stated
    names = [name for _, own in _named_groups(weights).values() for name in own]
    return "theano" if names and not any(name.endswith(":0") for name in names) else "tensorflow"


def _attach_by_path(spec: Spec, group: Group | None, seen: dict[str, list[Array]]) -> None:
    """Keras 3 names a layer's group by its class and a count, and stores a shared layer once."""
    if not spec.children:
        found = seen.get(spec.title, []) if group is None else _all_arrays(group, _MOST_DEPTH)
        spec.weights = seen[spec.title] = found
        return
    paths = ["layer"] if spec.kind == "TimeDistributed" else ["forward_layer", "backward_layer"]
    children = [child for child in spec.children if not child.is_operation]
    if spec.kind in (*MODELS, "Pipeline"):
        inside = ("layers", "_layer_checkpoint_dependencies")
        folder = next((name for name in inside if group and group.find(name)), "layers")
        counts: Counter[str] = Counter()
        paths = []
        for child in children:
            stem = _snake_case(child.entry["class_name"].rpartition(">")[2])
            paths.append(f"{folder}/{stem}_{counts[stem]}" if counts[stem] else f"{folder}/{stem}")
            counts[stem] += 1
    for child, path in zip(children, paths, strict=True):
        _attach_by_path(child, group and group.find(path), seen)


def _snake_case(name: str) -> str:
    word_starts = r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])"
    return re.sub(word_starts, "_", re.sub(r"\W", "", name)).lower()


def _all_arrays(group: Group, depth: int) -> list[Array]:
    def place(name: str) -> tuple[int, str]:
        known = name.lstrip("_")
        return _PARTS.index(known) if known in _PARTS else len(_PARTS), name

    if not depth:
        raise FormatError(f"the weights of a layer are nested more than {_MOST_DEPTH} deep")
    own = group.find("vars")
    arrays = [own.array(name) for name in sorted(own.names(), key=int)] if own else []
    for name in sorted({*group.names()} - {"vars"}, key=place):
        if inner := group.find(name):
            arrays += _all_arrays(inner, depth - 1)
    return arrays


def _named_groups(top: Group) -> dict[str, tuple[Group, list[str]]]:
    groups = {}
    for name in top.texts("layer_names"):
        if (group := top.find(name)) is None:
            raise FormatError(f"it lists the layer {name!r}, but lacks its weights")
        groups[name] = group, group.texts("weight_names")
    return groups


def _attach_by_name(model: Spec, top: Group, origin: Origin) -> None:
    """The older layout has a list of arrays for each layer of the outermost model."""
    groups = _named_groups(top)

    def owners(spec: Spec) -> list[Spec]:  # Keras 1 lists the layers inside a Sequential's.
        opens = spec is model or (origin.version < (2,) and spec.name not in groups)
        opens |= spec.kind == "Merge"
        return [x for child in spec.children for x in owners(child)] if opens else [spec]

    stored = [name for name, (_, names) in groups.items() if names]
    layers = [spec for spec in owners(model) if not spec.is_operation or spec.name in stored]
    if {*stored} <= {spec.name for spec in layers}:
        pairs = [(spec, spec.name) for spec in layers if spec.name in stored]
    else:  # The weights were saved from a twin of the model.
        layers = [x for x in layers if any(sum(_counts(y, [], origin)) for y in x.leaves())]
        if len(layers) != len(stored):
            raise FormatError(f"expected weights for {len(layers)} layers, but got {len(stored)}")
        pairs = list(zip(layers, stored, strict=True))
    for spec, name in pairs:
        group, names = groups[name]
        _share_out(spec, [group.array(path) for path in names], names, origin)


def _share_out(spec: Spec, arrays: list[Array], names: list[str], origin: Origin) -> None:
    """The list has all that is trained first, and then the rest."""
    if not spec.children:
        spec.weights = arrays
        return
    leaves = list(spec.leaves())
    counts = [_counts(leaf, names, origin) for leaf in leaves]
    if (total := sum(map(sum, counts))) != len(arrays):
        raise FormatError(f"expected {total} arrays for {spec.title}, but got {len(arrays)}")
    counts = [
        count if leaf.config.get("trainable", True) else (0, sum(count))
        for leaf, count in zip(leaves, counts, strict=True)
    ]
    rest = iter(arrays)
    for part in (0, 1):
        for leaf, count in zip(leaves, counts, strict=True):
            leaf.weights += [next(rest) for _ in range(count[part])]


def _counts(spec: Spec, names: list[str], origin: Origin) -> tuple[int, int]:
    """How many arrays of a layer can be trained, and how many cannot."""
    kind, config = spec.kind, spec.config
    bias = bool(config.get("use_bias", True))
    affine = bool(config.get("center", True)) + bool(config.get("scale", True))
    if origin.version < (2,) and first_version.has_separate_gates(kind, config):
        return 12 if kind == "LSTM" else 9, 0
    if kind in CELLS or re.fullmatch(r"SeparableConv\dD|ConvLSTM\dD", kind):
        return 2 + bias, 0
    if re.fullmatch(r"Dense|(Depthwise)?Conv\dD(Transpose)?|LocallyConnected\dD", kind):
        return 1 + bias, 0
    scaled = bool(config.get("use_scale"))
    known = {
        "Embedding": (1, 0),
        "PReLU": (1, 0),
        "EinsumDense": (1 + bool(config.get("bias_axes")), 0),
        "BatchNormalization": (affine, 2),
        "LayerNormalization": (1 if config.get("rms_scaling") else affine, 0),
        "GroupNormalization": (affine, 0),
        "RMSNormalization": (1, 0),
        "Normalization": (0, 3 if config.get("mean") is None else 0),
        "MultiHeadAttention": (4 + 4 * bias, 0),
        "GroupedQueryAttention": (4 + 4 * bias, 0),
        "Attention": (scaled + (config.get("score_mode") == "concat"), 0),
        "AdditiveAttention": (scaled, 0),
    }
    return known.get(kind) or (sum(spec.name in name.split("/")[:-1] for name in names), 0)
