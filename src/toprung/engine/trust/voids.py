"""Voiding results, and undoing that: `Toprung.voids`."""

import secrets
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import batched

from toprung.engine.live import AHEAD, LiveBoard
from toprung.engine.trust.clerk import LIBRARY, PLAYERS_A_STEP, Clerk, Decision, deed
from toprung.log import exclusions, search
from toprung.log.interface import ALWAYS, Sql
from toprung.log.records import Played
from toprung.log.trust import matches
from toprung.log.trust.audit import Deed
from toprung.model import limits
from toprung.model.errors import Invalid, NotFound, shown
from toprung.model.periods import Span
from toprung.model.text import checked_player, checked_text
from toprung.model.times import SECOND, checked_time, from_micros
from toprung.model.trust import Changed, Void, VoidedResult

_SHOWN = 100
_Change = Callable[[Sql, list[int], int], None]  # of some positions, at an event


class Voids:
    def __init__(self, clerk: Clerk) -> None:
        self._clerk, self._catalog, self._log = clerk, clerk.catalog, clerk.log

    def create(
        self,
        leaderboard: str,
        *,
        player_id: str | int | None = None,
        match_id: str | int | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        reason: str = "",
        dry_run: bool = False,
        by: str = LIBRARY,
    ) -> Void:
        """Void the results that meet all the conditions given, among which must be a match or `since`."""
        done, live = deed(by, "void", reason), self._catalog.readable(leaderboard)
        player = None if player_id is None else checked_player(player_id)
        match = None if match_id is None else checked_text("match_id", match_id)
        if match is None and since is None:
            raise Invalid("give match_id, or since for a window of time")
        start = ALWAYS[0] if since is None else checked_time("since", since)
        end = ALWAYS[1] if until is None else checked_time("until", until)
        if start >= end:
            raise Invalid("until must be later than since")

        found = [row for row in self._find(live, player, match, (start, end)) if not live.is_settled(row)]
        if not found and match is not None:
            where = "" if player or since else " in the last 48 hours; for an older match, give since"
            raise NotFound(f"{leaderboard!r} has no such result of the match {shown(match)}{where}")
        rows = self._not_void(found)
        void_id = secrets.token_hex(8) if rows and not dry_run else None
        if void_id:
            subject = player and self._clerk.digest(player)
            done = done._replace(board=leaderboard, subject=subject, match=match, void_id=void_id, results=len(rows))
            self._change(live, rows, done, self._not_void, partial(exclusions.void, void_id=void_id))
        first = [
            VoidedResult(row.player, row.match, live.board.score_of(row.score), from_micros(row.finished_at))
            for row in rows[:_SHOWN]
        ]
        return Void(void_id, len(rows), len({row.player for row in rows}), len(found) - len(rows), first)

    def undo(self, leaderboard: str, void_id: str, reason: str = "", *, by: str = LIBRARY) -> Changed:
        done, live = deed(by, "undo_void", reason), self._catalog.readable(leaderboard)
        voided = exclusions.voided_by(self._log.sql, void_id) if void_id.isascii() and void_id.isalnum() else {}
        if not (own := [row for row in self._log.history.at(list(voided)) if row.board == live.number]):
            raise NotFound(f"{leaderboard!r} has no void {shown(void_id)} whose results are still kept")
        rows = [row for row in own if voided[row.position] and not live.is_settled(row)]
        players = {row.player for row in rows}
        subject = self._clerk.digest(*players) if len(players) == 1 else None
        done = done._replace(board=leaderboard, subject=subject, void_id=void_id, results=len(rows))
        self._change(live, rows, done, list, partial(exclusions.undo, void_id=void_id))
        return Changed(len(rows))

    def _find(self, live: LiveBoard, player: str | None, match: str | None, during: Span) -> list[Played]:
        log, (start, end) = self._log, during
        if player is not None:
            known = log.history.in_match(live.number, player, match) if match and during == ALWAYS else []
            own = (row for row in known or log.history.of_players([player]) if match in (None, row.match))
            return [row for row in own if row.board == live.number and start <= row.finished_at < end]
        if match is not None and start == ALWAYS[0]:
            registered = matches.starts(log.sql, log.seed, live.number, [(match, "")]).values()
            start = min([*registered, self._clerk.clock() - limits.RETRY_SECONDS * SECOND])
        rows: list[Played] = []
        for positions in search.results(log.sql, live.number, start - AHEAD, log.head().position, during, match):
            if len(rows) + len(positions) > limits.VOIDED_RESULTS:
                raise Invalid(f"a void may cover {limits.VOIDED_RESULTS:,} results; split its window")
            rows += log.history.at(positions)
        return rows

    def _not_void(self, rows: list[Played]) -> list[Played]:
        causes = exclusions.among(self._log.sql, [row.position for row in rows])
        return [row for row in rows if causes.get(row.position) != exclusions.VOID]

    def _change(
        self,
        live: LiveBoard,
        rows: list[Played],
        done: Deed,
        left: Callable[[list[Played]], list[Played]],
        change: _Change,
    ) -> None:
        """Some players at a time, each step going by the rows that are `left` to change at its moment."""
        by_player, deeds = defaultdict(list), [done]
        for row in rows:
            by_player[row.player].append(row.position)

        def deciding(positions: list[int]) -> Decision | None:
            if (now := self._catalog.by_number.get(live.number)) is None:
                raise NotFound(f"{live.board.id!r} has been deleted")
            if not (own := [row for row in left(self._log.history.at(positions)) if not now.is_settled(row)]):
                return None
            players, still = {live.board.id: {row.player for row in own}}, [row.position for row in own]
            return self._clerk.recounting(players, deeds[:], lambda sql, event: change(sql, still, event))

        for groups in batched(by_player.values(), PLAYERS_A_STEP, strict=False):
            self._clerk.record(partial(deciding, [*own for own in groups]))
            deeds.clear()
