"""Erased players: what is kept for good, which is hashes alone, and the work that each erasure has left."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from toprung.log.interface import FOR_GOOD, Sql
from toprung.log.trust import subjects
from toprung.log.trust.bans import ERASING

_RECEIPTS = 100_000  # of a player's latest results


class Erased(NamedTuple):
    at: int
    receipts: bytes  # to know a retry by, if it has no time of its own


class Pending(NamedTuple):
    """Until it is purged, an erasure keeps the id for the nodes that have yet to apply it."""

    position: int
    at: int
    player: str
    traces: str | None  # where final standings may name them, as JSON; None once those are scrubbed


def receipt(seed: int, board: int, player_id: str, match_id: str) -> int:
    return xxh3_64_intdigest(f"{board}\n{player_id}\n{match_id}".encode(), seed % 2**64)


def has_receipt(erased: Erased, wanted: int) -> bool:
    return bool((np.frombuffer(erased.receipts, "<u8") == np.uint64(wanted)).any())


def of(sql: Sql, seed: int, player_ids: Iterable[str]) -> dict[str, Erased]:
    ids = {subjects.digest(seed, player_id): player_id for player_id in player_ids}
    found = sql.rows("SELECT subject, at, receipts FROM toprung.erased WHERE subject = ANY ($1)", list(ids))
    return {ids[subject]: Erased(at, receipts) for subject, at, receipts in found}


def tags(sql: Sql) -> list[int]:
    return [tag for (tag,) in sql.rows("SELECT tag FROM toprung.erased")]


def begin(transaction: Sql, seed: int, erasure: Pending, receipts: Sequence[int]) -> None:
    """Delete what the portable tables hold under the player's id or digest."""
    player, subject = erasure.player, subjects.digest(seed, erasure.player)
    earlier = of(transaction, seed, [player]).get(player, Erased(0, b""))
    at = max(earlier.at, erasure.at)  # the clock may have gone back since
    packed = (earlier.receipts + np.array(receipts, "<u8").tobytes())[-8 * _RECEIPTS :]
    upsert = "VALUES ($1, $2, $3, $4) ON CONFLICT (subject) DO UPDATE SET at = $3, receipts = $4"
    transaction.change(f"INSERT INTO toprung.erased {upsert}", subject, *subjects.tags(seed, [player]), at, packed)
    transaction.change("INSERT INTO toprung.erasures VALUES ($1, $2, $3, $4)", *erasure)
    transaction.change("DELETE FROM toprung.bases WHERE player = $1", player)
    transaction.change("DELETE FROM toprung.flags WHERE subject = $1", subject)
    transaction.change("DELETE FROM toprung.subjects WHERE subject = $1", subject)
    transaction.change("UPDATE toprung.bans SET reason = '' WHERE subject = $1", subject)
    lifted = f"until = $2 WHERE subject = $1 AND board = {ERASING} AND until = {FOR_GOOD}"
    transaction.change(f"UPDATE toprung.bans SET {lifted}", subject, erasure.position)
    unnamed = "subject = NULL, match = NULL, flag_id = NULL, reason = ''"
    transaction.change(f"UPDATE toprung.audit SET {unnamed} WHERE subject = $1", subject)


def pending(sql: Sql) -> list[Pending]:
    return [Pending(*row) for row in sql.rows("SELECT * FROM toprung.erasures ORDER BY position")]


def player_at(sql: Sql, position: int) -> list[str]:
    """Empty once it is purged; by then no replay can have counted them."""
    return [player for (player,) in sql.rows("SELECT player FROM toprung.erasures WHERE position = $1", position)]


def mark_scrubbed(sql: Sql, position: int) -> None:
    sql.change("UPDATE toprung.erasures SET traces = NULL WHERE position = $1", position)


def end(transaction: Sql, until: int) -> None:
    transaction.change("DELETE FROM toprung.erasures WHERE position <= $1", until)
