"""The review queue: `Toprung.flags`."""

import secrets
from functools import partial

from toprung.engine import cursors
from toprung.engine.details import decoded, stats_in
from toprung.engine.trust.clerk import LIBRARY, Clerk, Decision, Digest, Number, deed
from toprung.log import annexes, exclusions
from toprung.log.interface import Sql
from toprung.log.records import Evidence
from toprung.log.trust import flags
from toprung.log.trust.audit import Deed
from toprung.log.trust.flags import StoredFlag
from toprung.model import errors, limits, parse
from toprung.model.boards import Board
from toprung.model.errors import Conflict, NotFound
from toprung.model.scores import HIGHEST
from toprung.model.text import checked_player
from toprung.model.times import from_micros
from toprung.model.trust import Flag, FlagKind, Flags, FlagState


class FlagQueue:
    def __init__(self, clerk: Clerk) -> None:
        self._clerk, self._catalog, self._sql = clerk, clerk.catalog, clerk.sql

    def list(
        self,
        *,
        state: FlagState = "open",
        kind: FlagKind | None = None,
        leaderboard: str | None = None,
        player_id: str | int | None = None,
        cursor: str | None = None,
    ) -> Flags:
        """A page of flags, from the newest. It can be short."""
        self._catalog.check_readable()
        wanted = {
            "state": parse.convert(state, FlagState),
            "kind": parse.convert(kind, FlagKind | None),
            "board": None if leaderboard is None else self._catalog.live(leaderboard).number,
            "subject": None if player_id is None else self._clerk.digest(checked_player(player_id)),
        }
        before, n = (HIGHEST, ""), limits.MODERATION_PER_PAGE
        if cursor is not None:
            before = cursors.unpack(cursor, tuple[Number, Digest])
        found = flags.page(self._sql, {name: it for name, it in wanted.items() if it is not None}, before, n + 1)
        page = [shown(it, live.board) for it in found[:n] if (live := self._catalog.by_number.get(it.board))]
        return Flags(page, cursors.pack((found[n - 1].created_at, found[n - 1].id)) if len(found) > n else None)

    def get(self, flag_id: str) -> Flag:
        """One flag, with its result's replay."""
        flag, board = self._find(flag_id)
        evidence = annexes.evidence(self._sql, [flag.position or 0], replays=True)
        return shown(flag, board, evidence.get(flag.position or 0, Evidence()).replay)

    def approve(self, flag_id: str, reason: str = "", *, by: str = LIBRARY) -> Flag:
        """The result is honest. A held one now counts; a refused one does not, as it was never stored."""
        self._clerk.record(partial(self._deciding, flag_id, deed(by, "approve", reason)))
        return shown(*self._find(flag_id))

    def reject(self, flag_id: str, reason: str = "", *, by: str = LIBRARY) -> Flag:
        """The result is voided."""
        self._clerk.record(partial(self._deciding, flag_id, deed(by, "reject", reason)))
        return shown(*self._find(flag_id))

    def _find(self, flag_id: str) -> tuple[StoredFlag, Board]:
        self._catalog.check_running()
        flag = flags.find(self._sql, flag_id) if flag_id.isascii() and flag_id.isalnum() else None
        if flag is None or (live := self._catalog.by_number.get(flag.board)) is None:
            raise NotFound(f"there is no flag {errors.shown(flag_id)}")
        return flag, live.board

    def _deciding(self, flag_id: str, done: Deed) -> Decision | None:
        (flag, board), approves = self._find(flag_id), done.action == "approve"
        if flag.state == ("approved" if approves else "rejected"):
            return None
        if flag.state != "open":
            raise Conflict(f"the flag is already {flag.state}; void its result or undo that void instead")
        live, stored = self._catalog.live(board.id), self._clerk.log.history.at([flag.position or 0])
        positions = [row.position for row in stored if not live.is_settled(row)]
        is_void = exclusions.VOID in exclusions.among(self._sql, positions).values()
        void_id = secrets.token_hex(8) if positions and not approves and not is_void else None
        own_hold = exclusions.UNVERIFIED if flag.kind == "replay" else exclusions.HELD

        def write(transaction: Sql, event: int) -> None:
            (flags.approve if approves else flags.reject)(transaction, flag)
            holds = [own_hold] if approves else [exclusions.HELD, exclusions.UNVERIFIED]
            exclusions.lift(transaction, positions, holds, event)
            if void_id:
                exclusions.void(transaction, positions, event, void_id)

        changes = positions and (flag.is_held or not approves)
        done = done._replace(board=board.id, subject=flag.subject, match=flag.match, flag_id=flag.id, void_id=void_id)
        return self._clerk.recounting({board.id: [flag.player]} if changes else {}, [done], write)


def shown(flag: StoredFlag, board: Board, replay: bytes | None = None) -> Flag:
    return Flag(
        flag.id,
        flag.kind,
        flag.state,
        "refused" if flag.position is None else "held" if flag.is_held else "counted",
        flag.reason,
        board.id,
        flag.player,
        flag.match,
        board.score_of(flag.score),
        from_micros(flag.finished_at),
        from_micros(flag.created_at),
        decoded(flag.metadata),
        stats_in(flag.stats),
        flag.replay_url,
        replay,
        board.subscore_of(flag.score),
    )
