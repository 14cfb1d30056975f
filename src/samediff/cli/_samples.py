"""The inputs on which a conversion is checked: drawn to suit the model, or from the user's file."""

import zipfile
import zlib
from collections.abc import Iterator

import numpy as np

from samediff import ComputationGraph, SameDiff, SDVariable
from samediff.arrays import Array
from samediff.cli._sizes import LIKELY_SIZES, example_shapes
from samediff.errors import DataError
from samediff.files import open_to_read
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.order import ancestors

Feeds = dict[str, Array]

_EXAMPLES = 8


def drawn(model: ComputationGraph | SameDiff) -> Iterator[Feeds]:
    """Seeded inputs, the likeliest first. A graph does not say which sizes and values suit it."""
    rng = np.random.default_rng(0)
    if isinstance(model, ComputationGraph):
        yield _for_network(model, rng)
        return
    inputs = placeholders(model)
    has_sizes = any(None in (x.shape or ())[1:] for x in inputs)
    has_ids = any(x.dtype.kind in "iu" for x in inputs)
    for examples in (_EXAMPLES, 1):
        for size in (*LIKELY_SIZES[:3], examples, 1) if has_sizes else (1,):
            for ids in (100, 2, 1) if has_ids else (1,):
                yield {x.name: _for_placeholder(x, examples, size, ids, rng) for x in inputs}


def placeholders(sd: SameDiff) -> list[SDVariable]:
    return [variable for variable in sd.variables() if variable.kind == "placeholder"]


def _for_network(net: ComputationGraph, rng: np.random.Generator) -> Feeds:
    architecture = net._architecture
    tables: dict[str, int] = {}
    for node in architecture.nodes.values():
        if isinstance(lookup := unwrapped(node.layer), Lookup):
            for name in ancestors(architecture.sources, [node.name]):
                tables[name] = min(lookup.n_in, tables.get(name, lookup.n_in))
    feeds = {}
    for name, sizes in example_shapes(architecture).items():
        shape = (_EXAMPLES, *sizes)
        x = rng.integers(tables[name], size=shape) if name in tables else rng.normal(size=shape)
        feeds[name] = x.astype(architecture.arithmetic)
    return feeds


def _for_placeholder(
    x: SDVariable, examples: int, size: int, ids: int, rng: np.random.Generator
) -> Array:
    shape = [
        (size if axis else examples) if n is None else n for axis, n in enumerate(x.shape or ())
    ]
    if "mask" in x.name.lower():
        return np.ones(shape, x.dtype)
    if x.dtype.kind in "iu":
        return np.asarray(rng.integers(ids, size=shape)).astype(x.dtype)
    values = np.asarray(rng.random(shape))
    if x.dtype.kind == "b":  # A lone flag mostly says whether to train.
        return np.asarray(values < (0.5 if shape else 0))
    return values.astype(x.dtype)


def given(path: str, model: ComputationGraph | SameDiff) -> Feeds:
    """The arrays of an `.npz` by the names of the inputs; for one input, any lone array."""
    if isinstance(model, ComputationGraph):
        types = dict.fromkeys(model.inputs, np.dtype(model._architecture.arithmetic))
    else:
        types = {x.name: x.dtype for x in placeholders(model)}
    arrays = _arrays(path)
    if len(arrays) == 1 == len(types):
        arrays = dict(zip(types, arrays.values(), strict=True))
    # A graph has placeholders, such as labels, that its outputs do not need.
    lacking = isinstance(model, ComputationGraph) and types.keys() - arrays.keys()
    if lacking or arrays.keys() - types.keys():
        raise DataError(
            f"{path} must have an array for each input, {[*types]}, but it has {[*arrays]}. "
            "Save it with numpy.savez(path, **arrays_by_name)."
        )
    for name, x in arrays.items():
        is_rounded = x.dtype.kind == "f" and types[name].kind in "iub" and (x % 1).any()
        if x.dtype.kind not in "biufc" or is_rounded or not x.size:
            raise DataError(
                f"The input {name!r} takes {types[name].name}, but {path} has {x.size} values of "
                f"type {x.dtype} for it. Save at least one example, in the input's type."
            )
    return {name: arrays[name].astype(dtype) for name, dtype in types.items() if name in arrays}


def _arrays(path: str) -> Feeds:
    with open_to_read(path) as file:
        try:
            found = np.load(file, allow_pickle=False)
            if isinstance(found, np.ndarray):
                return {"": found}
            return {name: np.asarray(found[name]) for name in found.files}
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(
                f"{path} is not a sound .npy or .npz file of numbers. "
                "Save the inputs with numpy.save or numpy.savez."
            ) from error
