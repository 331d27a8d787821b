"""What the log holds. Results and events share one run of positions, from 1."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from toprung.model.boards import Board
from toprung.model.contests import League, Tournament
from toprung.model.trust import FlagKind
from toprung.native.hashing import earlier_repeats
from toprung.native.jit import Ints


class Evidence(NamedTuple):
    stats: str | None = None  # JSON
    replay_url: str | None = None
    replay: bytes | None = None


class Doubt(NamedTuple):
    """The makings of a flag."""

    kind: FlagKind
    reason: str
    is_held: bool = False


class Annex(Struct, gc=False):
    """See annexes.py."""

    evidence: Evidence = Evidence()
    exclusions: list[str] = []
    doubts: list[Doubt] = []
    attempts: dict[str, Tournament] = {}  # by period, as is the next
    left_out: dict[str, str] = {}  # with the reason


class Row(Struct, gc=False):
    """A result that passed admission."""

    board: int  # the position of the event that made the board, so a board made again is another
    player_id: str
    match_id: str
    score: int
    finished_at: int
    received_at: int
    timeless: bool
    attributes: str | None  # JSON
    metadata: str | None  # JSON
    is_timed: bool  # if not, `finished_at` is the time of arrival
    annex: Annex | None = None

    def annexed(self) -> Annex:
        self.annex = self.annex or Annex()
        return self.annex

    @property
    def is_excluded(self) -> bool:
        return bool(self.annex and self.annex.exclusions)


class Batch(NamedTuple):
    """Stored results in log order, as the columns that rankings depend on."""

    positions: Ints
    boards: Sequence[int]
    players: Ints | Sequence[str]  # numbers, from a log that shares the index's roster; otherwise ids
    scores: Ints
    times: Ints
    timeless: Sequence[int]
    attributes: Sequence[str | None]

    def only(self, rows: Ints) -> Batch:
        picked = rows.tolist()
        return Batch._make(it[rows] if isinstance(it, np.ndarray) else [it[i] for i in picked] for it in self)

    def without(self, positions: Iterable[int]) -> Batch:
        gone = list(positions)
        return self.only(np.flatnonzero(~np.isin(self.positions, gone))) if gone else self

    def in_steps(self, step: int) -> list[Batch]:
        if 0 < len(self.positions) <= step:
            return [self]
        return [Batch._make(it[start : start + step] for it in self) for start in range(0, len(self.positions), step)]


class Stored(NamedTuple):
    """A result as a history shows it."""

    position: int
    board: int
    match: str
    score: int
    finished_at: int
    received_at: int
    timeless: int
    attributes: str | None
    metadata: str | None


class Played(Struct, gc=False):
    """A result as moderation and trimming need it."""

    position: int
    board: int
    player: str
    match: str
    score: int
    finished_at: int
    received_at: int
    timeless: int
    attributes: str | None


class Mark(NamedTuple):
    """An entry's position and time of arrival. Times only rise, so a mark tells one history from another."""

    position: int
    stamp: int


def twins(rows: Sequence[Row], hashes: Ints) -> dict[int, int]:
    """For each row that repeats an earlier one of the same commit, that one's index."""
    if earlier_repeats(hashes).max() < 0:
        return {}
    firsts: dict[tuple[int, str, str], int] = {}
    found = {i: firsts.setdefault((row.board, row.player_id, row.match_id), i) for i, row in enumerate(rows)}
    return {i: first for i, first in found.items() if i != first}


def ints(values: Sequence[Any]) -> Ints:
    return np.fromiter(values, np.int64, len(values))


class BoardSet(Struct, tag="board_set"):
    """Makes a board, or gives it settings under which its rankings stay as they are."""

    board: Board


class BoardDeleted(Struct, tag="board_deleted"):
    id: str


class BoardsUsed(Struct, tag="boards_used"):
    """Comes before the first result of a board, segment or period, so that a node which reads no results knows of it.

    It also names the periods of a backfill that still get results, as those close when the results stop.
    """

    segments: dict[str, list[str]]  # by board id, as are all such maps
    periods: dict[str, list[str]]
    at: int


class RefillAsked(Struct, tag="refill_asked"):
    """Settings that need new rankings. Whoever first has those ready logs the outcome."""

    board: Board


class RefillDone(Struct, tag="refill_done"):
    id: str
    segments: list[str]
    periods: list[str]
    at: int


class RefillRefused(Struct, tag="refill_refused"):
    id: str
    is_conflict: bool
    reason: str


class PeriodsClosed(Struct, tag="periods_closed"):
    """No later result counts in these."""

    periods: dict[str, list[str]]
    at: int
    by_admin: bool


class ReissueAsked(Struct, tag="reissue_asked"):
    id: str
    period: str
    revision: int
    at: int


class PeriodsIssued(Struct, tag="periods_issued"):
    """The final standings that were asked for are stored."""

    periods: dict[str, list[str]]


class FinalsChanged(Struct, tag="finals_changed"):
    """Tells nodes to forget what they know of stored final standings."""


class TrimAsked(Struct, tag="trim_asked"):
    """Results that finished by these times are refused from here on, as those stored may be deleted."""

    horizons: dict[str, int]


class TrimDone(Struct, tag="trim_done"):
    positions: dict[str, int]


class Recounted(Struct, tag="recounted", omit_defaults=True):
    """Exclusions or bans change here, so these players' standings are counted again from their history."""

    subjects: dict[str, list[str]]
    banned: list[int] = []  # tags, as are the shadowed
    shadowed: list[int] = []


class Round(Struct, frozen=True):
    """How far one period of a league has got. Seats are numbered through all rounds, and a group is a run of them."""

    period: str
    starts_at: int
    league: League  # the settings when it began
    first: int
    unused: int  # where the next group will begin
    filling: tuple[int, ...]  # each division's next seat
    position: int  # the results up to here have been seen to
    is_over: bool = False


class Seated(Struct, tag="seated"):
    """Gives seats to the players of some results. Naming them so leaves erasure nothing to rewrite."""

    id: str
    round: Round
    positions: list[int] = []
    seats: list[int] = []
    divisions: list[int] = []


class PlayerErased(Struct, tag="player_erased"):
    boards: list[str]
    tag: int


Event = (
    BoardSet | BoardDeleted | BoardsUsed | RefillAsked | RefillDone | RefillRefused
    | PeriodsClosed | ReissueAsked | PeriodsIssued | FinalsChanged | TrimAsked | TrimDone | Recounted | PlayerErased
    | Seated
)  # fmt: skip
