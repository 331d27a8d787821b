"""A board's periods as callers see them: `Toprung.periods(board)`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from msgspec import Meta

from toprung.engine import cursors, rewards, tournaments
from toprung.engine.editor import Editor
from toprung.engine.finals import changes
from toprung.engine.finals.archive import Archive, as_it_was
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.engine.standings import standing_in
from toprung.engine.trust.verifier import Verifier
from toprung.log import finals, imports
from toprung.log.finals import Final
from toprung.log.records import PeriodsClosed, ReissueAsked
from toprung.log.trust import flags
from toprung.model import calendar, limits, tiers
from toprung.model.contests import Entrant
from toprung.model.errors import Conflict, Invalid
from toprung.model.finals import Period, Periods, Placing, Placings, Winners
from toprung.model.scores import HIGHEST, LOWEST
from toprung.model.text import checked_player, checked_text
from toprung.model.times import LATEST, SECOND, from_micros

_Cursor = tuple[Annotated[int, Meta(ge=LOWEST, le=HIGHEST)], Annotated[str, Meta(pattern=r"^[\w@:-]*$")]]
_Place = Annotated[int, Meta(ge=0, le=limits.PLAYERS)]


class BoardPeriods:
    def __init__(
        self, node: Node, editor: Editor, archive: Archive, verifier: Verifier, clock: Callable[[], int], board_id: str
    ) -> None:
        self._catalog, self._editor, self._archive, self._clock = node.catalog, editor, archive, clock
        self._board_id, self._sql, self._verifier = board_id, node.catalog.log.sql, verifier

    def _resolve(self, period: str) -> tuple[LiveBoard, str]:
        live = self._catalog.readable(self._board_id)
        return live, calendar.key_of(live.board, period, self._clock())

    # Reading

    def list(self, *, kind: str | None = None, cursor: str | None = None) -> Periods:
        """A page of the open and the kept periods, from the latest to start."""
        live, n = self._catalog.readable(self._board_id), limits.PERIODS_PER_PAGE
        board, (kind, before) = live.board, self._filter(live, kind, cursor)
        seasons = [season.name for season in board.seasons if season.cron is None]
        in_index = {*list(live.ledger.periods), "all"}
        found = {
            (HIGHEST - 1 if key == "all" else calendar.span_of(board, key)[0], key): _open(live, key)
            for key in {*in_index, *calendar.keys_at(board, self._clock() // SECOND), *seasons}
            if (key != "all" or "all" in board.periods) and (key in in_index or not self._archive.is_closed(live, key))
        }
        found |= {
            (it.starts_at, it.period): _closed(it) for it in finals.newest(self._sql, live.number, kind, before, n + 1)
        }
        places = sorted(
            (place for place, it in found.items() if place < before and kind in (None, it.kind)), reverse=True
        )
        return Periods([found[place] for place in places[:n]], cursors.pack(places[n - 1]) if len(places) > n else None)

    def _filter(self, live: LiveBoard, kind: str | None, cursor: str | None) -> tuple[str | None, tuple[int, str]]:
        before = (HIGHEST, "") if cursor is None else cursors.unpack(cursor, _Cursor)
        return None if kind is None else calendar.kind_of(live.board, kind), before

    def get(self, period: str, *, revision: int | None = None) -> Period:
        """One period; for a reissued one, with what changed."""
        live, key = self._resolve(period)
        is_open = revision is None and key in live.ledger.periods
        if is_open or (final := self._archive.final(live, key, limits.revision(revision))) is None:
            return _open(live, key)
        shown = _closed(final)
        if difference := changes.stored(final):
            shown.changes = changes.shown(self._archive, self._final(key, final.revision - 1), final, difference)
        return shown

    def _final(self, period: str, revision: int | None) -> Final:
        live, key = self._resolve(period)
        if (final := self._archive.final(live, key, limits.revision(revision))) is None:
            raise Conflict(f"the period {key} is still open")
        return final

    def winners(self, period: str, *, revision: int | None = None, n: int = 100, cursor: str | None = None) -> Winners:
        """A page of those who reached a tier in a closed period, in order of rank."""
        return self._winners(period, revision, n, cursor, withdrawn=False)

    def withdrawn(
        self, period: str, *, revision: int | None = None, n: int = 100, cursor: str | None = None
    ) -> Winners:
        """The payouts of the revision before that this one no longer has. A page can be short."""
        return self._winners(period, revision, n, cursor, withdrawn=True)

    def _winners(self, period: str, revision: int | None, n: int, cursor: str | None, withdrawn: bool) -> Winners:
        """A cursor names its revision, so that a reissue between two pages cannot skip or repeat anyone."""
        limits.within("n", n, 1, limits.PAGE)
        revision, start = (revision, 0) if cursor is None else cursors.unpack(cursor, tuple[int, _Place])
        final = self._final(period, revision)
        if not withdrawn:
            found, resume = rewards.winners(self._archive, final, start, n)
        elif final.revision > 1:
            found, resume = rewards.withdrawn(
                self._archive, self._final(final.period, final.revision - 1), final, start, n
            )
        else:
            found, resume = [], None
        next_cursor = None if resume is None else cursors.pack((final.revision, resume))
        return Winners(self._board_id, final.period, final.revision, found, next_cursor)

    def placings(self, player_id: str | int, *, kind: str | None = None, cursor: str | None = None) -> Placings:
        """Where a player finished in a page of closed periods, from the latest. A page can be short."""
        player, live, n = checked_player(player_id), self._catalog.readable(self._board_id), limits.PERIODS_PER_PAGE
        page, found = finals.newest(self._sql, live.number, *self._filter(live, kind, cursor), n + 1), []
        for final in page[:n]:
            then = as_it_was(final)
            me = standing_in(then, final.period, self._archive.order(final), player, 0)
            if me.rank is not None and me.score is not None:
                tier = rewards.tier_of(then.board, final.kind, me.rank, me.score, me.total)
                payout = tier and tiers.payout_id(self._board_id, final.period, player, tier)
                found.append(Placing(final.period, final.revision, me.total, me.rank, me.score, tier, payout))
        last = page[n - 1] if len(page) > n else None
        return Placings(self._board_id, player, found, cursors.pack((last.starts_at, last.period)) if last else None)

    def entrant(self, period: str, player_id: str | int) -> Entrant:
        """Whether a player is in a tournament, and what is left of their attempts and of its places."""
        return tournaments.entrant(self._catalog.log, *self._resolve(period), checked_player(player_id))

    # Changing

    def join(self, period: str, player_id: str | int) -> Entrant:
        """Enter a player in a tournament that has not ended. Joining again does nothing."""
        live, key = self._resolve(period)
        if not self.entrant(key, player_id).has_entered:
            if self._archive.is_closed(live, key):
                raise Conflict(f"the tournament {key} is closed")
            tournaments.join(self._catalog.log, live, key, checked_player(player_id), self._clock())
        return self.entrant(key, player_id)

    def close(self, period: str, *, force: bool = False) -> Period:
        """Close a period now, even before its end, and wait for its final standings. Closing it again does nothing.

        It is refused while results await a verdict, unless `force` leaves those that are held out.
        """
        live, key = self._resolve(period)
        if not force:
            self._verifier.sweep(live)
        self._editor.record_when_free(self._board_id, partial(self._closing, key, force))
        return self._when_issued(key)

    def _closing(self, key: str, force: bool, live: LiveBoard) -> PeriodsClosed | None:
        if calendar.key_of(live.board, key, 0) == "all":
            raise Invalid("the period all never closes")
        if calendar.span_of(live.board, key)[0] > self._clock():
            raise Conflict(f"the period {key} has not started")
        is_open = live.is_fed(key) or not (key in live.ledger.issues or self._archive.is_closed(live, key))
        if (
            is_open
            and not force
            and (count := flags.awaited(self._sql, live.number, calendar.span_of(live.board, key)))
        ):
            raise Conflict(
                f"{count:,} of the results in {key} await a verdict; decide their flags, or force the closing"
            )
        return PeriodsClosed({self._board_id: [key]}, self._clock(), by_admin=True) if is_open else None

    def wait_for_import(self, name: str) -> None:
        """Keep periods from closing by themselves for the next minute, or until `end_import`."""
        live = self._catalog.readable(self._board_id)
        imports.renew(self._sql, live.number, checked_text("an import's name", name), self._clock())

    def end_import(self, name: str) -> None:
        live = self._catalog.readable(self._board_id)
        imports.end(self._sql, live.number, checked_text("an import's name", name), self._clock())

    def reissue(self, period: str) -> Period:
        """Count a closed period again, with the results and settings of now, as its next revision."""
        _, key = self._resolve(period)
        while not self._editor.record_when_free(self._board_id, partial(self._reissuing, key)):
            self._when_issued(key)
        return self._when_issued(key)

    def _reissuing(self, key: str, live: LiveBoard) -> ReissueAsked | None:
        if key in live.ledger.issues:
            return None
        revision = self._final(key, None).revision + 1
        if live.is_lost(key):
            raise Conflict(f"the period {key} cannot be reissued: its results have been trimmed")
        if revision > limits.REVISIONS:
            raise Conflict(f"the period {key} has {limits.REVISIONS} revisions already")
        return ReissueAsked(self._board_id, key, revision, self._clock())

    def _when_issued(self, key: str) -> Period:
        self._editor.wait_until(lambda: key not in self._catalog.live(self._board_id).ledger.issues)
        return self.get(key)


def _open(live: LiveBoard, key: str) -> Period:
    board = live.board
    if key == "all":
        return Period(board.id, key, key, "open", None, None, None)
    start, end = map(from_micros, calendar.span_of(board, key))
    closes_at = from_micros(int(due)) if (due := live.closes_at(key)) <= LATEST else None
    return Period(board.id, key, calendar.kind_of(board, key), "open", None, start, end, closes_at)


def _closed(final: Final) -> Period:
    start, end, issued_at = map(from_micros, (final.starts_at, final.ends_at, final.issued_at))
    board_id = as_it_was(final).board.id
    return Period(
        board_id, final.period, final.kind, "closed", final.revision, start, end, None, issued_at, final.total
    )
