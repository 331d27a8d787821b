"""The class that library users open, and that the server and the command line stand on."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from itertools import islice
from types import TracebackType
from typing import Any, Self

from msgspec import structs

from toprung.directory import Directory
from toprung.engine.assembly import open_node
from toprung.engine.details import Details
from toprung.engine.editor import Editor
from toprung.engine.keeper import Keeper
from toprung.engine.operations import Operations
from toprung.engine.options import Options
from toprung.engine.ranking import Ranking, standing_in
from toprung.engine.recorder import Recorder
from toprung.engine.writer import Writer
from toprung.log.interface import Appended
from toprung.log.keys import Keys
from toprung.log.names import Names
from toprung.model import limits, parse
from toprung.model.answers import Boards, History, Profile, Standings
from toprung.model.boards import DEFAULT_BOARD, Board
from toprung.model.errors import Invalid, ToprungError, Unavailable
from toprung.model.keys import Key, KeyRole, NewKey
from toprung.model.periods import keys_at, kind_of
from toprung.model.results import Outcome, Result, Submission, Verdict, outcomes
from toprung.model.scores import Score
from toprung.model.text import checked_board_id, checked_player, checked_players, checked_text
from toprung.model.times import SECOND, from_micros
from toprung.services import Services


class Toprung:
    """One node of a leaderboard engine. Any thread may call it, and a write returns once it is readable."""

    def __init__(self, directory: Directory | None, options: Options | None = None, services: Services | None = None):
        """`directory` holds the log, unless `services` names a database. It is released on closing."""
        options, services = options or Options(), services or Services()
        self.clock, self.is_shared = options.clock, services.database is not None
        self._closing = threading.Lock()
        with ExitStack() as undo:
            if directory:
                undo.callback(directory.release)
            self._start(directory, options, services, undo)
            self._let_go = undo.pop_all()

    def _start(self, directory: Directory | None, options: Options, services: Services, undo: ExitStack) -> None:
        storage, self._writer = undo.enter_context(ExitStack()), Writer()
        undo.callback(self._writer.close)
        self._node = node = open_node(directory, services, options, self._writer, storage)
        self._catalog, self._log = node.catalog, node.catalog.log
        storage.callback(setattr, node.catalog, "stopped", "Toprung is closed")
        undo.callback(node.close)
        seen, self._keys, self._names = self._log.head(), Keys(self._log.sql), Names(self._log)
        self._details, self._editor = Details(self._log, self._names), Editor(node, self._writer, self.clock)
        undo.callback(Keeper(node, self._keys, self._names, seen, options.on_lost).close)

        # Where the index is remote, those who wait for it get a lane of their own, and hold up nobody else.
        self._lanes = [(self._writer, Recorder(node, self.clock, self._writer.settle).record)] * 2
        if node.is_remote:
            undo.callback((patient := Writer()).close)
            self._lanes[True] = patient, Recorder(node, self.clock, patient.settle).record
        if self.is_shared:
            from toprung.gather import Gatherer

            undo.callback((gatherer := Gatherer()).close)
            self.gather = gatherer.submit
        if not seen.position:
            self.put_board(DEFAULT_BOARD)
        with suppress(Unavailable):  # writes work while an index catches up
            node.take(Appended(self._log.mark.position, {}, None), wait=True)
        self.operations = Operations(node, self.is_shared, self._record)
        if services.kafka:
            from toprung.ingest.kafka import Consumer

            self.operations.consumer = consumer = Consumer(services.kafka, self._log, self.enqueue)
            undo.callback(consumer.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        """Finish waiting writes and let go of everything. Nothing is lost without it; the next start is slower."""
        with self._closing:
            self._let_go.close()

    def checkpoint(self) -> None:
        """Write a checkpoint of the memory index now. They are also written by themselves."""
        self._node.checkpoint()

    @property
    def version(self) -> int:
        """Changes whenever the answer to a read could have, other than by the date. Raises if none can be given."""
        self._node.check_readable()
        return self._catalog.version + self._names.version

    def check_ready(self) -> None:
        self._node.check_readable()
        bool(self._node.index.order(0, ("all", None), 0))  # asks every shard, if there are any

    def makes_round_trips(self, of_people: bool) -> bool:
        """If so, a read had best go through `gather`. One `of_people` needs friends or a profile."""
        return self.is_shared and (of_people or self._node.is_remote or self._names.any)

    # Results

    def submit(
        self,
        player_id: str | int,
        score: Score | float | str,
        *,
        match_id: str | int,
        leaderboard: str = DEFAULT_BOARD,
        finished_at: datetime | str | None = None,
        timeless: bool = False,
        attributes: Mapping[str, str | int | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Record one result, and tell where it left the player. A refused or conflicting one raises."""
        values = player_id, match_id, score, leaderboard, finished_at, timeless, attributes, metadata
        result = parse.convert(dict(zip(Result.__struct_fields__, values, strict=True)), Result)
        (verdict,) = self._record(Submission([result], wait=True, report=True))
        if isinstance(verdict, ToprungError):
            raise verdict
        return verdict

    def submit_many(self, results: Iterable[Result | Mapping[str, Any]]) -> list[Outcome]:
        """Record any number of results, many to a commit. A bad one is reported in its place, and the rest count."""
        found: list[Outcome] = []
        unread = (structs.asdict(result) if isinstance(result, Result) else result for result in results)
        while batch := parse.each(list(islice(unread, limits.BATCH)), partial(parse.convert, kind=Result)):
            found += outcomes(self._record(Submission(batch, wait=True)))
        return found

    def enqueue(self, submission: Submission, done: Callable[[list[Verdict] | Exception], object]) -> None:
        """Record results without waiting. `done` is called on another thread."""
        writer, record = self._lanes[submission.wait]
        writer.enqueue(record, submission, len(submission.results), done)

    def _record(self, submission: Submission) -> list[Verdict]:
        writer, record = self._lanes[submission.wait]
        return writer.ask(record, submission, len(submission.results))

    # Reads

    def ranking(
        self,
        leaderboard: str = DEFAULT_BOARD,
        *,
        period: str | None = None,
        segment: str | None = None,
        friends_of: str | int | None = None,
        approximate: bool = False,
    ) -> Ranking:
        """A view to read from. `period` is all, daily, weekly, monthly or a key; `segment` is like `country:DE`."""
        return Ranking(self._node, self._details, self.clock, leaderboard, period, segment, friends_of, approximate)

    def standings(
        self,
        player_id: str | int,
        *,
        period: str | None = None,
        cursor: str | None = None,
        leaderboards: Iterable[str] | None = None,
    ) -> Standings:
        """Where the player is ranked, on a page of boards, in `period` or else in every current one."""
        player, now = checked_player(player_id), self.clock() // SECOND
        wanted = None if period is None else kind_of(period)
        reads = []
        with self._catalog.lock:
            page, index = self.boards(cursor=cursor, leaderboards=leaderboards), self._node.index
            for live in filter(None, (self._catalog.boards.get(board.id) for board in page.leaderboards)):
                current = keys_at(now, live.board.timezone)
                for kind in live.board.periods if live.has_results else ():
                    key = current[kind] if period is None or period == kind else period
                    order = index.order(live.shelf, (key, None), live.complete_at) if wanted in (None, kind) else None
                    if order is not None:
                        reads.append(partial(standing_in, live, key, order, player, 0))
            found = index.together(reads)
        return Standings(player, [standing for standing in found if standing.rank], page.next_cursor)

    def history(
        self, player_id: str | int, leaderboard: str = DEFAULT_BOARD, *, n: int = 100, cursor: str | None = None
    ) -> History:
        """The player's results on a board, last received first."""
        limits.within("n", n, 1, limits.PAGE)
        return self._details.history(self._catalog.readable(leaderboard), checked_player(player_id), n, cursor)

    # Boards

    def board(self, leaderboard: str = DEFAULT_BOARD) -> Board:
        return self._catalog.readable(leaderboard).board

    def boards(self, *, cursor: str | None = None, leaderboards: Iterable[str] | None = None) -> Boards:
        """A page of boards in order of id: of all, or of those named."""
        return self._editor.page(cursor, leaderboards)

    def put_board(self, leaderboard: str, /, **settings: object) -> Board:
        """Make a board, or change the given settings of one. New periods, segments or ties are filled from history."""
        return self._editor.put(leaderboard, settings)

    def delete_board(self, leaderboard: str) -> None:
        self._editor.delete(leaderboard)

    # Friends and profiles

    def friends(self, player_id: str | int) -> list[str]:
        self._catalog.check_readable()
        return self._details.friends(checked_player(player_id))

    def set_friends(self, player_id: str | int, friends: Sequence[str | int]) -> list[str]:
        """Replace the player's list. Friendship is one-way."""
        unique = list(dict.fromkeys(checked_players("friends", friends, limits.FRIENDS)))
        self._writer.ask(self._set_friends, (checked_player(player_id), unique), 1 + len(unique) // 10)
        return unique

    def _set_friends(self, lists: list[tuple[str, list[str]]]) -> None:
        self._log.people.set_friends(dict(lists))

    def profile(self, player_id: str | int) -> Profile:
        self._catalog.check_readable()
        player = checked_player(player_id)
        return Profile(player, self._names.of([player])[0])

    def set_name(self, player_id: str | int, name: str | None) -> Profile:
        """Set the name that the player's entries carry, or with None, remove it."""
        player = checked_player(player_id)
        name = None if name is None else checked_text("name", name, limits.NAME_BYTES)
        self._writer.ask(self._set_names, (player, name), 1)
        return Profile(player, name)

    def _set_names(self, names: list[tuple[str, str | None]]) -> None:
        self._names.set(dict(names))

    # Keys

    def secret(self, name: str) -> str | None:
        """A generated secret that all nodes of a shared log have in common; None on an embedded one."""
        return self._log.secret(name)

    def keys(self) -> list[Key]:
        return self._keys.all()

    def find_key(self, secret: str) -> Key | None:
        return self._keys.find(secret)

    def create_key(self, name: str, role: KeyRole, leaderboards: Sequence[str] | None = None) -> NewKey:
        name, role = checked_text("name", name, limits.NAME_BYTES), parse.convert(role, KeyRole)
        if leaderboards is not None:
            if role == "admin":
                raise Invalid("an admin key cannot be limited to leaderboards")
            limits.within("the number of leaderboards", len(leaderboards), 1, limits.KEY_BOARDS)
        reach = None if leaderboards is None else tuple(map(checked_board_id, parse.convert(leaderboards, list[str])))
        return self._writer.call(lambda: self._keys.create(name, role, reach, from_micros(self.clock())))

    def revoke_key(self, key_id: str) -> None:
        self._writer.call(lambda: self._keys.revoke(key_id))
