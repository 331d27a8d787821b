"""Admission: checks a result against its board and turns it into a row for the log."""

from collections import defaultdict
from collections.abc import Callable, Container
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec

from toprung.engine.catalog import Catalog
from toprung.engine.live import TOUCH_STEP, LiveBoard, check_segment_count, stand_ins
from toprung.engine.trust.gate import ERASED, Gate
from toprung.log.records import Annex, BoardsUsed, Evidence, Row
from toprung.model import calendar, limits, parse, stats
from toprung.model.boards import Board
from toprung.model.errors import Forbidden, Invalid, TooOld, ToprungError, shown
from toprung.model.results import Outcome, Result, Submission, Verdict
from toprung.model.scores import HIGHEST, LOWEST, Score, to_units
from toprung.model.text import are_plain, checked_player, checked_text, checked_url
from toprung.model.times import EARLIEST, SECOND, from_micros, to_micros

_PLAYER_ID, _MATCH_ID = attrgetter("player_id"), attrgetter("match_id")


class Admission:
    """Admits the results of one commit. Each gets a later time of arrival than the one before."""

    def __init__(self, catalog: Catalog, now: int) -> None:
        self._catalog, self._live, self._now = catalog, catalog.live, now
        self.late: list[tuple[Row, list[str]]] = []  # with the closed periods of each
        self._latest = now + limits.SECONDS_AHEAD * SECOND
        self._stamp = max(now - 1, catalog.log.mark.stamp)
        self.boards: dict[int, LiveBoard] = {}  # those that admitted a result
        self._new_segments: defaultdict[tuple[int, str], set[str]] = defaultdict(set)  # by board and attribute

    def first_uses(self, rows: list[Row], is_closed: Callable[[LiveBoard, str], bool]) -> BoardsUsed | None:
        """What the log must say before these rows, if anything. This also finds the rows that are late."""
        segments: dict[str, list[str]] = {it.board.id: [] for it in self.boards.values() if not it.ledger.has_results}
        for (number, _), new in self._new_segments.items():
            segments.setdefault(self.boards[number].board.id, []).extend(sorted(new))
        periods: defaultdict[str, dict[str, None]] = defaultdict(dict)
        timed = [row for row in rows if not row.timeless]
        numbers, late = [row.board for row in timed], defaultdict[tuple[int, int], list[str]](list)
        seconds = stand_ins(self.boards, numbers, [row.finished_at for row in timed])
        for number, second in set(zip(numbers, seconds, strict=True)):
            live = self.boards[number]
            for key in calendar.keys_at(live.board, second):
                period = live.ledger.periods.get(key)
                if key in live.ledger.issues or (period is None and key != "all" and is_closed(live, key)):
                    late[number, second].append(key)
                elif period.is_backfill and period.touched_at + TOUCH_STEP < self._now if period else key != "all":
                    calendar.span_of(live.board, key)  # a key that could not be read back must never be logged
                    periods[live.board.id][key] = None
        for row, second in zip(timed, seconds, strict=True) if late else ():
            self.late += [(row, keys)] if (keys := late.get((row.board, second))) else []
        return (
            BoardsUsed(segments, {name: list(keys) for name, keys in periods.items()}, self._now)
            if segments or periods
            else None
        )

    def admit_all(self, submissions: list[Submission]) -> list[Row | Verdict]:
        """A row or a verdict for each result of each submission, in one list."""
        results = [result for submission in submissions for result in submission.results if type(result) is Result]
        are_checked = len(results) > 4 and are_plain([*map(_PLAYER_ID, results), *map(_MATCH_ID, results)])
        admit, self._gate = self._admit, Gate(self._catalog, results, are_checked)
        admitted: list[Row | Verdict] = []
        for submission in submissions:
            allowed = submission.allowed
            for result in submission.results:
                try:
                    admitted.append(admit(result, allowed, are_checked) if isinstance(result, Result) else result)
                except ToprungError as error:
                    admitted.append(error.detached())
        if self._gate.has_suspects:
            self._gate.file(admitted, submissions[0].dry_run)
        return admitted

    def _admit(self, result: Result, allowed: Container[str] | None, ids_are_checked: bool) -> Row | Outcome:
        if allowed is not None and result.leaderboard not in allowed:
            raise Forbidden(f"this key does not reach the leaderboard {shown(result.leaderboard)}")
        live = self._live(result.leaderboard)
        board = live.board
        player: Any = result.player_id if ids_are_checked else checked_player(result.player_id)
        match: Any = result.match_id if ids_are_checked else checked_text("match_id", result.match_id)
        given = result.score
        if given is None or result.stats is not None or board.weights:
            given = _score_of(result, board)
        score: Any = given
        if type(given) is not int or not live.is_plain or result.subscore is not None or not LOWEST <= given <= HIGHEST:
            score = board.units_of(given, result.subscore)
        if result.timeless and "all" not in board.periods:
            raise Invalid(f"a timeless result counts for all time only, which {board.id!r} does not rank")
        self._stamp = stamp = self._stamp + 1
        finished_at = stamp if result.finished_at is None else self._time(result.finished_at)
        if (horizon := live.ledger.horizon) is not None and (result.timeless or finished_at <= horizon):
            raise _too_old(board.id, horizon)
        metadata = None if result.metadata is None else _metadata(result.metadata)
        number, is_timed = live.number, result.finished_at is not None
        row = Row(number, player, match, score, finished_at, stamp, result.timeless, None, metadata, is_timed)
        if result.stats or result.replay or result.replay_url is not None:
            row.annex = Annex(_evidence(result))
        if player in self._gate.sanctioned and not self._gate.lets_in(row):
            return ERASED
        if live.is_guarded:
            self._gate.check(live, row, given, result.score)
        if result.attributes:
            row.attributes = self._attributes(live, result.attributes)
        self.boards[number] = live
        return row

    def _time(self, finished_at: datetime) -> int:
        try:
            time = to_micros(finished_at)
        except TypeError:
            raise Invalid(f"finished_at needs a UTC offset, as in {finished_at.isoformat()}Z") from None
        if time > self._latest:
            raise Invalid(f"finished_at {finished_at.isoformat()} is over five minutes in the future")
        if time < EARLIEST:
            raise Invalid(f"finished_at {finished_at.isoformat()} is before the year {from_micros(EARLIEST).year}")
        return time

    def _attributes(self, live: LiveBoard, given: dict[str, str | int | None]) -> str | None:
        """All attributes are kept, so that a segment added later finds them. A null or empty one is left out."""
        if len(given) > limits.ATTRIBUTES:
            raise Invalid(f"a result may have {limits.ATTRIBUTES} attributes, not {len(given):,}")
        values = {
            checked_text("an attribute's name", name): checked_text(f"the attribute {name}", value)
            for name, value in given.items()
            if value is not None and value != ""
        }
        segments = [(name, f"{name}:{values[name]}") for name in live.board.segments if name in values]
        new = [(name, segment) for name, segment in segments if segment not in live.ledger.segments.get(name, ())]
        for name, segment in new:
            earlier = self._new_segments.get((live.number, name), ())
            check_segment_count(name, len(live.ledger.segments.get(name, ())) + len(earlier) + (segment not in earlier))
        for name, segment in new:
            self._new_segments[live.number, name].add(segment)
        return msgspec.json.encode(values, order="sorted").decode() if values else None


def _too_old(board_id: str, horizon: int) -> TooOld:
    day = from_micros(horizon + 1).date()
    reason = (
        f"{board_id!r} has trimmed its results from before {day} UTC, so an older or timeless one could count twice"
    )
    return TooOld(reason, horizon)


def _score_of(result: Result, board: Board) -> Score:
    if result.stats:
        stats.check("stats", result.stats)
    if board.weights:
        if result.score is not None:
            to_units(result.score, board.decimals)  # it is compared later
        return stats.weighed(result.stats or {}, board.weights, board.decimals)
    if result.score is None:
        raise Invalid(f"score is missing, and {board.id!r} has no weights to make one from stats")
    return result.score


def _evidence(result: Result) -> Evidence:
    if result.replay and len(result.replay) > limits.REPLAY_BYTES:
        raise Invalid(f"a replay may be {limits.REPLAY_BYTES:,} bytes, not {len(result.replay):,}; give a replay_url")
    url = None if result.replay_url is None else checked_url("replay_url", result.replay_url)
    return Evidence(parse.encode(result.stats).decode() if result.stats else None, url, result.replay or None)


def _metadata(metadata: dict[str, Any]) -> str:
    try:
        text = parse.encode(metadata)
        plain = msgspec.json.decode(text) if len(text) <= limits.METADATA_BYTES else None
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise Invalid(f"metadata cannot be stored as JSON: {error}") from None
    if plain is None:
        raise Invalid(f"metadata may be {limits.METADATA_BYTES:,} bytes of JSON, not {len(text):,}")
    if text.count(b"{") + text.count(b"[") > limits.METADATA_DEPTH and not _is_shallow(plain, limits.METADATA_DEPTH):
        raise Invalid(f"metadata may be nested {limits.METADATA_DEPTH} deep")
    return text.decode()


def _is_shallow(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    return depth > 0 and all(
        _is_shallow(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value)
    )
