"""Dropout layers as DL4J's classes."""

from samediff import nn
from samediff.formats.dl4j.dropout import read_keep, write_keep
from samediff.formats.dl4j.layers.row import (
    NAME,
    NO_UPDATER,
    UNUSED,
    Row,
    Rows,
)
from samediff.formats.dl4j.settings import field

ROWS: Rows = {
    nn.Dropout: Row(
        "DropoutLayer",
        (NAME, UNUSED, NO_UPDATER, field("keep", "idropout", read_keep, write_keep)),
        sequences="rows",  # On three axes it fails on masks.
    ),
}
