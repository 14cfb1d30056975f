"""When two spellings are one name."""

import re
import unicodedata


def name_key(name: str) -> str:
    """Return what two spellings of one column name have in common.

    >>> name_key("Sepal Length") == name_key("sepal_length")
    True
    """
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())
