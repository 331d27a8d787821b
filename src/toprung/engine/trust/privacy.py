"""A player's right to see their data, and to have it erased: `Toprung.privacy`."""

from collections.abc import Callable
from functools import partial

from toprung.engine import cursors, recount
from toprung.engine.details import Details
from toprung.engine.finals.archive import as_it_was
from toprung.engine.finals.order import FinalOrder
from toprung.engine.standings import standing_in
from toprung.engine.trust import bans, flags
from toprung.engine.trust.clerk import LIBRARY, Clerk, Decision, Number, deed
from toprung.engine.trust.scrubber import Scrubber
from toprung.engine.trust.traces import Trace, finals_with
from toprung.ingest import records
from toprung.log import bases
from toprung.log.interface import Sql
from toprung.log.records import PlayerErased
from toprung.log.trust import audit, erasures, subjects
from toprung.log.trust import flags as stored_flags
from toprung.log.trust.audit import Deed
from toprung.log.trust.bans import ERASING
from toprung.log.trust.erasures import Pending
from toprung.model import parse
from toprung.model.answers import Standings
from toprung.model.boards import Board
from toprung.model.contests import Group
from toprung.model.scores import HIGHEST
from toprung.model.text import checked_player
from toprung.model.trust import FinalPlacing, PersonalData

_RESULTS_A_PAGE = 200  # each may have a replay
_ALL = 2**31


class _Issuing(Exception):
    """One of the player's boards has frozen rankings, which must be stored whole before anyone leaves them."""


class Privacy:
    def __init__(
        self,
        clerk: Clerk,
        details: Details,
        scrubber: Scrubber,
        standings: Callable[..., Standings],
        group: Callable[..., Group],
    ) -> None:
        self._group = group
        self._clerk, self._details, self._scrubber, self._standings = clerk, details, scrubber, standings
        self._catalog, self._log, self._sql = clerk.catalog, clerk.log, clerk.sql

    def export(self, player_id: str | int, *, cursor: str | None = None) -> PersonalData:
        """All that is held on a player. Follow `next_cursor` for the rest of their results."""
        self._catalog.check_readable()
        player, start = checked_player(player_id), None if cursor is None else cursors.unpack(cursor, Number)
        rows, resume = self._log.history.page(None, player, start, _RESULTS_A_PAGE)
        results = self._details.past_results(rows, {row.board: self._board(row.board) for row in rows}, whole=True)
        data = PersonalData(player, results, cursors.pack(resume) if resume else None)
        if cursor is None:
            self._add_the_rest(data, player)
        return data

    def _board(self, number: int) -> Board:
        """A deleted board's scores are shown in its smallest unit."""
        return live.board if (live := self._catalog.by_number.get(number)) else Board("(deleted)")

    def _add_the_rest(self, data: PersonalData, player: str) -> None:
        data.name, data.friends = self._details.names.of([player])[0], self._log.people.friends(player)
        data.standings, data.placings, data.trimmed, data.divisions = [], [], {}, {}
        for number, past in recount.pasts(self._log, [player]).items():
            if live := self._catalog.by_number.get(number):
                board = live.board
                data.standings += self._standings(player, leaderboards=[board.id]).standings
                if board.league:
                    data.divisions[board.id] = self._group(player, board.id).division
                for base in (it for it in past.bases if not it.segment):
                    data.trimmed[board.id] = board.score_of(base.score)
                data.placings += self._placings(Trace.of(number, past), player)
        own = stored_flags.page(self._sql, {"subject": self._clerk.digest(player)}, (HIGHEST, ""), _ALL)
        data.flags = [flags.shown(it, self._board(it.board)) for it in own]
        data.bans = bans.BanList(self._clerk).list(player_id=player).bans
        data.audit = self._clerk.audit(player, None, None, _ALL).entries
        data.set_aside = list(map(records.shown, records.naming(self._sql, player)))

    def _placings(self, trace: Trace, player: str) -> list[FinalPlacing]:
        placings = []
        for final in filter(lambda final: final.settings, finals_with(self._log, trace, player)):
            me = standing_in(as_it_was(final), final.period, FinalOrder(self._log, (*final[:3], "")), player, 0)
            placings.append(FinalPlacing(me.leaderboard, final.period, final.revision, me.rank or 0, me.score or 0))
        return placings

    def erase(self, player_id: str | int, reason: str = "", *, by: str = LIBRARY) -> None:
        """Remove a player for good. In final standings they keep their place, with no id."""
        player = checked_player(player_id)
        done = deed(by, "erase", reason)
        # A ban shows at once. Deleting rows takes longer, and may have to wait for a period's closing.
        ban = deed(by, "ban", "they are being erased")
        self._clerk.record(partial(bans.decide, self._clerk, [player], ERASING, ban, lambda ids: None))
        while True:
            try:
                self._clerk.record(partial(self._erasing, player, done))
                break
            except _Issuing as busy:
                self._clerk.wait_until(partial(self._catalog.issuing.isdisjoint, busy.args))
        self._details.names.reload()
        for erasure in erasures.pending(self._sql):
            if erasure.player == player:
                self._scrubber.scrub(erasure)

    def _erasing(self, player: str, done: Deed) -> Decision:
        log, now, pasts = self._log, self._clerk.clock(), recount.pasts(self._log, [player])
        if busy := self._catalog.issuing.intersection(pasts):
            raise _Issuing(*busy)
        rows = sorted((*past.rows for past in pasts.values()), key=lambda row: row.position)
        receipts = [erasures.receipt(log.seed, row.board, player, row.match) for row in rows]
        traces = parse.encode([Trace.of(number, past) for number, past in pasts.items()]).decode()

        def write(transaction: Sql, event: int) -> None:
            bases.take_turn(transaction)
            log.history.delete(transaction, [row.position for row in rows])
            log.people.erase(transaction, player, event)
            erasures.begin(transaction, log.seed, Pending(event, now, player, traces), receipts)
            audit.add(transaction, event, now, [done])

        boards = [live.board.id for live in map(self._catalog.by_number.get, pasts) if live]
        return PlayerErased(boards, *subjects.tags(log.seed, [player])), write
