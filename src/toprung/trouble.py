"""Logging for work that is tried again until it succeeds."""

import logging
from typing import ClassVar
from weakref import WeakValueDictionary

from toprung.model.errors import ToprungError


class Trouble:
    """Tells of a failure once, however often it repeats, and of its end."""

    _failing: ClassVar[WeakValueDictionary[int, Trouble]] = WeakValueDictionary()  # weak: work can be dropped

    def __init__(self, work: str) -> None:
        self._work = work
        self._log = logging.LoggerAdapter(logging.getLogger("toprung"), {"work": work})
        self._told: set[str] = set()

    @classmethod
    def ongoing(cls) -> list[str]:
        """The work in this process whose last try failed."""
        return sorted({it._work for ref in cls._failing.valuerefs() if (it := ref())})

    def failed(self, error: Exception) -> None:
        self._failing[id(self)] = self
        if str(error) not in self._told and len(self._told) < 10:
            self._told.add(str(error))
            cause = f" ({' '.join(str(error.__cause__).split())[:300]})" if error.__cause__ else ""
            unforeseen = None if isinstance(error, ToprungError) else error
            self._log.warning("cannot %s for now: %s%s", self._work, error, cause, exc_info=unforeseen)

    def passed(self) -> None:
        if self._told:
            self._told.clear()
            self._failing.pop(id(self), None)
            self._log.warning("able to %s again", self._work)
