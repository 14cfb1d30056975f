"""The forms that data takes between DL4J's layers."""

from enum import StrEnum

from samediff.nn.inputs import InputType, is_channels_last


class Form(StrEnum):
    """The first six are spelled as DL4J's data formats."""

    NCHW = "NCHW"
    NHWC = "NHWC"
    NCW = "NCW"
    NWC = "NWC"
    NCDHW = "NCDHW"
    NDHWC = "NDHWC"
    VECTORS = "vectors"
    STEPS = "rows of time steps"


SEQUENCES = (Form.NCW, Form.NWC)
IMAGES = (Form.NCHW, Form.NHWC)
VOLUMES = (Form.NCDHW, Form.NDHWC)
CHANNELS_LAST = (Form.NWC, Form.NHWC, Form.NDHWC)

BY_RANK = {1: (Form.VECTORS, Form.VECTORS), 2: SEQUENCES, 3: IMAGES, 4: VOLUMES}
"""The channels-first and the channels-last form of examples with so many axes."""


def form_of(kind: InputType) -> Form:
    """The form in which users see a type."""
    return BY_RANK[len(kind.shape)][is_channels_last(kind)]


def rank_of(form: Form) -> int:
    """The number of axes of one row."""
    return next((rank for rank, forms in BY_RANK.items() if form in forms), 1)


def to_other_layout(form: Form) -> tuple[int, ...]:
    """The order of axes, counted from 1, that moves the channels to the other end."""
    rank = rank_of(form)
    return (rank, *range(1, rank)) if form in CHANNELS_LAST else (*range(2, rank + 1), 1)
