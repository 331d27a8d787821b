"""Kafka records that could not be counted, kept with the reason. Their origin identifies them."""

from collections.abc import Sequence
from typing import NamedTuple

from toprung.log.interface import Sql


class Refused(NamedTuple):
    topic: str
    part: int
    record: int
    published_at: int
    value: bytes
    reason: str


ERASED = "its player has been erased"
_KEY = "topic, part, record, published_at"


def put(sql: Sql, records: Sequence[Refused]) -> None:
    values = f"($1, $2, $3, $4, $5, $6) ON CONFLICT ({_KEY}) DO UPDATE SET reason = excluded.reason"
    sql.change_each(f"INSERT INTO toprung.set_aside VALUES {values}", sorted(records))


def among(sql: Sql, topic: str, part: int, first: int, last: int) -> set[tuple[int, int]]:
    """The offsets and times of those in a stretch of a partition. The time tells apart a topic that was made again."""
    query = "SELECT record, published_at FROM toprung.set_aside WHERE topic = $1 AND part = $2"
    return set(sql.rows(f"{query} AND record BETWEEN $3 AND $4", topic, part, first, last))


def page(sql: Sql, after: tuple[str, int, int, int] | None, n: int) -> list[Refused]:
    query = f"SELECT * FROM toprung.set_aside WHERE ({_KEY}) > ($1, $2, $3, $4) ORDER BY {_KEY} LIMIT $5"
    return [Refused(*row) for row in sql.rows(query, *(after or ("", 0, 0, 0)), n)]


def count(sql: Sql) -> int:
    return int(sql.rows("SELECT count(*) FROM toprung.set_aside")[0][0])


def remove(sql: Sql, records: Sequence[Refused]) -> None:
    sql.change_each(f"DELETE FROM toprung.set_aside WHERE ({_KEY}) = ($1, $2, $3, $4)", [it[:4] for it in records])


def blank(sql: Sql, records: Sequence[Refused]) -> None:
    """Their rows stay, so that a replay of the topic passes over them."""
    statement = f"UPDATE toprung.set_aside SET value = $5, reason = $6 WHERE ({_KEY}) = ($1, $2, $3, $4)"
    sql.change_each(statement, [(*it[:4], b"", ERASED) for it in records])


def clear(sql: Sql) -> None:
    sql.change("DELETE FROM toprung.set_aside")
