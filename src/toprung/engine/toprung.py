"""The class that library users open, and that the server and the command line stand on."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from itertools import islice
from types import TracebackType
from typing import Any, Self

from msgspec import structs

from toprung.directory import Directory
from toprung.engine import checkpoint
from toprung.engine.catalog import Catalog
from toprung.engine.details import Details
from toprung.engine.options import Options
from toprung.engine.ranking import Ranking, standing_in
from toprung.engine.recorder import Recorder
from toprung.engine.writer import Writer
from toprung.log.database import Database
from toprung.log.keys import Keys
from toprung.log.social import Social
from toprung.model import limits, parse
from toprung.model.answers import Boards, History, Profile, Standings
from toprung.model.boards import DEFAULT_BOARD, Board
from toprung.model.errors import Invalid, ToprungError
from toprung.model.keys import Key, KeyRole, NewKey
from toprung.model.periods import keys_at, kind_of
from toprung.model.results import Outcome, Result, Submission, Verdict, outcomes
from toprung.model.scores import Score
from toprung.model.text import checked_board_id, checked_player, checked_players, checked_text
from toprung.model.times import SECOND, from_micros


class Toprung:
    """A leaderboard engine on one data directory. Any thread may call it, and a write returns once it is readable."""

    def __init__(self, directory: Directory, options: Options | None = None) -> None:
        options = options or Options()
        self.clock = options.clock
        with ExitStack() as undo:
            undo.callback(directory.release)
            self._database = Database(directory.log)
            undo.callback(self._database.close)
            self._projection = checkpoint.restore(directory, self._database, options)
            self._let_go = undo.pop_all()
        log = self._projection.log
        self._social, self._keys = Social(self._database, log.players), Keys(self._database)
        self._details = Details(log, self._social)
        self._writer = Writer()
        self._recorder = Recorder(self._projection, options.clock, self._writer.settle)
        self._catalog = Catalog(self._projection, self._writer, options.clock)
        self._closing = threading.Lock()
        self._checkpointer = checkpoint.Checkpointer(directory.checkpoints, self._projection, self._writer, options)
        self._writer.start(self._checkpointer.start_if_due)
        self._checkpointer.start_if_due()
        if not log.position:
            self.put_board(DEFAULT_BOARD)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        """Finish waiting writes and let go of the directory. Nothing is lost without it; the next start is slower."""
        with self._closing:
            if self._writer.is_open:
                self._checkpointer.finish()
                self._writer.close()
                self._projection.stopped = "Toprung is closed"
                self._let_go.close()

    def checkpoint(self) -> None:
        """Write a checkpoint now. They are also written by themselves."""
        self._checkpointer.write()

    @property
    def version(self) -> int:
        """Changes whenever the answer to a read could have, other than by the date."""
        return self._projection.version

    def check_ready(self) -> None:
        self._projection.check_running()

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
        (verdict,) = self._writer.ask(self._recorder.record, Submission([result], report=True), 1)
        if isinstance(verdict, ToprungError):
            raise verdict
        return verdict

    def submit_many(self, results: Iterable[Result | Mapping[str, Any]]) -> list[Outcome]:
        """Record any number of results, many to a commit. A bad one is reported in its place, and the rest count."""
        found: list[Outcome] = []
        unread = (structs.asdict(result) if isinstance(result, Result) else result for result in results)
        while batch := parse.each(list(islice(unread, limits.BATCH)), partial(parse.convert, kind=Result)):
            found += outcomes(self._writer.ask(self._recorder.record, Submission(batch), len(batch)))
        return found

    def enqueue(self, submission: Submission, done: Callable[[list[Verdict] | Exception], object]) -> None:
        """Record results without waiting. `done` is called on another thread."""
        self._writer.enqueue(self._recorder.record, submission, len(submission.results), done)

    # Reads

    def ranking(
        self,
        leaderboard: str = DEFAULT_BOARD,
        *,
        period: str | None = None,
        segment: str | None = None,
        friends_of: str | int | None = None,
    ) -> Ranking:
        """A view to read from. `period` is all, daily, weekly, monthly or a key; `segment` is like `country:DE`."""
        return Ranking(self._projection, self._details, self.clock, leaderboard, period, segment, friends_of)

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
        found = []
        with self._projection.index.lock:
            page = self.boards(cursor=cursor, leaderboards=leaderboards)
            for board in page.leaderboards:
                live, current = self._projection.live(board.id), keys_at(now, board.timezone)
                for kind in board.periods:
                    key = current[kind] if period is None or period == kind else period
                    if wanted in (None, kind) and (order := live.orders.get((key, None))):
                        found.append(standing_in(live, key, order, player, 0))
        return Standings(player, [standing for standing in found if standing.rank], page.next_cursor)

    def history(
        self, player_id: str | int, leaderboard: str = DEFAULT_BOARD, *, n: int = 100, cursor: str | None = None
    ) -> History:
        """The player's results on a board, last received first."""
        limits.within("n", n, 1, limits.PAGE)
        return self._details.history(self._projection.live(leaderboard), checked_player(player_id), n, cursor)

    # Boards

    def board(self, leaderboard: str = DEFAULT_BOARD) -> Board:
        return self._projection.live(leaderboard).board

    def boards(self, *, cursor: str | None = None, leaderboards: Iterable[str] | None = None) -> Boards:
        """A page of boards in order of id: of all, or of those named."""
        return self._catalog.page(cursor, leaderboards)

    def put_board(self, leaderboard: str, /, **settings: object) -> Board:
        """Make a board, or change the given settings of one. New periods, segments or ties are filled from history."""
        return self._catalog.put(leaderboard, settings)

    def delete_board(self, leaderboard: str) -> None:
        self._catalog.delete(leaderboard)

    # Friends and profiles

    def friends(self, player_id: str | int) -> list[str]:
        self.check_ready()
        return self._social.friends(checked_player(player_id))

    def set_friends(self, player_id: str | int, friends: Sequence[str | int]) -> list[str]:
        """Replace the player's list. Friendship is one-way."""
        unique = list(dict.fromkeys(checked_players("friends", friends, limits.FRIENDS)))
        self._writer.ask(self._social.set_friends, (checked_player(player_id), unique), 1 + len(unique) // 10)
        return unique

    def profile(self, player_id: str | int) -> Profile:
        self.check_ready()
        player = checked_player(player_id)
        return Profile(player, self._social.names([player])[0])

    def set_name(self, player_id: str | int, name: str | None) -> Profile:
        """Set the name that the player's entries carry, or with None, remove it."""
        player = checked_player(player_id)
        name = None if name is None else checked_text("name", name, limits.NAME_BYTES)
        self._writer.ask(self._set_names, (player, name), 1)
        return Profile(player, name)

    def _set_names(self, names: list[tuple[str, str | None]]) -> None:
        self._social.set_names(names)
        with self._projection.index.lock:
            self._projection.version += 1

    # Keys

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
