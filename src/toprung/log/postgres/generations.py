"""What the database says of the Redis index: which copies there are, and how far each has got."""

from typing import Literal, NamedTuple

from toprung.log.postgres.database import Database
from toprung.log.postgres.lease import NOW

# Losing this in a crash only makes readers accept an older index, so it waits for no sync.
_PUBLISH = """
    UPDATE toprung.generations SET position = $2 WHERE id = $1 AND position < $2
    RETURNING pg_notify('toprung', '') IS NULL, set_config('synchronous_commit', 'off', true)
"""


class Generation(NamedTuple):
    id: int
    shards: int
    state: Literal["building", "live", "retired"]
    position: int


class Generations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Generation]:
        return [Generation(*row) for row in self._database.rows("SELECT * FROM toprung.generations ORDER BY id")]

    def begin(self, shards: int, *, if_none: bool = False) -> int | None:
        """Ask for a new copy, and return its id; or None if one is being built already."""
        statement = f"""
            INSERT INTO toprung.generations SELECT {NOW}, $1, 'building', 0
            WHERE NOT ($2 AND EXISTS (SELECT FROM toprung.generations WHERE state = 'live'))
            ON CONFLICT DO NOTHING RETURNING id
        """
        return next((int(number) for (number,) in self._database.change(statement, shards, if_none)), None)

    def publish(self, generation: int, position: int) -> None:
        self._database.rows(_PUBLISH, generation, position)

    def switch_to(self, generation: int) -> None:
        """Unless the live one has got further: what has been readable must stay so."""
        with self._database.atomically() as transaction:
            locked = "SELECT * FROM toprung.generations WHERE state <> 'retired' ORDER BY id FOR UPDATE"
            both = [Generation(*row) for row in transaction.rows(locked)]
            own = next((it for it in both if it.id == generation and it.state == "building"), None)
            if own and own.position == max(it.position for it in both):
                transaction.change("UPDATE toprung.generations SET state = 'retired' WHERE state = 'live'")
                transaction.change("UPDATE toprung.generations SET state = 'live' WHERE id = $1", generation)
                transaction.change("NOTIFY toprung")

    def replace(self, generation: Generation) -> None:
        """Take a copy out of service at once, and ask for another."""
        self._database.change("UPDATE toprung.generations SET state = 'retired' WHERE id = $1", generation.id)
        self.begin(generation.shards, if_none=True)

    def forget(self, generation: int) -> None:
        self._database.change("DELETE FROM toprung.generations WHERE id = $1", generation)
