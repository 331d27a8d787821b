"""What the database says of the Redis index: which copies there are, how far each has got, and who updates them."""

from typing import Literal, NamedTuple

from toprung.log.postgres.database import Database

LEASE_SECONDS = 3

# Numbers come from the clock, so that none is used twice even if the database loses its last commits.
_NOW = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
_EXPIRY = f"clock_timestamp() + interval '{LEASE_SECONDS} seconds'"
_TAKE = f"""
    UPDATE toprung.lease SET fence = greatest(fence + 1, {_NOW}), expires_at = {_EXPIRY}
    WHERE expires_at < clock_timestamp() RETURNING fence
"""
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
            INSERT INTO toprung.generations SELECT {_NOW}, $1, 'building', 0
            WHERE NOT ($2 AND EXISTS (SELECT FROM toprung.generations WHERE state = 'live'))
            ON CONFLICT DO NOTHING RETURNING id
        """
        return next((int(number) for (number,) in self._database.change(statement, shards, if_none)), None)

    def publish(self, generation: int, position: int) -> None:
        self._database.rows(_PUBLISH, generation, position)

    def switch_to(self, generation: int) -> None:
        with self._database.borrowed() as connection, connection.transaction():
            wanted = "SELECT FROM toprung.generations WHERE id = $1 AND state = 'building' FOR UPDATE"
            if connection.execute(wanted, [generation]).rowcount:
                connection.execute("UPDATE toprung.generations SET state = 'retired' WHERE state = 'live'")
                connection.execute("UPDATE toprung.generations SET state = 'live' WHERE id = $1", [generation])
                connection.execute("NOTIFY toprung")

    def replace(self, generation: Generation) -> None:
        """Take a copy out of service at once, and ask for another."""
        self._database.change("UPDATE toprung.generations SET state = 'retired' WHERE id = $1", generation.id)
        self.begin(generation.shards, if_none=True)

    def forget(self, generation: int) -> None:
        self._database.change("DELETE FROM toprung.generations WHERE id = $1", generation)

    def take_lease(self) -> int | None:
        """Become the updater, unless there is one. Return the fence, a number above every earlier updater's."""
        return next((int(fence) for (fence,) in self._database.change(_TAKE)), None)

    def renew_lease(self, fence: int) -> bool:
        statement = f"UPDATE toprung.lease SET expires_at = {_EXPIRY} WHERE fence = $1 AND isfinite(expires_at)"
        return bool(self._database.change(f"{statement} RETURNING fence", fence))

    def give_up_lease(self, fence: int) -> None:
        self._database.change("UPDATE toprung.lease SET expires_at = '-infinity' WHERE fence = $1", fence)
