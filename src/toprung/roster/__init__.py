"""The id dictionary: every player id is kept once, and known elsewhere by a 32-bit number."""

from toprung.roster.dictionary import NOBODY
from toprung.roster.roster import Roster

__all__ = ["NOBODY", "Roster"]
