"""What a backup holds. A test checks that every table of either back end is named here.

Columns are those that both back ends have, by name. Players go by id, and a friend list has one id a line.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from toprung.native.frames import Damaged

_SMALL, _LARGE = 5000, 100  # rows to a piece, by how long one row can be

# In the order of the file. Hashes need the seed, so that comes first.
TABLES = {
    "installation": 1,
    "secrets": _SMALL,
    "results": _SMALL,
    "events": _LARGE,
    "exclusions": _SMALL,
    "evidence": _LARGE,
    "friends": _LARGE,
    "profiles": _SMALL,
    "keys": _LARGE,
    "set_aside": _LARGE,
    "finals": _LARGE,
    "final_blocks": _LARGE,
    "holds": _SMALL,
    "imports": _SMALL,
    "bases": _SMALL,
    "trims": _SMALL,
    "webhooks": _SMALL,
    "outbox": _LARGE,
    "leaders": _SMALL,
    "subjects": _SMALL,
    "flags": _SMALL,
    "bans": _SMALL,
    "audit": _SMALL,
    "seats": _SMALL,
    "tournaments": _SMALL,
    "entrants": _SMALL,
    "moves": _LARGE,
    "erased": _LARGE,
    "erasures": _LARGE,
}

# What a restore works out again, or what belongs to the nodes and indexes of the time.
LEFT_OUT = {"players", "leaving", "head", "versions", "leases", "generations", "checkpoints", "checkpoint_parts"}

# An erasure that has been scrubbed keeps the id only for the nodes that are running, which a restore does not have.
CONDITIONS = {"erasures": "traces IS NOT NULL"}


class Piece(Struct, array_like=True, gc=False):
    """Some rows of one table."""

    table: str
    columns: dict[str, list[Any]]

    def __post_init__(self) -> None:
        if self.table not in TABLES or len(set(map(len, self.columns.values()))) != 1:
            raise Damaged("it has rows that belong to no table")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def in_order(self, names: Sequence[str]) -> list[list[Any]]:
        if self.columns.keys() != set(names):
            raise Damaged(f"its table {self.table} has other columns")
        return [self.columns[name] for name in names]
