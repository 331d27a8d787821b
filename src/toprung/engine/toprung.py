"""The class that library users open, and that the server and the command line stand on."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from msgspec import structs

from toprung.directory import Directory
from toprung.engine.assembly import Assembly
from toprung.engine.finals.periods import BoardPeriods
from toprung.engine.options import Options
from toprung.engine.people import PeopleEditor
from toprung.engine.ranking import Ranking
from toprung.engine.teams import with_members
from toprung.engine.trust.bans import BanList
from toprung.engine.trust.flags import FlagQueue
from toprung.engine.trust.privacy import Privacy
from toprung.engine.trust.shadows import may_be_shadowed
from toprung.engine.trust.voids import Voids
from toprung.engine.views import View
from toprung.engine.webhooks.admin import Webhooks
from toprung.log import backups
from toprung.log.trust import matches
from toprung.model import calendar, declared, limits, parse
from toprung.model.answers import Boards, History, Profile, Standing, Standings
from toprung.model.boards import DEFAULT_BOARD, Board
from toprung.model.contests import Group, Team, Teams
from toprung.model.declared import Change
from toprung.model.errors import Invalid, NotFound, ToprungError
from toprung.model.keys import Key, KeyRole, NewKey
from toprung.model.results import Outcome, Result, Submission, outcomes
from toprung.model.scores import Score
from toprung.model.status import Backup
from toprung.model.text import checked_board_ids, checked_player, checked_players, checked_text
from toprung.model.times import SECOND, checked_time, from_micros
from toprung.model.trust import Audit, Match
from toprung.services import Services


class Toprung:
    """One node of a leaderboard engine. Any thread may call it, and a write returns once it is readable."""

    def __init__(self, directory: Directory | None, options: Options | None = None, services: Services | None = None):
        """`directory` holds the log, unless `services` names a database. It is released on closing."""
        options, services = options or Options(), services or Services()
        self.clock, self.is_shared = options.clock, services.database is not None
        self._closing, self.has_friends_service = threading.Lock(), services.friends is not None
        self.path = directory.path if directory else None
        self._place = backups.place_of(self.path, services.database)
        with ExitStack() as undo:
            if directory:
                undo.callback(directory.release)
            self._parts = parts = Assembly(directory, options, services, undo)
            self._let_go = undo.pop_all()
        self._node, self._writer, self._editor, self._views = parts.node, parts.writer, parts.editor, parts.views
        self._catalog, self._log = parts.node.catalog, parts.node.catalog.log
        self._keys, self._names, self._exports = parts.keys, parts.names, parts.exports
        self.enqueue, self.operations = parts.enqueue, parts.operations
        self.shadow_bans: Sized = self._catalog.shadowed  # while it is empty, every viewer sees the same
        self._people = PeopleEditor(self._log, self._names, self._writer, self.has_friends_service)
        self.webhooks = Webhooks(self._log.sql, self.clock)
        self.flags, self.voids, self.bans = FlagQueue(parts.clerk), Voids(parts.clerk), BanList(parts.clerk)
        self.privacy = Privacy(parts.clerk, parts.views.details, parts.scrubber, self.standings, self.group)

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

    def backup(self, file: str | os.PathLike[str]) -> Backup:
        """Write all the data as it stood at one moment, for `toprung.restore`. Writes go on meanwhile."""
        return backups.file.save(Path(file), self.stream_backup())

    def stream_backup(self) -> Generator[bytes]:
        return backups.stream(self._place)

    @property
    def version(self) -> int:
        """Changes whenever the answer to a read could have, other than by the date. Raises if none can be given."""
        self._node.check_readable()
        return self._catalog.version + self._names.version

    def check_ready(self) -> None:
        self._node.check_readable()
        bool(self._node.index.order(0, ("all", None), 0))  # asks every shard, if there are any

    def reads_finals(self, leaderboard: str, period: str | None, revision: int | None) -> bool:
        """Whether a view is likely to be read from the database, not from the index."""
        return self._views.is_in_database(leaderboard, period, revision)

    def may_be_shadowed(self, player_id: str) -> bool:
        """Whether reads `seen_by` this player may differ from others', and so ask the database."""
        return may_be_shadowed(self._catalog, player_id)

    def _if_shadowed(self, viewer: str | int) -> str | None:
        return player if self.may_be_shadowed(player := checked_player(viewer)) else None

    def gather(self, read: Callable[[], object], done: Callable[[Any], object]) -> None:
        """Run a read together with others, and call `done` with its answer or error."""
        self._parts.gatherer.submit(read, done)

    def together[T](self, reads: Sequence[Callable[[], T]]) -> list[T]:
        """Make many reads, sharing their round trips if there are any."""
        return self._node.index.together(reads)

    @property
    def reads_remotely(self) -> bool:
        """Whether even a read of an open ranking asks a server: for the ranks, or for names."""
        return self._node.is_remote or (self.is_shared and self._names.any)

    # Results

    def submit(
        self,
        player_id: str | int,
        score: Score | float | str | None = None,
        *,
        match_id: str | int,
        leaderboard: str = DEFAULT_BOARD,
        finished_at: datetime | str | None = None,
        timeless: bool = False,
        attributes: Mapping[str, str | int | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
        stats: Mapping[str, Score | float] | None = None,
        replay: bytes | None = None,
        replay_url: str | None = None,
        subscore: Score | float | str | None = None,
    ) -> Outcome:
        """Record one result, and tell where it left the player. A refused or conflicting one raises."""
        values = player_id, match_id, score, leaderboard, finished_at, timeless, attributes, metadata
        fields = zip(Result.__struct_fields__, (*values, stats, replay, replay_url, subscore), strict=True)
        result = parse.convert(dict(fields), Result)
        (verdict,) = self._parts.record(Submission([result], wait=True, report=True))
        if isinstance(verdict, ToprungError):
            raise verdict
        return verdict

    def submit_many(self, results: Iterable[Result | Mapping[str, Any]]) -> list[Outcome]:
        """Record any number of results, many to a commit. A bad one is reported in its place, and the rest count."""
        found: list[Outcome] = []
        unread = (structs.asdict(result) if isinstance(result, Result) else result for result in results)
        while batch := parse.each(list(islice(unread, limits.BATCH)), partial(parse.convert, kind=Result)):
            found += outcomes(self._parts.record(Submission(batch, wait=True)))
        return found

    def export_results(self, leaderboard: str = DEFAULT_BOARD, *, period: str | None = None) -> Iterator[Result]:
        """The results that count now, in order of arrival. Each names no leaderboard, so that any can take it."""
        return self._exports.results(leaderboard, period, self.clock())

    def register_match(
        self, leaderboard: str, match_id: str | int, players: Sequence[str | int], *, started_at: datetime | None = None
    ) -> Match:
        """Open a match with its roster, or add those who join it later. Each one's time runs from then."""
        live, match = self._catalog.readable(leaderboard), checked_text("match_id", match_id)
        start = self.clock() if started_at is None else checked_time("started_at", started_at)
        seats = [(match, player) for player in ["", *checked_players("players", players, limits.BATCH)]]
        matches.add(self._log.sql, self._log.seed, live.number, seats, start)
        (first,) = matches.starts(self._log.sql, self._log.seed, live.number, seats[:1]).values()
        return Match(leaderboard, match, from_micros(first))

    def audit(
        self, *, player_id: str | int | None = None, leaderboard: str | None = None, cursor: str | None = None
    ) -> Audit:
        """A page of what moderators have done, from the newest."""
        return self._parts.clerk.audit(player_id, leaderboard, cursor, limits.MODERATION_PER_PAGE)

    # Reads

    def ranking(
        self,
        leaderboard: str = DEFAULT_BOARD,
        *,
        period: str | None = None,
        segment: str | None = None,
        friends_of: str | int | None = None,
        among: Sequence[str | int] | None = None,
        revision: int | None = None,
        approximate: bool = False,
        seen_by: str | int | None = None,
        teams: bool = False,
    ) -> Ranking:
        """A view to read from. `period` is a kind, a season or a key; `segment` is like `country:DE`.

        If it is to be `seen_by` a player with a shadow ban, they are in it. With `teams`, each id is a team's.
        """
        shadowed = None if seen_by is None else self._if_shadowed(seen_by)
        view = View(leaderboard, period, segment, revision, None, None, approximate, shadowed, teams)
        if revision is not None:
            limits.revision(revision)
        if friends_of is not None:
            view.friends_of = checked_player(friends_of)
        if among is not None:
            if friends_of is not None:
                raise Invalid("give friends_of or the players to rank among, not both")
            view.among = checked_players("the players to rank among", among, limits.FRIENDS + 1)
        return Ranking(self._views, view, self._exports)

    def group(
        self,
        player_id: str | int,
        leaderboard: str = DEFAULT_BOARD,
        *,
        period: str | None = None,
        seen_by: str | int | None = None,
    ) -> Group:
        """The player's group in the board's league, by default in the current round."""
        shadowed = None if seen_by is None else self._if_shadowed(seen_by)
        return self._parts.groups.of(checked_player(player_id), leaderboard, period, shadowed)

    def team(
        self,
        team: str | int,
        leaderboard: str = DEFAULT_BOARD,
        *,
        period: str | None = None,
        n: int = 100,
        offset: int = 0,
        seen_by: str | int | None = None,
    ) -> Team:
        """A team's standing, and a page of its members with the share of each."""
        standing = self.ranking(leaderboard, period=period, teams=True).standing(team)
        setting = self._views.read(View(leaderboard, standing.period), lambda it: it.live.board.teams) or Teams()
        members = self.ranking(
            leaderboard, period=standing.period, segment=f"{setting.attribute}:{standing.player_id}", seen_by=seen_by
        )
        return with_members(standing, members.top(n, offset=offset), setting, offset)

    def periods(self, leaderboard: str = DEFAULT_BOARD) -> BoardPeriods:
        """A board's periods: to list, close and reissue them, and for winners and past placings."""
        return BoardPeriods(
            self._node, self._editor, self._parts.archive, self._parts.verifier, self.clock, leaderboard
        )

    def standings(
        self,
        player_id: str | int,
        *,
        period: str | None = None,
        cursor: str | None = None,
        leaderboards: Iterable[str] | None = None,
        seen_by: str | int | None = None,
    ) -> Standings:
        """Where the player is ranked, on a page of boards, in `period` or else in every current one."""
        player, page, views = checked_player(player_id), self.boards(cursor=cursor, leaderboards=leaderboards), []
        refusal = None
        for board in page.leaderboards:
            try:
                keys = (
                    [calendar.key_of(board, period, self.clock())]
                    if period
                    else calendar.keys_at(board, self.clock() // SECOND)
                )
                views += [self.ranking(board.id, period=key, seen_by=seen_by) for key in keys]
            except Invalid as error:
                refusal = error
        if refusal and not (views or cursor or page.next_cursor):  # no board has it, so it is likely misspelt
            raise refusal
        found = self.together([partial(_unless_gone, view, player) for view in views])
        return Standings(player, [standing for standing in found if standing and standing.rank], page.next_cursor)

    def history(
        self, player_id: str | int, leaderboard: str = DEFAULT_BOARD, *, n: int = 100, cursor: str | None = None
    ) -> History:
        """The player's results on a board, last received first."""
        limits.within("n", n, 1, limits.PAGE)
        return self._views.details.history(self._catalog.readable(leaderboard), checked_player(player_id), n, cursor)

    # Boards

    def board(self, leaderboard: str = DEFAULT_BOARD) -> Board:
        return self._catalog.readable(leaderboard).board

    def boards(
        self, *, cursor: str | None = None, leaderboards: Iterable[str] | None = None, only_public: bool = False
    ) -> Boards:
        """A page of boards in order of id: of all, or of those named."""
        return self._editor.page(cursor, leaderboards, only_public)

    def segments(self, leaderboard: str = DEFAULT_BOARD) -> dict[str, list[str]]:
        """The values that each segment has had, in order."""
        live = self._catalog.readable(leaderboard)
        used = {name: sorted(live.ledger.segments.get(name, ())) for name in live.board.segments}
        return {name: [segment.partition(":")[2] for segment in own] for name, own in used.items()}

    def put_board(self, leaderboard: str, /, **settings: object) -> Board:
        """Make a board, or change the given settings of one. New periods, segments or ties are filled from history."""
        return self._editor.put(leaderboard, settings)

    def declare_boards(self, settings: Mapping[str, Mapping[str, object]], *, dry_run: bool = False) -> list[Change]:
        """Give each board, by its id, exactly these settings and the defaults for the rest. Others are left alone."""
        return self._editor.declare(declared.boards_of(settings), dry_run)

    def delete_board(self, leaderboard: str) -> None:
        self._editor.delete(leaderboard)

    # Friends and profiles

    def friends(self, player_id: str | int) -> list[str]:
        self._catalog.check_readable()
        return self._views.details.friends(checked_player(player_id))

    def set_friends(self, player_id: str | int, friends: Sequence[str | int]) -> list[str]:
        """Replace the player's list. Friendship is one-way."""
        return self._people.set_friends(player_id, friends)

    def add_friends(self, lists: Mapping[str, Sequence[str | int]]) -> None:
        """Add to the lists of up to 10,000 players."""
        self._people.add_friends(lists)

    def profile(self, player_id: str | int) -> Profile:
        self._catalog.check_readable()
        player = checked_player(player_id)
        return Profile(player, self._names.of([player])[0])

    def set_name(self, player_id: str | int, name: str | None) -> Profile:
        """Set the name that the player's entries carry, or with None, remove it."""
        self.set_names({(player := checked_player(player_id)): name})
        return Profile(player, name)

    def set_names(self, names: Mapping[str, str | None]) -> None:
        """`set_name` for up to 10,000 players."""
        self._people.set_names(names)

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
        if leaderboards is not None and role == "admin":
            raise Invalid("an admin key cannot be limited to leaderboards")
        reach = checked_board_ids(leaderboards)
        return self._writer.call(lambda: self._keys.create(name, role, reach, from_micros(self.clock())))

    def revoke_key(self, key_id: str) -> None:
        self._writer.call(lambda: self._keys.revoke(key_id))


def _unless_gone(ranking: Ranking, player_id: str) -> Standing | None:
    """The board may have been deleted just now, or the period may no longer be kept."""
    with suppress(NotFound):
        return ranking.standing(player_id)
    return None
