"""Changes to friend lists and names, many players to a commit."""

from collections.abc import Mapping, Sequence
from functools import partial

from toprung.engine.writer import Writer
from toprung.log.interface import Log
from toprung.log.names import Names
from toprung.model import limits
from toprung.model.errors import Conflict, Invalid
from toprung.model.text import Id, checked_player, checked_players, checked_text


class PeopleEditor:
    def __init__(self, log: Log, names: Names, writer: Writer, has_friends_service: bool) -> None:
        self._people, self._names, self._writer = log.people, names, writer
        self._has_friends_service = has_friends_service

    def set_friends(self, player_id: Id, friends: Sequence[Id]) -> list[str]:
        unique = list(dict.fromkeys(self._checked(friends)))
        self._writer.ask(self._set_lists, (checked_player(player_id), unique), 1 + len(unique) // 10)
        return unique

    def add_friends(self, lists: Mapping[str, Sequence[Id]]) -> None:
        players = list(checked_players("friends", list(lists), limits.BATCH))
        limits.within("the number of friends in one call", sum(map(len, lists.values())), 0, limits.FRIENDSHIPS)
        self._writer.call(partial(self._extend_lists, players, list(map(self._checked, lists.values()))))

    def _checked(self, friends: Sequence[Id]) -> Sequence[str]:
        if self._has_friends_service:
            raise Conflict("friends come from the friends service, and cannot be set here")
        return checked_players("friends", friends, limits.FRIENDS)

    def _set_lists(self, lists: list[tuple[str, list[str]]]) -> None:
        self._people.set_friends(dict(lists))

    def _extend_lists(self, players: list[str], additions: list[Sequence[str]]) -> None:
        changed = {}
        for player, old, more in zip(players, self._people.friend_lists(players), additions, strict=True):
            if len(new := list(dict.fromkeys([*old, *more]))) > limits.FRIENDS:
                raise Invalid(f"{player!r} would have more than {limits.FRIENDS:,} friends")
            if new != old:
                changed[player] = new
        if changed:
            self._people.set_friends(changed)

    def set_names(self, names: Mapping[str, str | None]) -> None:
        players = checked_players("names", list(names), limits.BATCH)
        texts = [None if it is None else checked_text("name", it, limits.NAME_BYTES) for it in names.values()]
        if players:
            self._writer.ask(self._set_names, dict(zip(players, texts, strict=True)), len(players))

    def _set_names(self, requests: list[dict[str, str | None]]) -> None:
        self._names.set({player: name for names in requests for player, name in names.items()})
