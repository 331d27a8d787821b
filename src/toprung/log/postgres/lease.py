"""A job that one node holds at a time, for a few seconds past its last sign of life."""

from contextlib import suppress
from time import monotonic

from toprung.log.interface import Sql
from toprung.model.errors import Unavailable

LEASE_SECONDS = 3
_RETRY_SECONDS = 0.2

# Numbers come from the clock, so that none is used twice even if the database loses its last commits.
NOW = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
_EXPIRY = f"clock_timestamp() + interval '{LEASE_SECONDS} seconds'"
_TAKE = f"""
    UPDATE toprung.leases SET fence = greatest(fence + 1, {NOW}), expires_at = {_EXPIRY}
    WHERE name = $1 AND expires_at < clock_timestamp() RETURNING fence
"""
_RENEW = f"UPDATE toprung.leases SET expires_at = {_EXPIRY} WHERE name = $1 AND fence = $2 RETURNING fence"
_GIVE_UP = "UPDATE toprung.leases SET expires_at = '-infinity' WHERE name = $1 AND fence = $2"


class PostgresLease:
    def __init__(self, sql: Sql, name: str) -> None:
        self._sql, self._name = sql, name
        self.fence: int | None = None
        self._next_try = 0.0

    def keep(self) -> int | None:
        if monotonic() > self._next_try:
            rows = (
                self._sql.change(_RENEW, self._name, self.fence) if self.fence else self._sql.change(_TAKE, self._name)
            )
            self.fence = rows[0][0] if rows else None
            self._next_try = monotonic() + (LEASE_SECONDS / 4 if self.fence else _RETRY_SECONDS)
        return self.fence

    def give_up(self) -> None:
        fence, self.fence, self._next_try = self.fence, None, monotonic() + 2 * _RETRY_SECONDS  # others try first
        if fence:
            with suppress(Unavailable):  # then it runs out
                self._sql.change(_GIVE_UP, self._name, fence)
