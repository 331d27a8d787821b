"""Sources of results that closing waits for. Each says how far it has got: all that it had by then is in the log."""

from toprung.log.interface import Sql


def place(sql: Sql, name: str, caught_up_to: int) -> None:
    newer = "ON CONFLICT (name) DO UPDATE SET caught_up_to = $2 WHERE $2 > h.caught_up_to"
    sql.change(f"INSERT INTO toprung.holds AS h VALUES ($1, $2) {newer}", name, caught_up_to)


def every(sql: Sql) -> dict[str, int]:
    return dict(sql.rows("SELECT name, caught_up_to FROM toprung.holds ORDER BY name"))


def release(sql: Sql, name: str) -> bool:
    return bool(sql.change("DELETE FROM toprung.holds WHERE name = $1 RETURNING 1", name))
