"""Closes the periods that are due. Every node does, and the log lets the first through."""

from collections.abc import Callable, Container

from toprung.engine.catalog import Catalog
from toprung.engine.editor import Editor
from toprung.engine.live import LiveBoard
from toprung.engine.trust.verifier import Verifier
from toprung.log import holds, imports
from toprung.log.records import PeriodsClosed
from toprung.log.trust import flags
from toprung.model import calendar
from toprung.model.errors import Unavailable
from toprung.model.times import SECOND
from toprung.trouble import Trouble

_PATIENCE = 60 * SECOND
_MOST_BOARDS = 10_000  # in one event


class Closer:
    def __init__(self, catalog: Catalog, editor: Editor, verifier: Verifier, clock: Callable[[], int]) -> None:
        self._catalog, self._editor, self._verifier, self._clock = catalog, editor, verifier, clock
        self._sql, self._trouble = catalog.log.sql, Trouble("close periods")

    def work(self) -> bool:
        """Say whether it closed any."""
        if (due := self._catalog.next_due()) > (now := self._clock()):
            return False
        sources = holds.every(self._sql)
        if behind := [name for name, caught_up_to in sources.items() if caught_up_to < due]:
            if now > due + _PATIENCE:
                self._trouble.failed(Unavailable(f"{behind[0]} holds them back; see `toprung periods release-hold`"))
            return False
        self._trouble.passed()
        until, awaiting = min([now, *sources.values()]), flags.boards_awaiting(self._sql)
        if not (boards := self._due(until)):
            return False
        verified = [live for live in boards if live.board.verify_period and self._ready(live, until, awaiting)]
        swept = {live: self._verifier.sweep(live) for live in verified}
        return self._editor.record(lambda: self._closing(until, swept))

    def _due(self, until: int) -> list[LiveBoard]:
        due = [live for live in list(self._catalog.boards.values()) if live.due_at <= until]
        importing = imports.boards(self._sql, self._clock())
        return [live for live in due if live.number not in importing and live.board.id not in self._catalog.refills]

    def _ready(self, live: LiveBoard, until: int, awaiting: Container[int]) -> list[str]:
        """The periods that are due, and have no verdicts left to wait for."""

        def waits(key: str) -> bool:
            has_time = (
                live.number in awaiting and self._clock() < live.closes_at(key) + live.board.hold_seconds * SECOND
            )
            return has_time and flags.awaited(self._sql, live.number, calendar.span_of(live.board, key)) > 0

        return [key for key in list(live.ledger.periods) if live.closes_at(key) <= until and not waits(key)]

    def _closing(self, until: int, swept: dict[LiveBoard, int]) -> PeriodsClosed | None:
        """A board with a verifier closes only if nobody can have risen into its top since it was swept."""
        awaiting, periods = flags.boards_awaiting(self._sql), dict[str, list[str]]()
        for live in self._due(until):
            is_swept = not live.board.verify_period or swept.get(live) == live.revised_at
            if is_swept and len(periods) < _MOST_BOARDS and (keys := self._ready(live, until, awaiting)):
                periods[live.board.id] = keys
        return PeriodsClosed(periods, self._clock(), by_admin=False) if periods else None
