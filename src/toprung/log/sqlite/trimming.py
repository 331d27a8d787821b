"""Deleting results without breaking their players' chains.

A row stays as a stub, on board 0, only if it leads to an older row that is kept. It takes the place of any stubs on the
way there, so they do not pile up.
"""

import msgspec

from toprung.log.interface import Sql
from toprung.log.sqlite.database import as_json, columns_of

STUB = 0

_LINKS = columns_of("position, board, previous", "json_each(?) CROSS JOIN results ON position = value")
_DELETE = "DELETE FROM results WHERE position IN (SELECT value FROM json_each(?))"
_TO_STUBS = f"""
    UPDATE results SET previous = value->>1, board = {STUB}, match = '', score = 0, attributes = NULL, metadata = NULL
    FROM json_each(?) WHERE position = value->>0
"""


def delete(transaction: Sql, positions: list[int]) -> None:
    going, links, wanted = set(positions), dict[int, int](), positions
    kept = set()
    while wanted:
        found = list(zip(*map(msgspec.json.decode, transaction.rows(_LINKS, as_json(wanted))[0]), strict=True))
        passed = {position: older for position, board, older in found if position in going or board == STUB}
        kept |= {position for position, *_ in found if position not in passed}
        links |= passed
        wanted = [older for older in passed.values() if older and older not in links]
    stubs = {}
    for position in links.keys() - links.values():  # the newest of each run
        older = position
        while older in links:
            older = links[older]
        if older in kept:
            stubs[position] = older
    transaction.change(_DELETE, as_json(sorted(links.keys() - stubs.keys())))
    transaction.change(_TO_STUBS, as_json(list(stubs.items())))
