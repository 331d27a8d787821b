"""Banning players, and lifting bans: `Toprung.bans`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from toprung.engine import cursors
from toprung.engine.trust.clerk import LIBRARY, PLAYERS_A_STEP, Clerk, Decision, Digest, Number, deed
from toprung.log import bases
from toprung.log.interface import FOR_GOOD, Sql
from toprung.log.trust import bans, subjects
from toprung.log.trust.audit import Deed
from toprung.log.trust.bans import ERASING, EVERYWHERE, StoredBan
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
            if (live := self._catalog.by_number.get(ban.board)) or ban.board in (EVERYWHERE, ERASING)
        ]
        return Bans(shown, next_cursor)

    def _change(self, players: Players, leaderboard: str | None, done: Deed) -> Changed:
        given = [players] if isinstance(players, str | int) else players
        ids, changed = [*dict.fromkeys(checked_players("player_ids", given, limits.BATCH))], set[str]()

        def deciding(some: Sequence[str]) -> Decision | None:
            board = EVERYWHERE if leaderboard is None else self._catalog.live(leaderboard).number
            return decide(self._clerk, some, board, done._replace(board=leaderboard), changed.update)

        for start in range(0, len(ids), PLAYERS_A_STEP):
            self._clerk.record(partial(deciding, ids[start : start + PLAYERS_A_STEP]))
        return Changed(len(changed))


def decide(
    clerk: Clerk, ids: Sequence[str], board: int, done: Deed, note: Callable[[list[str]], None]
) -> Decision | None:
    """A ban or its lifting. `note` is told of the players for whom that is a change."""
    log, lifts, is_shadow = clerk.log, done.action == "unban", done.action == "shadow_ban"
    held = bans.of(log.sql, log.seed, ids)
    old = {it: [ban for ban in held.get(it, ()) if ban.board == board or (lifts and board == EVERYWHERE)] for it in ids}
    if not (ids := [it for it in ids if [ban.is_shadow for ban in old[it]] != ([] if lifts else [is_shadow])]):
        return None
    note(ids)
    digests, tags, on_boards = list(map(clerk.digest, ids)), subjects.tags(log.seed, ids), defaultdict(set)
    for number, player in [*log.history.boards(ids), *(base[:2] for base in bases.of_players(log.sql, ids))]:
        if board in (EVERYWHERE, ERASING, number) and (live := clerk.catalog.by_number.get(number)):
            on_boards[live.board.id].add(player)

    def write(transaction: Sql, event: int) -> None:
        bans.lift(transaction, [*old[it] for it in ids], event)
        rest = int(is_shadow), clerk.clock(), done.reason
        new = [StoredBan(it, board, event, FOR_GOOD, tag, *rest) for it, tag in zip(digests, tags, strict=True)]
        bans.add(transaction, [] if lifts else new)

    deeds = [] if board == ERASING else [done._replace(subject=digest) for digest in digests]
    event, also = clerk.recounting(on_boards, deeds, write, named=() if lifts else ids)
    event.banned, event.shadowed = [] if lifts else tags, tags if is_shadow else []
    return event, also
