"""What answers carry from the database and not from the index: friends, names, metadata and past results."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from toprung.engine import cursors, marks
from toprung.engine.live import LiveBoard, second_of
from toprung.index.interface import Name
from toprung.log import annexes, exclusions
from toprung.log.interface import Log
from toprung.log.names import Names
from toprung.log.records import Evidence, Stored
from toprung.model.answers import Entry, History, PastResult, Standing
from toprung.model.boards import Board
from toprung.model.scores import HIGHEST, Score
from toprung.model.times import from_micros, to_micros

_Position = Annotated[int, Meta(ge=1, le=HIGHEST)]


class Details:
    def __init__(self, log: Log, names: Names, friends: Callable[[str], list[str]]) -> None:
        self._history, self._sql, self.names, self.friends = log.history, log.sql, names, friends

    def add(self, entries: Sequence[Entry | Standing], live: LiveBoard, name: Name, metadata: bool) -> None:
        if self.names.any:
            for entry, known_as in zip(entries, self.names.of([e.player_id for e in entries]), strict=True):
                entry.name = known_as
        if metadata:
            ranked = {entry.player_id: to_micros(entry.achieved_at) for entry in entries if entry.achieved_at}
            rows, found = defaultdict(list), self._history.with_metadata(live.number, ranked)
            excluded = exclusions.among(self._sql, [row.position for _, row in found])
            for player_id, row in found:
                if row.position not in excluded:
                    rows[player_id].append(row)
            for entry in entries:
                entry.metadata = _metadata_behind(entry, rows[entry.player_id], live, name)

    def history(self, live: LiveBoard, player_id: str, n: int, cursor: str | None) -> History:
        start = None if cursor is None else cursors.unpack(cursor, _Position)
        rows, resume = self._history.page(live.number, player_id, start, n)
        return History(self.past_results(rows, {live.number: live.board}), cursors.pack(resume) if resume else None)

    def past_results(self, rows: list[Stored], boards: Mapping[int, Board], *, whole: bool = False) -> list[PastResult]:
        """With `whole`, each has its replay and names its board."""
        positions, results = [row.position for row in rows], []
        causes, evidence = exclusions.among(self._sql, positions), annexes.evidence(self._sql, positions, replays=whole)
        for row in rows:
            board, cause = boards[row.board], causes.get(row.position)
            stats, replay_url, replay = evidence.get(row.position, Evidence())
            past = PastResult(
                row.match,
                board.score_of(row.score),
                from_micros(row.finished_at),
                from_micros(row.received_at),
                bool(row.timeless),
                marks.attributes_in(row.attributes),
                decoded(row.metadata),
                exclusions.HELD if cause == exclusions.UNVERIFIED else cause,
                stats_in(stats),
                replay_url,
                replay,
                board.id if whole else None,
                board.subscore_of(row.score),
                marks.left_out_of(row.attributes) or None,
            )
            results.append(past)
        return results


def _metadata_behind(entry: Entry | Standing, rows: list[Stored], live: LiveBoard, name: Name) -> Any:
    """Of the results at `achieved_at`, take the one that made the standing; of several, the first by match id."""
    rows = [row for row in rows if name in live.rankings_of(second_of(row), row.attributes)]
    pair = entry.score, entry.subscore
    if live.board.operator != "sum":
        rows = [row for row in rows if (live.board.score_of(row.score), live.board.subscore_of(row.score)) == pair]
    elif any(pair):
        rows = [row for row in rows if row.score]
    return decoded(min(rows, key=lambda row: row.match).metadata) if rows else None


def decoded(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def stats_in(text: str | None) -> dict[str, Score] | None:
    return None if text is None else msgspec.json.decode(text, type=dict[str, Score])
