"""Bans, each with the stretch of the log that it holds for. A lifted one stays, for replays."""

from collections.abc import Sequence
from typing import NamedTuple

from toprung.log.interface import FOR_GOOD, Sql
from toprung.log.trust import subjects

EVERYWHERE, ERASING = 0, -1  # as a board; the second is everywhere too, for as long as an erasure takes


class StoredBan(NamedTuple):
    subject: str
    board: int
    since: int
    until: int
    tag: int
    is_shadow: int
    created_at: int
    reason: str


def add(transaction: Sql, bans: Sequence[StoredBan]) -> None:
    transaction.change_each("INSERT INTO toprung.bans VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", bans)


def lift(transaction: Sql, bans: Sequence[StoredBan], event: int) -> None:
    statement = "UPDATE toprung.bans SET until = $4 WHERE (subject, board, since) = ($1, $2, $3)"
    transaction.change_each(statement, [(*ban[:3], event) for ban in bans])


def exist(sql: Sql) -> bool:
    return bool(sql.rows("SELECT 1 FROM toprung.bans LIMIT 1"))


def of(sql: Sql, seed: int, player_ids: Sequence[str], as_of: int = FOR_GOOD - 1) -> dict[str, list[StoredBan]]:
    """The bans of those who have any."""
    tags, by_subject = subjects.tags(seed, player_ids), dict[str, list[StoredBan]]()
    query = "SELECT * FROM toprung.bans WHERE tag = ANY ($1) AND since <= $2 AND until > $2"
    for ban in (found := [StoredBan(*row) for row in sql.rows(query, sorted(set(tags)), as_of)]):
        by_subject.setdefault(ban.subject, []).append(ban)
    met = {ban.tag for ban in found}
    digests = {it: subjects.digest(seed, it) for it, tag in zip(player_ids, tags, strict=True) if tag in met}
    return {player_id: by_subject[digest] for player_id, digest in digests.items() if digest in by_subject}


def on_board(bans: Sequence[StoredBan], board: int) -> list[StoredBan]:
    return [ban for ban in bans if ban.board in (EVERYWHERE, ERASING, board)]


def page(sql: Sql, before: tuple[int, str], n: int) -> list[tuple[StoredBan, str | None]]:
    """The newest in force, each with its player's id."""
    query = f"""
        SELECT b.*, player FROM toprung.bans AS b LEFT JOIN toprung.subjects USING (subject)
        WHERE until = {FOR_GOOD} AND (since, subject) < ($1, $2) ORDER BY since DESC, subject DESC LIMIT $3
    """
    return [(StoredBan(*row), player) for *row, player in sql.rows(query, *before, n)]


def tags(sql: Sql) -> list[tuple[int, int]]:
    """Of those in force, each with whether it is a shadow ban."""
    return list(sql.rows(f"SELECT tag, is_shadow FROM toprung.bans WHERE until = {FOR_GOOD}"))
