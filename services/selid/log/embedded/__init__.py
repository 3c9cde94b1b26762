"""The log in one SQLite file, for one machine."""

from selid.log.embedded.database import exists
from selid.log.embedded.log import EmbeddedLog

__all__ = ["EmbeddedLog", "exists"]
