"""DL4J's input preprocessors as JSON."""

from itertools import groupby

from samediff.formats.dl4j.form import SEQUENCES, VOLUMES, Form
from samediff.formats.dl4j.settings import NN, Json, class_of

CONVERTED_SUFFIX = "-reshaped"
"""Ends the name of a vertex that the writer adds to give another the form that it needs."""

_FROM_KERAS = ("Reshape", "Permute", "KerasFlattenRnn")


def preprocessor(stem: str, **fields: object) -> Json:
    """The preprocessor whose class's name starts with `stem`."""
    if stem in _FROM_KERAS:
        return {"@class": f"org.deeplearning4j.preprocessors.{stem}Preprocessor", **fields}
    return {"@class": f"{NN}.conf.preprocessor.{stem}PreProcessor", **fields}


def stem_of(java: Json) -> str:
    """The name of a preprocessor's class, without the word for preprocessor."""
    return class_of(java).removesuffix("PreProcessor").removesuffix("Preprocessor")


def composed(simple: list[Json]) -> Json | None:
    """One preprocessor that runs these in turn."""
    if len(simple) > 1:
        return preprocessor("ComposableInput", inputPreProcessors=simple)
    return simple[0] if simple else None


def as_vertex(simple: list[Json]) -> Json:
    """A vertex that runs these in turn."""
    return {"@class": f"{NN}.conf.graph.PreprocessorVertex", "preProcessor": composed(simple)}


def parts(java: Json | None) -> list[Json]:
    """The simple preprocessors that one is composed of. Permutations in a row become one."""
    if java is None:
        return []
    if stem_of(java) != "ComposableInput":
        return [java]
    found: list[Json] = []
    inside = (part for inner in java["inputPreProcessors"] for part in parts(inner))
    for stem, group in groupby(inside, stem_of):
        run = [*group]
        found += [_one_permutation(run)] if stem == "Permute" else run
    return found


def _one_permutation(permutes: list[Json]) -> Json:
    order, *later = map(permutation, permutes)
    for axes in later:
        order = tuple(order[axis - 1] for axis in axes)
    return preprocessor("Permute", permutationIndices=order)


def permutation(java: Json) -> tuple[int, ...]:
    """The axes of one example. Once it has run, DL4J lists the batch's too."""
    axes = tuple(java["permutationIndices"])
    return axes[1:] if axes[0] == 0 else axes


def reshape_sizes(java: Json, key: str) -> tuple[int, ...]:
    """The "inputShape" or "targetShape" of one example."""
    return tuple(java[key] or ())[bool(java.get("hasMiniBatchDimension")) :]


def image_sizes(java: Json) -> tuple[int, ...]:
    """The channels and extents that a preprocessor states, if it does."""
    depth = ["inputDepth"] if "3D" in class_of(java) else []
    sizes = tuple(java.get(key, 0) for key in ("numChannels", *depth, "inputHeight", "inputWidth"))
    return sizes if all(sizes) else ()


def sequence_form(java: Json) -> Form:
    """The form of the sequences that a preprocessor takes or gives."""
    return SEQUENCES[java.get("rnnDataFormat") == Form.NWC]


def image_form(java: Json) -> Form:
    """The form of the images or volumes that a preprocessor takes or gives."""
    if "3D" in class_of(java):  # Jackson has written this flag under both names.
        return VOLUMES[not java.get("ncdhw", java.get("isNCDHW", False))]
    return Form(java.get("format") or Form.NCHW)
