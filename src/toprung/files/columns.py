"""Finds the columns that an import needs: by an option, or else by their usual names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from toprung.model.errors import Invalid, shown

NONE = "none"  # as an option: leave this out, whatever the file has

# Groups of names, likeliest first. Two columns from one group are ambiguous.
_USUAL = {
    "player": "playerid | userid accountid ownerid memberid steamid playfabid uid"
    " | player user member username playername gamertag nickname athlete | id name",
    "score": "score | points highscore bestscore totalscore statvalue | total value result"
    " | time duration laptime seconds",
    "subscore": "subscore secondscore tiebreaker",
    "match": "matchid | match roundid runid sessionid resultid",
    "finished-at": "finishedat achievedat | playedat endedat endtime submittedat timestamp datetime | date"
    " | updatedat updatetime | createdat createtime | time | year",
    "friend": "friendid friendids friend friends",
    "name": "displayname | name playername nickname gamertag username",
}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`Player ID`, `playerId` and `player_id` are one name, and so are `Time (s)` and `time`."""
    return re.sub(r"\(.*\)\s*$|[\W_]", "", name.casefold()) or name.strip()


class Wanted:
    def __init__(self, needed: Sequence[str], optional: Sequence[str], given: Mapping[str, str | None]) -> None:
        """A role is named after its option. One with no usual names is looked for under its own."""
        self._needed, self._given = needed, {role: name for role, name in given.items() if name is not None}
        self._roles = [role for role in (*needed, *optional) if self._given.get(role) != NONE or role in needed]

    def likeness(self, names: Sequence[str]) -> float:
        """From 0 to 1: the share of the needed columns that a row would have, as the header."""
        return sum(bool(self._candidates(role, names)) for role in self._needed) / len(self._needed)

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """The index of the column for each role that has one."""
        if not any(names):
            raise Invalid("the file is empty")
        found: dict[str, int] = {}
        for role in sorted(self._roles, key=lambda role: role not in self._given):
            is_usual = role in _USUAL and role not in self._given
            own = self._candidates(role, names, found.values() if is_usual else ())
            if len(own) > 1:  # in a file of names, `name` is no rival to `id`
                spoken_for = [self._candidates(other, names) for other in self._needed if other != role]
                own = [i for i in own if [i] not in spoken_for] or own
            option = f"--{role}" if role in _USUAL else f"--attribute {role.removeprefix('attribute ')}=COLUMN"
            if len(own) > 1:
                either = " and ".join(shown(names[i]) for i in own[:3])
                raise Invalid(f"the columns {either} could each be the {role}; choose with {option}, or rename one")
            if own:
                found[role] = own[0]
            elif role in self._given:
                raise Invalid(f"there is no column {shown(self._given[role])}; the file has {_listed(names)}")
            elif role in self._needed:
                raise Invalid(f"no column looks like the {role}; choose one of {_listed(names)} with {option}")
        return found

    def _candidates(self, role: str, names: Sequence[str], taken: Iterable[int] = ()) -> list[int]:
        given, free = self._given.get(role), [i for i in range(len(names)) if i not in taken]
        if exact := [i for i in free if names[i] == given]:
            return exact
        own = [[plain(role.removeprefix("attribute ") if given is None else given)]]
        groups = [group.split() for group in _USUAL[role].split("|")] if given is None and role in _USUAL else own
        return next(filter(None, ([i for i in free if plain(names[i]) in group] for group in groups)), [])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(shown(name) for name in names[:20] if name)
