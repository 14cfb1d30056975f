"""ONNX files of networks and graphs, for inference.

`walk` goes through a graph. An op with a rule in `rules` becomes ONNX's own operator for it. Any
other op is traced by JAX with free sizes (`tracing`), and written as its `primitives`.
"""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from samediff.config import FLAG
from samediff.errors import ConfigError, UnsupportedError
from samediff.graph import SameDiff
from samediff.nn.snapshot import Snapshot

__all__ = ["to_bytes"]


def to_bytes(
    saved: Snapshot | SameDiff,
    *,
    masks: bool = False,
    normalizer: bool | None = None,
    outputs: Sequence[str] | str | None = None,
) -> bytes:
    """The file of a model. docs/onnx-export.md describes the options."""
    if find_spec("onnx") is None:
        raise UnsupportedError("Writing an .onnx file needs ONNX: pip install 'samediff[onnx]'.")
    from samediff.formats.onnx_export import graphs, model, networks

    FLAG.check(masks, "`masks` of save")
    if normalizer is not None:
        FLAG.check(normalizer, "`normalizer` of save")
    names = _names(outputs)
    if isinstance(saved, Snapshot):
        source = networks.source(saved, names, masks=masks, normalizer=normalizer)
    elif masks or normalizer:
        raise ConfigError(
            "`masks` and `normalizer` of save are for a network, but got a SameDiff graph, whose "
            "inputs are its placeholders. Leave them out."
        )
    else:
        source = graphs.source(saved, names)
    content, notes = model.write(source)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return content


def _names(outputs: object) -> list[str] | None:
    if outputs is None:
        return None
    listed = outputs if isinstance(outputs, list | tuple) else [outputs]
    names: list[Any] = [getattr(item, "name", item) for item in listed]
    if not names or not all(isinstance(name, str) for name in names):
        raise ConfigError(f"`outputs` of save must be one name or more, but got {outputs!r}.")
    return [*dict.fromkeys(names)]
