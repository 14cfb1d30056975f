"""The dialects of `configuration.json` from DL4J 0.4 to 1.0.0-beta6, upgraded to today's.

Files record no version, and dialects overlap, so each field is judged on its own.
"""

from samediff.formats.dl4j.legacy.filters import with_todays_filters
from samediff.formats.dl4j.legacy.network import Upgraded, upgrade
from samediff.formats.dl4j.legacy.state import split_old_state

__all__ = ["Upgraded", "split_old_state", "upgrade", "with_todays_filters"]
