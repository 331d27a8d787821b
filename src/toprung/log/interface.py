"""What the engine needs of a log."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import msgspec

from toprung.log.records import Batch, Event, Mark, Played, Row, Stored
from toprung.model.errors import Unavailable
from toprung.model.periods import Span
from toprung.native.frames import FrameReader, FrameWriter
from toprung.native.jit import Ints

READ_STEP = 20_000  # positions
Address = tuple[int, str, int, str]  # of a final ranking: a board's number, a period, a revision, and a segment or ""
ALWAYS = -(2**63), 2**63 - 1
FOR_GOOD = 2**63 - 1  # as the position at which something ends


class Stale(Exception):
    """Nothing was stored, as the log has an event that the writer had not seen."""


class Lost(Unavailable):
    """What this node holds in memory no longer matches the log."""


class Head(NamedTuple):
    """How far the log has got, and how often the tables that nodes cache have changed."""

    position: int
    keys: int = 0
    names: int = 0


class Appended(NamedTuple):
    after: int  # the position before the new rows
    repeats: dict[int, int]  # the first score of each row that was there already, by index
    batch: Batch | None  # the new rows that count
    added: int = 0

    @property
    def end(self) -> int:
        return self.after + self.added


class Cut(NamedTuple):
    """How far a log's own structures in memory had got at one moment."""

    players: int | None = None  # how many of the roster's numbers it has stored, if it stores them
    generations: int = 0


class Sql(Protocol):
    """For SQL that both databases speak. A table is `toprung.name`, a parameter `$1` and a list `= ANY ($1)`."""

    def rows(self, query: str, *parameters: Any) -> Sequence[Any]: ...

    def change(self, statement: str, *parameters: Any) -> Sequence[Any]:
        """Commit and sync one statement, and return its rows."""

    def change_each(self, statement: str, parameters: Sequence[Sequence[Any]]) -> None: ...

    def atomically(self) -> AbstractContextManager[Sql]:
        """Its statements are committed together, on leaving."""


Also = Callable[[Sql, int], None]  # what is stored in one transaction with an event, given its position


class Lease(Protocol):
    """A job that one node at a time should do."""

    def keep(self) -> int | None:
        """Take or renew it. Return the fence, a number above every earlier holder's, or None if another has it."""

    def give_up(self) -> None: ...


class People(Protocol):
    """Friend lists and names."""

    def friends(self, player_id: str) -> list[str]: ...
    def friend_lists(self, player_ids: list[str]) -> list[list[str]]: ...

    def set_friends(self, lists: dict[str, list[str]]) -> None: ...
    def names(self, player_ids: list[str]) -> Sequence[str | None]: ...
    def set_names(self, names: dict[str, str | None]) -> None: ...

    def erase(self, transaction: Sql, player_id: str, event: int) -> None:
        """Delete their own list and name."""

    def unlist(self, player_id: str) -> None:
        """Take them off everyone's list."""


class History(Protocol):
    def page(self, board: int | None, player_id: str, start: int | None, n: int) -> tuple[list[Stored], int]:
        """Up to `n` of a player's results, last received first, and the position to go on from, or 0."""

    def with_metadata(self, board: int, times: dict[str, int]) -> list[tuple[str, Stored]]:
        """These players' results that have metadata and finished at the time given for each."""

    def of_players(self, player_ids: Sequence[str]) -> list[Played]:
        """All their results, on all boards and in the log's order."""

    def in_match(self, board: int, player_id: str, match: str) -> list[Played]:
        """The result, if it can be found with no search of the player's history."""

    def boards(self, player_ids: Sequence[str]) -> list[tuple[int, str]]:
        """Where each has results."""

    def at(self, positions: list[int]) -> list[Played]:
        """Those that are still there."""

    def oldest(self, after: int, n: int) -> list[Played]:
        """The first results past a position, on all boards."""

    def texts(self, board: int, start: int, stop: int) -> dict[int, tuple[str, str | None]]:
        """What a `Batch` leaves out of a board's results: each one's match and metadata, by position."""

    def delete(self, transaction: Sql, positions: list[int]) -> None: ...


class Checkpoints(Protocol):
    """Holds the newest whole checkpoint."""

    share: float  # one is due when replay would cost as much as setting this share of the index's keys

    def reading(self) -> AbstractContextManager[FrameReader | None]: ...

    def writing(self, unless_past: int | None) -> AbstractContextManager[FrameWriter | None]:
        """Gives None if another node is writing one, or has written one since the position `unless_past`."""

    def discard(self) -> None:
        """Forget the one that was last read."""

    def tidy(self) -> None:
        """Delete any that are no longer of use."""


class Log(Protocol):
    """Any thread may read. A write names the last event that its writer has `seen`, or else raises `Stale`."""

    seed: int  # the secret behind every hash
    mark: Mark  # the last entry that this node knows of
    sql: Sql
    people: People
    history: History
    checkpoints: Checkpoints

    def append(self, rows: Sequence[Row], seen: int) -> Appended:
        """Store and sync the rows that are new. Their times of arrival are put off if need be, so that they rise."""

    def append_event(self, event: Event, now: int, seen: int, also: Also | None = None) -> int: ...

    def stored_scores(self, rows: Sequence[Row]) -> dict[int, int]:
        """The score of each row that is there already, by index. For the thread that appends."""

    def alone(self) -> AbstractContextManager[object]:
        """Keep other nodes from appending, until this thread has."""

    def head(self) -> Head: ...

    def wait(self, seconds: float, *, for_own: bool) -> bool:
        """Wait for news from another node, or with `for_own`, from any; and say whether there was some."""

    def interrupt(self) -> None:
        """End a wait that would last longer than it was asked to."""

    def holds(self, mark: Mark) -> bool:
        """Whether it has that entry, or may have deleted it."""

    def lease(self, name: str) -> Lease: ...

    def secret(self, name: str) -> str | None:
        """The secret that all nodes share under `name`, made on first use; None if there are no other nodes."""

    def results(self, start: int, stop: int, board: int | None = None, during: Span = ALWAYS) -> Batch:
        """From one position up to another, on one board or on all, and finished in a span; valid or not."""

    def ids(self, players: Ints | Sequence[str]) -> Sequence[str]:
        """Of a batch's players."""

    def final_blocks(self, address: Address, numbers: list[int]) -> Sequence[bytes | None]:
        """See finals.py. Reads that wait together may be one query."""

    def has_players(self, player_ids: Sequence[str]) -> Sequence[bool]:
        """Whether each one's results are among those that it gives; a view of one shard has only some."""

    def events(self, after: int, until: int) -> Iterator[tuple[int, Event]]: ...

    def let_go(self, erased: Collection[str]) -> Collection[str]:
        """The erased ids that a roster need not keep for the log's sake."""

    def flush(self) -> None:
        """Leave nothing that has been deleted in files of Toprung's own."""

    def cut(self) -> Cut: ...

    def save(self, file: FrameWriter, cut: Cut) -> None:
        """Write the log's own part of a checkpoint."""

    def load(self, file: FrameReader) -> None: ...

    def recover(self, after: int) -> None:
        """Bring what `load` gave, or nothing if `after` is 0, up to date."""


def events_in(sql: Sql, after: int, until: int) -> Iterator[tuple[int, Event]]:
    query = "SELECT position, event FROM toprung.events WHERE position > $1 AND position <= $2 ORDER BY 1 LIMIT $3"
    while after < until:
        rows = sql.rows(query, after, until, READ_STEP)
        for position, event in rows:
            yield position, msgspec.json.decode(event, type=Event)
        after = rows[-1][0] if len(rows) == READ_STEP else until
