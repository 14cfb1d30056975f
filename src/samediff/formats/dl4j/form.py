"""The forms that data takes between DL4J's layers."""

from enum import StrEnum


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
