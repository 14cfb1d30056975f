"""Dropout layers as DL4J's classes."""

from samediff import nn
from samediff.formats.dl4j.dropout import KINDS, read_fields, write_fields
from samediff.formats.dl4j.layers.row import NAME, NO_UPDATER, UNUSED, Row, Rows
from samediff.formats.dl4j.settings import Codec, class_of
from samediff.nn.layers.dropout import Noise


class _AnyObjectOf(str):
    """Equal to each Java object whose class has this name."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, java: object) -> bool:
        return isinstance(java, dict) and class_of(java) == str(self)


def _row(cls: type[Noise]) -> Row:
    """DL4J has one layer for all kinds. `Dropout` comes last, and reads whatever is left."""
    setting = Codec(
        lambda java: read_fields(java["idropout"])[1],
        lambda fields: {"idropout": write_fields(cls, fields)},
    )
    return Row(
        "DropoutLayer",
        (NAME, UNUSED, NO_UPDATER, setting),
        when=None if cls is nn.Dropout else ("idropout", _AnyObjectOf(cls.__name__)),
        # On three axes the layer fails on masks, but on two there are no channels to drop.
        sequences="any" if cls is nn.SpatialDropout else "rows",
    )


ROWS: Rows = {cls: _row(cls) for cls in KINDS}
