"""Friend lists and names. Reads that wait together are one query."""

from collections.abc import Sequence
from functools import partial

from toprung.gather import Source
from toprung.log.interface import Sql
from toprung.log.postgres.database import Database

_PAIRS = r"unnest(string_to_array($1, E'\n'), $2::text[]) AS new (player, value)"
_SET_FRIENDS = f"""
    INSERT INTO toprung.friends SELECT * FROM {_PAIRS} ORDER BY player
    ON CONFLICT (player) DO UPDATE SET friends = excluded.friends
"""
_SET_NAMES = f"""
    WITH gone AS (DELETE FROM toprung.profiles WHERE player IN (SELECT player FROM {_PAIRS} WHERE value IS NULL))
    INSERT INTO toprung.profiles SELECT * FROM {_PAIRS} WHERE value IS NOT NULL
    ON CONFLICT (player) DO UPDATE SET name = excluded.name
"""
_UNLIST = r"""
    UPDATE toprung.friends SET friends = array_to_string(array_remove(string_to_array(friends, E'\n'), $1), E'\n')
    WHERE toprung.hashes(friends) @> toprung.hashes($1)
"""


class PostgresPeople:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._friends = Source(partial(self._look_up, "player, friends FROM toprung.friends"))
        self._names = Source(partial(self._look_up, "player, name FROM toprung.profiles"))

    def _look_up(self, what: str, player_ids: list[str]) -> list[str | None]:
        query = rf"SELECT {what} WHERE player = ANY (string_to_array($1, E'\n'))"
        return list(map(dict(self._database.rows(query, "\n".join(player_ids))).get, player_ids))

    def friends(self, player_id: str) -> list[str]:
        return self.friend_lists([player_id])[0]

    def friend_lists(self, player_ids: list[str]) -> list[list[str]]:
        return [lines.split("\n") if lines else [] for lines in self._friends.ask(player_ids)]

    def set_friends(self, lists: dict[str, list[str]]) -> None:
        self._database.change(_SET_FRIENDS, "\n".join(lists), list(map("\n".join, lists.values())))

    def names(self, player_ids: list[str]) -> Sequence[str | None]:
        return self._names.ask(player_ids)

    def set_names(self, names: dict[str, str | None]) -> None:
        self._database.change(_SET_NAMES, "\n".join(names), list(names.values()))

    def erase(self, transaction: Sql, player_id: str, event: int) -> None:
        transaction.change("DELETE FROM toprung.friends WHERE player = $1", player_id)
        transaction.change("DELETE FROM toprung.profiles WHERE player = $1", player_id)

    def unlist(self, player_id: str) -> None:
        self._database.change(_UNLIST, player_id)
