"""The zip that DL4J's `ModelSerializer` reads and writes."""

from samediff.formats.dl4j.model import CONFIGURATION, entries, read

__all__ = ["CONFIGURATION", "entries", "read"]
