"""What answers carry from the database and not from the index: friends, names, metadata and past results."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from toprung.engine import cursors
from toprung.engine.live import LiveBoard, second_of
from toprung.index.interface import Name
from toprung.log.interface import Log
from toprung.log.names import Names
from toprung.log.records import Stored
from toprung.model.answers import Entry, History, PastResult, Standing
from toprung.model.scores import HIGHEST, from_units
from toprung.model.times import from_micros, to_micros

_Position = Annotated[int, Meta(ge=1, le=HIGHEST)]


class Details:
    def __init__(self, log: Log, names: Names, friends: Callable[[str], list[str]]) -> None:
        self._history, self.names, self.friends = log.history, names, friends

    def add(self, entries: Sequence[Entry | Standing], live: LiveBoard, name: Name, metadata: bool) -> None:
        if self.names.any:
            for entry, known_as in zip(entries, self.names.of([e.player_id for e in entries]), strict=True):
                entry.name = known_as
        if metadata:
            ranked = {entry.player_id: to_micros(entry.achieved_at) for entry in entries if entry.achieved_at}
            rows = defaultdict(list)
            for player_id, row in self._history.with_metadata(live.number, ranked):
                rows[player_id].append(row)
            for entry in entries:
                entry.metadata = _metadata_behind(entry, rows[entry.player_id], live, name)

    def history(self, live: LiveBoard, player_id: str, n: int, cursor: str | None) -> History:
        start = None if cursor is None else cursors.unpack(cursor, _Position)
        rows, resume = self._history.page(live.number, player_id, start, n)
        results = [
            PastResult(
                row.match,
                from_units(row.score, live.board.decimals),
                from_micros(row.finished_at),
                from_micros(row.received_at),
                bool(row.timeless),
                _decoded(row.attributes),
                _decoded(row.metadata),
                row.flag,
            )
            for row in rows
        ]
        return History(results, cursors.pack(resume) if resume else None)


def _metadata_behind(entry: Entry | Standing, rows: list[Stored], live: LiveBoard, name: Name) -> Any:
    """Of the results at `achieved_at`, take the one that made the standing; of several, the first by match id."""
    rows = [row for row in rows if name in live.rankings_of(second_of(row), row.attributes)]
    if live.board.operator != "sum":
        rows = [row for row in rows if from_units(row.score, live.board.decimals) == entry.score]
    elif entry.score:
        rows = [row for row in rows if row.score]
    return _decoded(min(rows, key=lambda row: row.match).metadata) if rows else None


def _decoded(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)
