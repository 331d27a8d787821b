"""From the rows of a file to friendships and names."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

from toprung.files.cells import ids_in, read_each
from toprung.files.loads import Load, described
from toprung.files.sheets import Sheet
from toprung.model import limits
from toprung.model.text import are_plain, checked_player, checked_text

Pair = tuple[str, str]  # a player, and a friend or a name


def pairs(sheet: Sheet, role: str) -> Iterator[Load[Pair]]:
    """A row has one friend, or in a format with lists, any number."""
    for chunk in sheet.chunks():
        roles, faults, lines = sheet.wanted.find(chunk.names), dict(chunk.faults), chunk.lines
        players, others = chunk.cells(roles["player"]), chunk.cells(roles[role])
        if role == "friend" and list in set(map(type, others)):
            rows = zip(lines, players, others, strict=True)
            flat = [(line, player, it) for line, player, own in rows for it in (own if type(own) is list else [own])]
            lines, players, others = zip(*flat, strict=True) if flat else ((), (), ())
        check = checked_player if role == "friend" else lambda name: checked_text("name", name, limits.NAME_BYTES)
        columns = (
            _checked("player", players, checked_player, lines, faults),
            _checked(role, others, check, lines, faults),
        )
        are_good = [line not in faults for line in lines]
        good, good_lines = list(compress(zip(*columns, strict=True), are_good)), list(compress(lines, are_good))
        for start in range(0, len(good) or 1, step := limits.BATCH // 2):  # a mutual pair changes two lists
            some = slice(start, start + step)
            yield Load(good[some], good_lines[some], {} if start else faults, chunk.done, described(chunk.names, roles))


def _checked(
    what: str, cells: Sequence[Any], check: Callable[[Any], str], lines: Sequence[int], faults: dict[int, str]
) -> Sequence[Any]:
    ids = ids_in(what, cells, lines, faults)
    return ids if are_plain(ids) else read_each(ids, check, lines, faults)


def friend_lists(friendships: list[Pair], is_mutual: bool) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for player, friend in friendships:
        lists.setdefault(player, []).append(friend)
        if is_mutual:
            lists.setdefault(friend, []).append(player)
    return lists
