"""DL4J's files: the zip of `ModelSerializer`, arrays, data sets, normalizers and evaluations."""

from samediff.formats.dl4j.model import CONFIGURATION, entries, loose, read

__all__ = ["CONFIGURATION", "entries", "loose", "read"]
