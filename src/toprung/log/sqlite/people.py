"""Friend lists and names, by player number."""

import numpy as np

from toprung.log.interface import Sql
from toprung.log.sqlite.database import Database, as_json, columns_of
from toprung.log.sqlite.players import Players
from toprung.roster import NOBODY

_NAMES = columns_of("key, name", "json_each(?) CROSS JOIN profiles ON player = value")
_LISTING = "SELECT player FROM friends WHERE player >= ? AND player < ? AND instr(friends, ?)"
_SCAN_STEP = 100_000


class SqlitePeople:
    def __init__(self, database: Database, players: Players) -> None:
        self._database, self._players, self._roster = database, players, players.roster

    def friends(self, player_id: str) -> list[str]:
        rows = self._database.rows("SELECT friends FROM friends WHERE player = ?", self._roster.find(player_id))
        return self._roster.ids(np.frombuffer(rows[0][0], "<i4").astype(np.int64)) if rows else []

    def set_friends(self, lists: dict[str, list[str]]) -> None:
        with self._players.transaction() as connection:
            for player_id, friends in lists.items():
                self._players.keep(connection, numbers := self._roster.add([player_id, *friends]))
                values = int(numbers[0]), numbers[1:].astype("<i4").tobytes()
                connection.execute("REPLACE INTO friends VALUES (?, ?)", values)

    def names(self, player_ids: list[str]) -> list[str | None]:
        numbers = as_json(self._roster.find_many(player_ids).tolist())
        found = dict(zip(*self._database.columns(_NAMES, numbers), strict=True))
        return list(map(found.get, range(len(player_ids))))

    def set_names(self, names: dict[str, str | None]) -> None:
        with self._players.transaction() as connection:
            self._players.keep(connection, numbers := self._roster.add(list(names)))
            for player, name in zip(numbers.tolist(), names.values(), strict=True):
                if name is None:
                    connection.execute("DELETE FROM profiles WHERE player = ?", (player,))
                else:
                    connection.execute("REPLACE INTO profiles VALUES (?, ?)", (player, name))

    def erase(self, transaction: Sql, player_id: str, event: int) -> None:
        if (player := self._roster.find(player_id)) != NOBODY:
            transaction.change("DELETE FROM friends WHERE player = ?", player)
            transaction.change("DELETE FROM profiles WHERE player = ?", player)
            self._players.leave(transaction, player, event)

    def unlist(self, player_id: str) -> None:
        """It reads every list. An index for this would cost a random write for each friend that is set."""
        player = self._roster.find(player_id)
        for start in range(0, 0 if player == NOBODY else len(self._roster), _SCAN_STEP):
            if owners := self._database.rows(_LISTING, start, start + _SCAN_STEP, player.to_bytes(4, "little")):
                with self._database.atomically() as transaction:
                    query = "SELECT player, friends FROM friends WHERE player = ANY ($1)"
                    for owner, packed in transaction.rows(query, [owner for (owner,) in owners]):
                        friends = np.frombuffer(packed, "<i4")
                        rest = friends[friends != player].tobytes()
                        transaction.change("UPDATE friends SET friends = ? WHERE player = ?", rest, owner)
