"""A function for each of TensorFlow's ops.

Its positional arguments are the node's inputs, and its keyword-only ones the node's attributes, in
lower case and with TensorFlow's defaults.
"""

import functools
import inspect

from samediff.formats.tensorflow.translators import (
    arithmetic,
    control,
    images,
    indexing,
    lists,
    matrices,
    neural,
    recurrent,
    reductions,
    shapes,
    windows,
)
from samediff.formats.tensorflow.translators.tools import Translator

TRANSLATORS: dict[str, Translator] = {
    **arithmetic.TRANSLATORS,
    **control.TRANSLATORS,
    **images.TRANSLATORS,
    **indexing.TRANSLATORS,
    **lists.TRANSLATORS,
    **matrices.TRANSLATORS,
    **neural.TRANSLATORS,
    **recurrent.TRANSLATORS,
    **reductions.TRANSLATORS,
    **shapes.TRANSLATORS,
    **windows.TRANSLATORS,
}
TAKE_ANYTHING = {*control.TRANSLATORS, *lists.TRANSLATORS}
"""The ops whose inputs may be text or lists."""


@functools.cache
def settings_of(translator: Translator) -> frozenset[str]:
    """The attributes that a translator heeds."""
    parameters = inspect.signature(translator).parameters.values()
    return frozenset(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)
