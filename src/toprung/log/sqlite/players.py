"""Keeps the `players` table and the roster in step.

An erased player's number is *leaving* until the next checkpoint begins. Then, unless they are back, its id is emptied.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw
import numpy as np

from toprung.log.interface import Sql
from toprung.log.sqlite.database import Database, columns_of, insert
from toprung.native.frames import Damaged
from toprung.native.jit import Ints
from toprung.roster import Roster
from toprung.roster.roster import tombstone

_STEP = 100_000
_READ = columns_of("id", "(SELECT id FROM players WHERE number >= ? ORDER BY number LIMIT ?)")
_LEFT = """
    DELETE FROM leaving WHERE position NOT IN (SELECT position FROM erasures WHERE traces IS NOT NULL)
    RETURNING player, position
"""


class Players:
    """The roster may run ahead of the table: a failed commit leaves its new players to the next one."""

    def __init__(self, database: Database, roster: Roster) -> None:
        self._database = database
        self.roster = roster
        self.stored = 0
        self._may_be_leaving = {player for (player,) in database.rows("SELECT player FROM leaving")}

    def load(self) -> None:
        """Add the stored players that the roster lacks."""
        while ids := self._database.columns(_READ, first := len(self.roster), _STEP)[0]:
            self.roster.add(ids if all(ids) else [it or tombstone(number) for number, it in enumerate(ids, first)])
            if len(self.roster) < first + len(ids):
                raise Damaged("it names a player who has been erased and has come back since")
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

    def leave(self, transaction: Sql, player: int, event: int) -> None:
        transaction.change("REPLACE INTO leaving VALUES (?, ?)", player, event)
        self._may_be_leaving.add(player)

    def keep(self, connection: apsw.Connection, players: Ints) -> None:
        """These are named again."""
        for player in self._may_be_leaving and self._may_be_leaving.intersection(players.tolist()):
            connection.execute("DELETE FROM leaving WHERE player = ?", (player,))

    def let_go(self, heads: Ints) -> list[str]:
        """Empty the ids of those who have left and not played since, and return them."""
        if not self._may_be_leaving:
            return []
        with self._database.atomically() as transaction:
            left = dict(transaction.change(_LEFT))
            gone = [player for player, event in left.items() if heads[player] < event]
            transaction.change("UPDATE players SET id = '' WHERE number = ANY ($1)", gone)
        self._may_be_leaving -= left.keys()
        return self.roster.ids(np.array(gone, np.int64))
