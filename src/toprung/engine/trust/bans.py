"""Banning players, and lifting bans: `Toprung.bans`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from toprung.engine import cursors, recount
from toprung.engine.trust.clerk import LIBRARY, PLAYERS_A_STEP, Clerk, Decision, Digest, Number, deed
from toprung.log.interface import FOR_GOOD, Sql
from toprung.log.trust import bans, subjects
from toprung.log.trust.audit import Deed
from toprung.log.trust.bans import EVERYWHERE, StoredBan
from toprung.model import limits
from toprung.model.scores import HIGHEST
from toprung.model.text import checked_player, checked_players
from toprung.model.times import from_micros
from toprung.model.trust import Ban, Bans, Changed

Players = str | int | Sequence[str | int]


class BanList:
    def __init__(self, clerk: Clerk) -> None:
        self._clerk, self._catalog, self._log = clerk, clerk.catalog, clerk.log

    def add(
        self,
        players: Players,
        reason: str = "",
        *,
        leaderboard: str | None = None,
        shadow: bool = False,
        by: str = LIBRARY,
    ) -> Changed:
        """Take one player or several off the open rankings of a board, or of all. Their results are still stored."""
        return self._change(players, leaderboard, deed(by, "shadow_ban" if shadow else "ban", reason))

    def lift(self, players: Players, reason: str = "", *, leaderboard: str | None = None, by: str = LIBRARY) -> Changed:
        """Lift their ban on one board, or else every ban that they have."""
        return self._change(players, leaderboard, deed(by, "unban", reason))

    def list(self, *, player_id: str | int | None = None, cursor: str | None = None) -> Bans:
        """A page of the bans in force, from the newest; or all of one player's."""
        self._catalog.check_readable()
        n, next_cursor = limits.MODERATION_PER_PAGE, None
        found: Sequence[tuple[StoredBan, str | None]]
        if player_id is None:
            before = (HIGHEST, "") if cursor is None else cursors.unpack(cursor, tuple[Number, Digest])
            if len(found := bans.page(self._log.sql, before, n + 1)) > n:
                found, next_cursor = found[:n], cursors.pack((found[n - 1][0].since, found[n - 1][0].subject))
        else:
            player = checked_player(player_id)
            found = [(ban, player) for ban in bans.of(self._log.sql, self._log.seed, [player]).get(player, ())]
        shown = [
            Ban(who, live.board.id if live else None, bool(ban.is_shadow), ban.reason, from_micros(ban.created_at))
            for ban, who in found
            if (live := self._catalog.by_number.get(ban.board)) or ban.board == EVERYWHERE
        ]
        return Bans(shown, next_cursor)

    def _change(self, players: Players, leaderboard: str | None, done: Deed) -> Changed:
        given = [players] if isinstance(players, str | int) else players
        ids, changed = [*dict.fromkeys(checked_players("player_ids", given, limits.BATCH))], set[str]()
        for start in range(0, len(ids), PLAYERS_A_STEP):
            some = ids[start : start + PLAYERS_A_STEP]
            self._clerk.record(
                partial(self._deciding, some, leaderboard, done._replace(board=leaderboard), changed.add)
            )
        return Changed(len(changed))

    def _deciding(
        self, ids: Sequence[str], leaderboard: str | None, done: Deed, note: Callable[[str], None]
    ) -> Decision | None:
        log, board = self._log, EVERYWHERE if leaderboard is None else self._catalog.live(leaderboard).number
        lifts, is_shadow, held = done.action == "unban", done.action == "shadow_ban", bans.of(log.sql, log.seed, ids)
        old = {it: [ban for ban in held.get(it, ()) if ban.board == board or (lifts and not board)] for it in ids}
        if not (ids := [it for it in ids if [ban.is_shadow for ban in old[it]] != ([] if lifts else [is_shadow])]):
            return None
        digests, tags, on_boards = [*map(self._clerk.digest, ids)], subjects.tags(log.seed, ids), defaultdict(set)
        for number, past in recount.pasts(log, ids).items():
            if board in (EVERYWHERE, number) and (live := self._catalog.by_number.get(number)):
                on_boards[live.board.id] = {row.player for row in past.rows} | {base.player for base in past.bases}

        def write(transaction: Sql, event: int) -> None:
            bans.lift(transaction, [ban for it in ids for ban in old[it]], event)
            rest = int(is_shadow), self._clerk.clock(), done.reason
            new = [StoredBan(it, board, event, FOR_GOOD, tag, *rest) for it, tag in zip(digests, tags, strict=True)]
            bans.add(transaction, [] if lifts else new)
            for it in ids:
                note(it)

        deeds = [done._replace(subject=digest) for digest in digests]
        event, also = self._clerk.recounting(on_boards, deeds, write, named=() if lifts else ids)
        event.banned, event.shadowed = [] if lifts else tags, tags if is_shadow else []
        return event, also
