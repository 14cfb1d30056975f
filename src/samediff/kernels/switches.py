"""The environment variables that the engine reads when it starts."""

import os
from collections.abc import Sequence

from samediff.errors import ConfigError, choices


def chosen(variable: str, known: Sequence[str], default: str) -> str:
    setting = os.environ.get(variable) or default
    if setting not in known:
        raise ConfigError(f"{variable}={setting!r} is unknown. {choices(setting, known)}")
    return setting


def is_on(variable: str, *, by_default: bool) -> bool:
    return chosen(variable, ("on", "off"), "on" if by_default else "off") == "on"
