"""Friend lists and names, by player number."""

import numpy as np

from toprung.log.sqlite.database import Database, as_json, columns_of
from toprung.log.sqlite.players import Players

_NAMES = columns_of("key, name", "json_each(?) CROSS JOIN profiles ON player = value")


class SqlitePeople:
    def __init__(self, database: Database, players: Players) -> None:
        self._database, self._players, self._roster = database, players, players.roster

    def friends(self, player_id: str) -> list[str]:
        rows = self._database.rows("SELECT friends FROM friends WHERE player = ?", self._roster.find(player_id))
        return self._roster.ids(np.frombuffer(rows[0][0], "<i4").astype(np.int64)) if rows else []

    def set_friends(self, lists: dict[str, list[str]]) -> None:
        with self._players.transaction() as connection:
            for player_id, friends in lists.items():
                numbers = self._roster.add([player_id, *friends])
                values = int(numbers[0]), numbers[1:].astype("<i4").tobytes()
                connection.execute("REPLACE INTO friends VALUES (?, ?)", values)

    def names(self, player_ids: list[str]) -> list[str | None]:
        numbers = as_json(self._roster.find_many(player_ids).tolist())
        found = dict(zip(*self._database.columns(_NAMES, numbers), strict=True))
        return list(map(found.get, range(len(player_ids))))

    def set_names(self, names: dict[str, str | None]) -> None:
        with self._players.transaction() as connection:
            for player, name in zip(self._roster.add(list(names)).tolist(), names.values(), strict=True):
                if name is None:
                    connection.execute("DELETE FROM profiles WHERE player = ?", (player,))
                else:
                    connection.execute("REPLACE INTO profiles VALUES (?, ?)", (player, name))
