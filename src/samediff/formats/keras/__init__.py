"""Models of Keras 1, 2 and 3 as networks. Neither Keras nor any code from the file is run."""

import warnings
from collections.abc import Mapping
from typing import Any

from samediff.files import PathLike
from samediff.formats.archive import blaming
from samediff.formats.keras.assembly import Assembly
from samediff.formats.keras.files import is_keras, opened
from samediff.formats.keras.mapped import checked_mappings
from samediff.formats.keras.network import snapshot
from samediff.formats.keras.walk import follow_model
from samediff.nn.snapshot import Snapshot

__all__ = ["is_keras", "read"]


def read(
    path: PathLike, *, weights: PathLike | None = None, layers: Mapping[str, Any] | None = None
) -> Snapshot:
    """Open a `.keras` or `.h5` file, or the JSON of `to_json` with the file of its `weights`.

    `layers` maps the name or the class name of a Keras layer to the layer that takes its place, or
    to a function of its config and weights that makes one. One warning lists all that differs.
    """
    mappings = checked_mappings(layers)
    saved = opened(path, weights)
    net = Assembly(saved.origin, mappings)
    with blaming(path, path):
        result = snapshot(net, saved, follow_model(net, saved.model))
    if net.notes:
        listing = "".join(f"\n  - {note}" for note in net.listed_notes())
        warnings.warn(f"The network from {path} differs from Keras's model:{listing}", stacklevel=2)
    return result
