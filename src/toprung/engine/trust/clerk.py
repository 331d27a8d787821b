"""Logs what a moderator decides: one event, its rows and its entries in the audit log, all in one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from toprung.engine import cursors
from toprung.engine.catalog import Catalog
from toprung.engine.editor import Editor
from toprung.log.interface import Also, Sql
from toprung.log.records import Event, Recounted
from toprung.log.trust import audit, subjects
from toprung.log.trust.audit import Deed
from toprung.model import limits
from toprung.model.scores import HIGHEST
from toprung.model.text import checked_board_id, checked_player, checked_text
from toprung.model.times import from_micros
from toprung.model.trust import Action, Audit, AuditEntry

Decision = tuple[Event, Also]
Number = Annotated[int, Meta(ge=0, le=HIGHEST)]
Digest = Annotated[str, Meta(pattern="^[0-9a-f]*$")]

LIBRARY = "the library"  # as an actor
PLAYERS_A_STEP = 100  # results wait while they are counted again


def deed(by: str, action: Action, reason: str) -> Deed:
    reason = reason and checked_text("reason", reason, limits.REASON_BYTES)
    return Deed(checked_text("by", by, limits.REASON_BYTES), action, reason)


class Clerk:
    def __init__(self, catalog: Catalog, editor: Editor, clock: Callable[[], int]) -> None:
        self.catalog, self.log, self.sql, self.clock = catalog, catalog.log, catalog.log.sql, clock
        self.record, self.wait_until = editor.record_with, editor.wait_until

    def digest(self, player_id: str) -> str:
        return subjects.digest(self.log.seed, player_id)

    def recounting(
        self, players: Mapping[str, Iterable[str]], deeds: Sequence[Deed], write: Also, named: Iterable[str] = ()
    ) -> tuple[Recounted, Also]:
        """Count these players again, by board id, once `write` has changed what counts. Deeds may name others too."""

        def also(transaction: Sql, event: int) -> None:
            subjects.name(transaction, self.log.seed, {*own for own in (named, *players.values())})
            write(transaction, event)
            audit.add(transaction, event, self.clock(), deeds)

        return Recounted({board: sorted(map(self.digest, own)) for board, own in players.items()}), also

    def audit(self, player_id: str | int | None, leaderboard: str | None, cursor: str | None, n: int) -> Audit:
        self.catalog.check_running()
        wanted: dict[str, str] = {} if leaderboard is None else {"board": checked_board_id(leaderboard)}
        if player_id is not None:
            wanted["subject"] = self.digest(checked_player(player_id))
        before = (HIGHEST, 0) if cursor is None else cursors.unpack(cursor, tuple[Number, Number])
        found = audit.page(self.sql, wanted, before, n + 1)
        entries = [
            AuditEntry(from_micros(it.at), *it.deed[:4], it.player, *it.deed[5:])  # a digest gives way to its player
            for it in found[:n]
        ]
        return Audit(entries, cursors.pack(found[n - 1][:2]) if len(found) > n else None)
