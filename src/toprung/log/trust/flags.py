"""The review queue. A flag's id comes from what it says, so one that is raised again is still one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from toprung.log.interface import Sql
from toprung.log.records import Doubt, Evidence, Row
from toprung.log.trust import subjects
from toprung.model.periods import Span
from toprung.model.trust import FlagKind, FlagState


class StoredFlag(NamedTuple):
    id: str
    board: int
    subject: str
    position: int | None  # None if the result was refused
    kind: FlagKind
    state: FlagState
    is_held: int
    is_unsent: int  # to a verifier
    reason: str
    match: str
    score: int
    finished_at: int
    created_at: int
    metadata: str | None
    stats: str | None
    replay_url: str | None
    player: str


_WRITTEN = ", ".join(f"${i + 1}" for i in range(len(StoredFlag._fields) - 1))
_READ = "SELECT f.*, player FROM toprung.flags AS f JOIN toprung.subjects USING (subject)"
_AWAITED = "state = 'open' AND (is_held = 1 OR kind = 'replay')"


def add(transaction: Sql, seed: int, doubted: Sequence[tuple[int | None, Row, Doubt]]) -> None:
    digests, values = subjects.name(transaction, seed, {row.player_id for _, row, _ in doubted}), []
    for position, row, (kind, reason, is_held) in doubted:
        flag_id = subjects.digest(seed, row.board, row.player_id, row.match_id, row.score, kind)[:20]
        stats, replay_url, _ = row.annex.evidence if row.annex else Evidence()
        head = flag_id, row.board, digests[row.player_id], position, kind, "open", int(is_held), int(kind == "replay")
        result = row.match_id, row.score, row.finished_at, row.received_at, row.metadata, stats, replay_url
        values.append((*head, reason, *result))
    statement = f"INSERT INTO toprung.flags VALUES ({_WRITTEN}) ON CONFLICT DO NOTHING"
    transaction.change_each(statement, sorted(values, key=lambda it: it[0]))


def find(sql: Sql, flag_id: str) -> StoredFlag | None:
    return next((StoredFlag(*row) for row in sql.rows(f"{_READ} WHERE id = $1", flag_id)), None)


def page(sql: Sql, wanted: Mapping[str, object], before: tuple[int, str], n: int) -> list[StoredFlag]:
    """The newest whose columns have the wanted values."""
    conditions = "".join(f" AND {column} = ${i}" for i, column in enumerate(wanted, 4))
    query = f"{_READ} WHERE (created_at, id) < ($1, $2){conditions} ORDER BY created_at DESC, id DESC LIMIT $3"
    return [StoredFlag(*row) for row in sql.rows(query, *before, n, *wanted.values())]


def of_subjects(sql: Sql, digests: list[str], board: int, kind: FlagKind) -> set[tuple[str, int, int]]:
    """The subject, score and time of each."""
    query = (
        "SELECT subject, score, finished_at FROM toprung.flags WHERE subject = ANY ($1) AND board = $2 AND kind = $3"
    )
    return set(sql.rows(query, digests, board, kind))


def approve(transaction: Sql, flag: StoredFlag) -> None:
    transaction.change("UPDATE toprung.flags SET state = 'approved', is_unsent = 0 WHERE id = $1", flag.id)


def reject(transaction: Sql, flag: StoredFlag) -> None:
    """With it, any other open flag on its result."""
    where = "subject = $1 AND state = 'open' AND (id = $2 OR position = $3)"
    statement = f"UPDATE toprung.flags SET state = 'rejected', is_unsent = 0 WHERE {where}"
    transaction.change(statement, flag.subject, flag.id, flag.position)


def boards_awaiting(sql: Sql) -> set[int]:
    return {board for (board,) in sql.rows(f"SELECT DISTINCT board FROM toprung.flags WHERE {_AWAITED}")}


def awaited(sql: Sql, board: int, during: Span) -> int:
    """How many results of a period have yet to get the verdict that its closing waits for."""
    where = f"{_AWAITED} AND board = $1 AND finished_at >= $2 AND finished_at < $3"
    return int(sql.rows(f"SELECT count(*) FROM toprung.flags WHERE {where}", board, *during)[0][0])


def boards_with_unsent(sql: Sql) -> list[int]:
    return [board for (board,) in sql.rows("SELECT DISTINCT board FROM toprung.flags WHERE is_unsent = 1")]


def take_unsent(transaction: Sql, board: int, n: int) -> list[StoredFlag]:
    some = "SELECT id FROM toprung.flags WHERE is_unsent = 1 AND board = $1 ORDER BY created_at LIMIT $2"
    taken = transaction.change(f"UPDATE toprung.flags SET is_unsent = 0 WHERE id IN ({some}) RETURNING id", board, n)
    return [StoredFlag(*row) for row in transaction.rows(f"{_READ} WHERE id = ANY ($1)", [it for (it,) in taken])]
