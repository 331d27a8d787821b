"""Base standings: what a board's trimmed results came to, for all time. A replay counts these in their place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toprung.log.interface import READ_STEP, Sql
from toprung.log.records import Batch, ints

UNCOUNTED = "?"  # as a segment: it only says, for an erasure, that the player was on the board


class Base(NamedTuple):
    board: int
    player: str
    segment: str  # or "" for the whole ranking
    score: int
    achieved_at: int
    moved: int  # see fold.py


class Trims(NamedTuple):
    steps: int  # taken so far
    position: int  # from before this, the log cannot be followed: what came next may be gone


def trims(sql: Sql) -> Trims:
    return Trims(*sql.rows("SELECT steps, position FROM toprung.trims")[0])


def of_board(sql: Sql, board: int) -> Iterator[list[Base]]:
    query = "SELECT * FROM toprung.bases WHERE board = $1 AND (player, segment) > ($2, $3) ORDER BY 2, 3 LIMIT $4"
    after = "", ""
    while page := [Base(*row) for row in sql.rows(query, board, *after, READ_STEP)]:
        yield page
        after = page[-1].player, page[-1].segment


def of_players(sql: Sql, player_ids: Sequence[str]) -> list[Base]:
    return [Base(*row) for row in sql.rows("SELECT * FROM toprung.bases WHERE player = ANY ($1)", list(player_ids))]


def as_results(bases: Sequence[Base]) -> Batch:
    """Timeless results that come to these, each with its segment for attributes. A total back at 0 takes two."""
    pairs = [(base, score) for base in bases for score in ([1, -1] if base.moved and not base.score else [base.score])]
    own, scores = [base for base, _ in pairs], ints([score for _, score in pairs])
    boards, players, segments = [it.board for it in own], [it.player for it in own], [it.segment or None for it in own]
    return Batch(scores * 0, boards, players, scores, ints([it.achieved_at for it in own]), [True] * len(own), segments)


def take_turn(transaction: Sql) -> None:
    """Keep trimming and erasures waiting until this transaction ends."""
    transaction.change("UPDATE toprung.trims SET steps = steps")


def take_step(transaction: Sql, seen: Trims, position: int, bases: Sequence[Base]) -> bool:
    """Store the bases, unless someone else has trimmed since `seen`. The caller then deletes the results."""
    claim = "UPDATE toprung.trims SET steps = steps + 1, position = $2 WHERE steps = $1 RETURNING 1"
    if not transaction.change(claim, seen.steps, max(position, seen.position)):
        return False
    replace = "score = excluded.score, achieved_at = excluded.achieved_at, moved = excluded.moved"
    upsert = f"VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (board, player, segment) DO UPDATE SET {replace}"
    transaction.change_each(f"INSERT INTO toprung.bases {upsert}", sorted(bases))
    return True
