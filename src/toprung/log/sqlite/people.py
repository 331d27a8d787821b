"""Friend lists and names, by player number."""

from itertools import accumulate, chain, pairwise

import numpy as np

from toprung.log.interface import Sql
from toprung.log.sqlite.damage import damaged
from toprung.log.sqlite.database import Database, Session, as_json, columns_of, insert
from toprung.log.sqlite.players import Players
from toprung.model.errors import Unavailable
from toprung.roster import NOBODY

_NAMES = columns_of("key, name", "json_each(?) CROSS JOIN profiles ON player = value")
_LISTING = "SELECT player FROM friends WHERE player >= ? AND player < ? AND instr(friends, ?)"
_SCAN_STEP = 100_000


class SqlitePeople:
    def __init__(self, database: Database, players: Players) -> None:
        self._database, self._players, self._roster = database, players, players.roster

    def friends(self, player_id: str) -> list[str]:
        rows = self._database.rows("SELECT friends FROM friends WHERE player = ?", self._roster.find(player_id))
        return self._ids_in(rows[0][0]) if rows else []

    def friend_lists(self, player_ids: list[str]) -> list[list[str]]:
        numbers = self._roster.find_many(player_ids).tolist()
        found = dict(self._database.rows("SELECT player, friends FROM friends WHERE player = ANY ($1)", numbers))
        return [self._ids_in(found[number]) if number in found else [] for number in numbers]

    def _ids_in(self, packed: bytes) -> list[str]:
        if packed.endswith(bytes(8)):  # nobody is listed twice
            raise Unavailable(damaged("a friend list ends in zeros"))
        return self._roster.ids(np.frombuffer(packed, "<i4").astype(np.int64))

    def set_friends(self, lists: dict[str, list[str]]) -> None:
        with self._players.transaction() as connection:
            numbers = self._roster.add([*lists, *chain.from_iterable(lists.values())])
            self._players.keep(connection, numbers)
            packed, ends = numbers.astype("<i4").tobytes(), accumulate(map(len, lists.values()), initial=len(lists))
            own = [packed[4 * start : 4 * stop] for start, stop in pairwise(ends)]
            insert(connection, "friends", [numbers[: len(lists)].tolist(), own], "REPLACE")

    def names(self, player_ids: list[str]) -> list[str | None]:
        numbers = as_json(self._roster.find_many(player_ids).tolist())
        found = dict(zip(*self._database.columns(_NAMES, numbers), strict=True))
        return list(map(found.get, range(len(player_ids))))

    def set_names(self, names: dict[str, str | None]) -> None:
        with self._players.transaction() as connection:
            self._players.keep(connection, numbers := self._roster.add(list(names)))
            insert(connection, "profiles", [numbers.tolist(), [name or "" for name in names.values()]], "REPLACE")
            if nameless := [it for it, name in zip(numbers.tolist(), names.values(), strict=True) if name is None]:
                Session(connection).change("DELETE FROM profiles WHERE player = ANY ($1)", nameless)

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
