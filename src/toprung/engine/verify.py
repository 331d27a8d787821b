"""Compares a live index with rankings counted afresh from the log.

The index goes on changing. So each piece of it comes with its log position, and the fresh count is brought to exactly
that position before the two are compared.
"""

from itertools import zip_longest
from typing import Protocol

from toprung.engine.listed import order_in
from toprung.engine.live import LiveBoard
from toprung.engine.projection import Projection
from toprung.index.interface import Key, Name, Order, Rows, keys_in
from toprung.index.memory import MemoryIndex
from toprung.model.status import Verification
from toprung.native.jit import Ints

_PIECE = 2000
_MOST_DIFFERENCES = 20


class Part(Protocol):
    """A whole index, or a shard of one. Each read begins with its log position."""

    def rankings(self) -> list[tuple[int, Name]]: ...

    def rows(self, shelf: int, name: Name, after: Key | None, n: int) -> tuple[int, set[int], Rows]:
        """With the ranking's size, by each structure that holds it."""

    def keys(self, shelf: int, name: Name, player_ids: list[str]) -> tuple[int, Ints, Ints]: ...


class Comparison:
    def __init__(self) -> None:
        self._standings = 0
        self._differences: list[str] = []

    def outcome(self) -> Verification:
        return Verification(not self._differences, self._standings, self._differences[:_MOST_DIFFERENCES])

    def add(self, expected: Projection[MemoryIndex], part: Part, where: str = "") -> None:
        boards = {shelf: live for live in expected.boards.values() for shelf in (live.shelf, live.seat_shelf)}
        due = [(shelf, name) for shelf, orders in expected.index.shelves.items() for name in orders]
        for shelf, name in dict.fromkeys([*due, *part.rankings()]):
            if shelf in boards and (difference := self._compare(expected, part, boards[shelf], shelf, name)):
                self._differences.append(
                    f"{' '.join(filter(None, [boards[shelf].board.id, *name]))}{where}: {difference}"
                )

    def _compare(
        self, expected: Projection[MemoryIndex], part: Part, live: LiveBoard, shelf: int, name: Name
    ) -> str | None:
        """The first difference in one ranking."""

        def right_at(position: int) -> Order | None:
            expected.catch_up(position)
            is_live = expected.by_number.get(live.number) is live and name[0] in {"all", *live.ledger.periods}
            return order_in(expected.index, shelf, name) if is_live else None

        after = None
        while True:
            position, sizes, rows = part.rows(shelf, name, after, _PIECE)
            if (right := right_at(position)) is None:
                return None
            if sizes != {len(right)}:
                return f"the index has {min(sizes - {len(right)}):,} players and the log {len(right):,}"
            keys = keys_in(rows)
            for ours, theirs in zip_longest(keys, keys_in(right.rows_after(after, _PIECE))):
                if ours != theirs:
                    return f"player {(theirs or ours)[2]!r} is out of place"
            if not keys:
                return None
            position, *found = part.keys(shelf, name, rows[0])
            if (right := right_at(position)) is None:
                return None
            (majors, minors), (right_majors, right_minors) = found, right.keys(rows[0])
            if (wrong := (majors != right_majors) | (minors != right_minors)).any():
                return f"player {rows[0][wrong.argmax()]!r} has another score or time"
            self._standings, after = self._standings + len(keys), keys[-1]
