"""Rankings of teams. A team is a segment, and its score is added up from that segment's standings when it is read.

So whatever changes a standing, such as a void, a ban or a reissue, changes the team's too. A node remembers the tables
that it has made, and adds up again only the teams that the log has named since.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace

from toprung.engine.exports import Exports
from toprung.engine.listed import Listed
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.engine.views import Opened, View, Views
from toprung.index.interface import ABSENT
from toprung.log import finals
from toprung.log.interface import READ_STEP
from toprung.model.answers import Page, Standing
from toprung.model.contests import Member, Team, Teams
from toprung.model.errors import Invalid
from toprung.model.scores import HIGHEST, LOWEST, to_units
from toprung.model.times import to_micros

_CACHED_TEAMS = 500_000
_READ_AT_ONCE = 5000  # members
_QUICK_SECONDS, _SHARE = 0.02, 0.2  # a slower table is brought up to date for only this share of the time


class _Table(NamedTuple):
    keys: dict[str, tuple[int, int]]
    order: Listed
    position: int
    good_until: float


class TeamTables:
    def __init__(self, node: Node, views: Views, exports: Exports) -> None:
        self._node, self._views, self._exports, self._log = node, views, exports, node.catalog.log
        self._tables: dict[object, _Table] = {}
        self._adder = ThreadPoolExecutor(1, "toprung-teams")  # in place of a lock, which a gathered read may not hold

    def close(self) -> None:
        self._adder.shutdown()

    def open(self, view: View) -> Opened:
        if view.segment is not None or view.friends_of is not None:
            raise Invalid("teams are not ranked by segment or among friends")
        whole = View(view.leaderboard, view.period, revision=view.revision)
        position, opened = self._node.status().position, self._views.read(whole, lambda it: it)
        if opened.live.board.teams is None:
            raise Invalid(f"leaderboard {view.leaderboard!r} {'had' if opened.final else 'has'} no teams")
        plain = LiveBoard(opened.live.number, replace(opened.live.board, subscore=None, tiers=()))
        whole = replace(whole, period=opened.period, revision=opened.final.revision if opened.final else None)
        table = self._current(opened, position) or self._adder.submit(self._renewed, whole, opened, position).result()
        order = table.order if view.among is None else Listed(table.order, view.among)
        return Opened(plain, opened.period, order, opened.final)

    def _current(self, opened: Opened, position: int) -> _Table | None:
        table = self._tables.get(_name(opened))
        if table is None or opened.final or table.position >= position:
            return table
        return table if monotonic() < table.good_until and opened.live.revised_at <= table.position else None

    def _renewed(self, whole: View, opened: Opened, position: int) -> _Table:
        if table := self._current(opened, position):
            return table
        old, began, live = self._tables.get(_name(opened)), monotonic(), opened.live
        setting = live.board.teams or Teams()
        segments: Iterable[str]
        if old and live.revised_at <= old.position and position - old.position <= 10 * READ_STEP:
            named = set(self._log.results(old.position + 1, position + 1, live.number).attributes)
            keys, segments = old.keys, {*live.segments_of(attributes) for attributes in named}
        else:
            keys, segments = {}, finals.segments(self._log.sql, opened.final) if opened.final else live.used()
        teams = [it.partition(":")[2] for it in segments if it.startswith(f"{setting.attribute}:")]
        views = [replace(whole, segment=f"{setting.attribute}:{team}") for team in teams]
        sums = self._node.index.together([partial(self._key, view, setting) for view in views])
        keys = keys | dict(zip(teams, sums, strict=True)) if teams else keys
        order, took = old.order if old and keys is old.keys else Listed.of(keys), monotonic() - began
        if sum(len(it.keys) + 10 for it in self._tables.values()) > _CACHED_TEAMS:
            self._tables = {}
        rest = took / _SHARE if took > _QUICK_SECONDS and old else 0
        self._tables[_name(opened)] = table = _Table(keys, order, position, began + rest)
        return table

    def _key(self, view: View, setting: Teams) -> tuple[int, int]:
        """Its time is that of the last of its counted members to reach their score."""
        live, (_, units, minors) = self._views.read(
            view, lambda it: (it.live, it.order.rows(0, setting.best or _READ_AT_ONCE))
        )
        board, rule = live.board, live.rule
        if not len(units) or (board.order == "asc" and len(units) != setting.best):
            return 0, ABSENT
        if len(units) < _READ_AT_ONCE:
            rule.unpack(units, minors)
            total = sum(map(board.packing.score, units.tolist()) if board.subscore else units.tolist())
            time = max(minors.tolist())
        else:
            total, time = 0, LOWEST
            for entry in self._exports.entries(view, with_names=False):
                total, time = total + to_units(entry.score, board.decimals), max(time, to_micros(entry.achieved_at))
        return rule.major(min(max(total, LOWEST), HIGHEST)), rule.minor(time)


def _name(opened: Opened) -> object:
    live = opened.live
    return live.number, live.shelf, opened.period, opened.final and opened.final.revision, live.board.teams


def with_members(team: Standing, page: Page, setting: Teams, start: int) -> Team:
    """`page` is of the team's segment, from the place `start`."""
    members = []
    for place, it in enumerate(page.entries, start):
        counts = team.score is not None and place < (setting.best or page.total)
        share = 100 * float(it.score) / float(team.score) * counts if team.score else None
        members.append(Member(it.rank, it.player_id, it.score, counts, share, it.name))
    return Team(team.leaderboard, team.period, team.player_id, team.rank, team.score, team.total, page.total, members)
