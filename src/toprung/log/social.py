"""Friend lists and names. They stay on disk, behind a cache."""

from collections.abc import Sequence

import numpy as np

from toprung.log.database import Database, as_json, columns_of
from toprung.log.players import Players

_CACHED_NAMES = 50_000
_NAMES = columns_of("key, name", "json_each(?) CROSS JOIN profiles ON player = value")


class Social:
    def __init__(self, database: Database, players: Players) -> None:
        self._database, self._players, self._roster = database, players, players.roster
        self._names: dict[str, str | None] = {}
        self.has_names = bool(database.rows("SELECT 1 FROM profiles LIMIT 1"))

    def friends(self, player_id: str) -> list[str]:
        rows = self._database.rows("SELECT friends FROM friends WHERE player = ?", self._roster.find(player_id))
        return self._roster.ids(np.frombuffer(rows[0][0], "<i4").astype(np.int64)) if rows else []

    def set_friends(self, lists: Sequence[tuple[str, list[str]]]) -> None:
        with self._players.transaction() as connection:
            for player_id, friends in lists:
                numbers = self._roster.add([player_id, *friends])
                values = int(numbers[0]), numbers[1:].astype("<i4").tobytes()
                connection.execute("REPLACE INTO friends VALUES (?, ?)", values)

    def names(self, player_ids: Sequence[str]) -> list[str | None]:
        if len(self._names) > _CACHED_NAMES:
            self._names = {}
        cache = self._names
        if missing := [player_id for player_id in player_ids if player_id not in cache]:
            numbers = as_json(self._roster.find_many(missing).tolist())
            found = dict(zip(*self._database.columns(_NAMES, numbers), strict=True))
            for i, player_id in enumerate(missing):
                cache.setdefault(player_id, found.get(i))  # a name set since our read is already there, and stays
        return [cache[player_id] for player_id in player_ids]

    def set_names(self, names: Sequence[tuple[str, str | None]]) -> None:
        with self._players.transaction() as connection:
            for player, (_, name) in zip(self._roster.add([n[0] for n in names]).tolist(), names, strict=True):
                if name is None:
                    connection.execute("DELETE FROM profiles WHERE player = ?", (player,))
                else:
                    connection.execute("REPLACE INTO profiles VALUES (?, ?)", (player, name))
        self._names = {} if len(self._names) > _CACHED_NAMES else self._names
        self._names.update(names)
        self.has_names = True
