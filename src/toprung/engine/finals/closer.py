"""Closes the periods that are due. Every node does, and the log lets the first through."""

from collections.abc import Callable

from toprung.engine.catalog import Catalog
from toprung.engine.editor import Editor
from toprung.log import holds
from toprung.log.records import PeriodsClosed
from toprung.model.errors import Unavailable
from toprung.model.times import SECOND
from toprung.trouble import Trouble

_PATIENCE = 60 * SECOND
_MOST_BOARDS = 10_000  # in one event


class Closer:
    def __init__(self, catalog: Catalog, editor: Editor, clock: Callable[[], int]) -> None:
        self._catalog, self._editor, self._clock = catalog, editor, clock
        self._trouble = Trouble("close periods")

    def work(self) -> bool:
        """Say whether it closed any."""
        if (due := self._catalog.next_due()) > (now := self._clock()):
            return False
        sources = holds.every(self._catalog.log.sql)
        if behind := [name for name, caught_up_to in sources.items() if caught_up_to < due]:
            if now > due + _PATIENCE:
                self._trouble.failed(Unavailable(f"{behind[0]} has yet to catch up; if it is gone, release its hold"))
            return False
        self._trouble.passed()
        return self._editor.record(lambda: self._closing(min([now, *sources.values()])))

    def _closing(self, until: int) -> PeriodsClosed | None:
        boards = list(self._catalog.boards.items())
        due = [(name, live) for name, live in boards if live.due_at <= until and name not in self._catalog.refills]
        periods = {
            name: [key for key in list(live.ledger.periods) if live.closes_at(key) <= until]
            for name, live in due[:_MOST_BOARDS]
        }
        return PeriodsClosed(periods, self._clock(), by_admin=False) if periods else None
