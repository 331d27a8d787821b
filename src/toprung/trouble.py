"""Logging for work that is tried again until it succeeds."""

import logging

from toprung.model.errors import ToprungError


class Trouble:
    """Tells of a failure once, however often it repeats, and of its end."""

    def __init__(self, work: str) -> None:
        self._work = work
        self._told: set[str] = set()

    def failed(self, error: Exception) -> None:
        if str(error) not in self._told and len(self._told) < 10:
            self._told.add(str(error))
            cause = f" ({' '.join(str(error.__cause__).split())[:300]})" if error.__cause__ else ""
            unforeseen = None if isinstance(error, ToprungError) else error
            logging.getLogger("toprung").warning(
                "cannot %s for now: %s%s", self._work, error, cause, exc_info=unforeseen
            )

    def passed(self) -> None:
        if self._told:
            self._told.clear()
            logging.getLogger("toprung").warning("able to %s again", self._work)
