"""Registered matches. They are only ever looked up, so hashes are stored and no ids."""

from collections.abc import Sequence

from toprung.log.interface import Sql
from toprung.log.trust import subjects

Seat = tuple[str, str]  # a match and a player; or with "" for the player, the match itself


def _key(seed: int, board: int, seat: Seat) -> int:
    return int(subjects.digest(seed, board, *seat)[:16], 16) - 2**63


def add(sql: Sql, seed: int, board: int, seats: Sequence[Seat], started_at: int) -> None:
    """A seat that is there already keeps its time."""
    rows = sorted((_key(seed, board, seat), board, started_at) for seat in seats)
    sql.change_each("INSERT INTO toprung.seats VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", rows)


def starts(sql: Sql, seed: int, board: int, seats: Sequence[Seat]) -> dict[Seat, int]:
    by_key = {_key(seed, board, seat): seat for seat in seats}
    found = sql.rows("SELECT seat, started_at FROM toprung.seats WHERE seat = ANY ($1)", list(by_key))
    return {by_key[key]: started_at for key, started_at in found}
