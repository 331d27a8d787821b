"""Who did what, and why. Entries are written with the event that they tell of."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from toprung.log.interface import Sql
from toprung.model.trust import Action


class Deed(NamedTuple):
    actor: str
    action: Action
    reason: str
    board: str | None = None
    subject: str | None = None
    match: str | None = None
    flag_id: str | None = None
    void_id: str | None = None
    results: int | None = None


class Entry(NamedTuple):
    position: int
    number: int
    at: int
    deed: Deed
    player: str | None


def add(transaction: Sql, event: int, now: int, deeds: Sequence[Deed]) -> None:
    marks = ", ".join(f"${i + 1}" for i in range(3 + len(Deed._fields)))
    rows = [(event, number, now, *deed) for number, deed in enumerate(deeds)]
    transaction.change_each(f"INSERT INTO toprung.audit VALUES ({marks})", rows)


def page(sql: Sql, wanted: Mapping[str, object], before: tuple[int, int], n: int) -> list[Entry]:
    """The newest whose columns have the wanted values."""
    conditions = "".join(f" AND {column} = ${i}" for i, column in enumerate(wanted, 4))
    query = f"""
        SELECT a.*, player FROM toprung.audit AS a LEFT JOIN toprung.subjects USING (subject)
        WHERE (position, number) < ($1, $2){conditions} ORDER BY position DESC, number DESC LIMIT $3
    """
    rows = sql.rows(query, *before, n, *wanted.values())
    return [Entry(position, number, at, Deed(*deed), player) for position, number, at, *deed, player in rows]
