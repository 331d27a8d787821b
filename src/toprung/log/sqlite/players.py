"""Keeps the `players` table and the roster in step."""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw
import numpy as np

from toprung.log.sqlite.database import Database, columns_of, insert
from toprung.roster import Roster

_STEP = 100_000
_READ = columns_of("id", "(SELECT id FROM players WHERE number >= ? ORDER BY number LIMIT ?)")


class Players:
    """The roster may run ahead of the table: a failed commit leaves its new players to the next one."""

    def __init__(self, database: Database, roster: Roster) -> None:
        self._database = database
        self.roster = roster
        self.stored = 0

    def load(self) -> None:
        """Add the stored players that the roster lacks."""
        while ids := self._database.columns(_READ, len(self.roster), _STEP)[0]:
            self.roster.add(ids)
        self.stored = len(self.roster)

    @contextmanager
    def transaction(self) -> Iterator[apsw.Connection]:
        """A transaction that may name any player in the roster."""
        with self._database.transaction() as connection:
            yield connection
            count = len(self.roster)
            if count > self.stored:
                numbers = np.arange(self.stored, count)
                insert(connection, "players", [numbers.tolist(), self.roster.ids(numbers)])
        self.stored = count
