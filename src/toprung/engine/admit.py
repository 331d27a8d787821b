"""Admission: checks a result against its board and turns it into a row for the log."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec

from toprung.engine.live import LiveBoard, check_segment_count
from toprung.log.records import Row
from toprung.model import limits, parse
from toprung.model.errors import Forbidden, Invalid, ToprungError, shown
from toprung.model.results import Result, Submission
from toprung.model.scores import to_units
from toprung.model.text import are_plain, checked_player, checked_text
from toprung.model.times import EARLIEST, SECOND, from_micros, to_micros

_PLAYER_ID, _MATCH_ID = attrgetter("player_id"), attrgetter("match_id")


class Admission:
    """Admits the results of one commit. Each gets a later time of arrival than the one before."""

    def __init__(self, live: Callable[[str], LiveBoard], now: int, last_stamp: int) -> None:
        self._live = live
        self._latest = now + limits.SECONDS_AHEAD * SECOND
        self._stamp = max(now - 1, last_stamp)
        self.boards: dict[int, LiveBoard] = {}  # those that admitted a result
        self._new_segments: defaultdict[tuple[int, str], set[str]] = defaultdict(set)  # by board and attribute

    def first_uses(self) -> dict[str, list[str]]:
        """The boards that get their first result or new segments, with those."""
        uses: dict[str, list[str]] = {live.board.id: [] for live in self.boards.values() if not live.has_results}
        for (number, _), segments in self._new_segments.items():
            uses.setdefault(self.boards[number].board.id, []).extend(sorted(segments))
        return uses

    def admit_all(self, submission: Submission) -> list[Row | ToprungError]:
        results, allowed = submission.results, submission.allowed
        are_checked = len(results) > 8 and _have_plain_ids(results)
        admitted: list[Row | ToprungError] = []
        for result in results:
            try:
                admitted.append(self._admit(result, allowed, are_checked) if isinstance(result, Result) else result)
            except ToprungError as error:
                admitted.append(error.with_traceback(None))
        return admitted

    def _admit(self, result: Result, allowed: Container[str] | None, ids_are_checked: bool) -> Row:
        if allowed is not None and result.leaderboard not in allowed:
            raise Forbidden(f"this key does not reach the leaderboard {shown(result.leaderboard)}")
        live = self._live(result.leaderboard)
        board = live.board
        player: Any = result.player_id if ids_are_checked else checked_player(result.player_id)
        match: Any = result.match_id if ids_are_checked else checked_text("match_id", result.match_id)
        score = to_units(result.score, board.decimals)
        if board.min_score is not None and result.score < board.min_score:
            raise Invalid(f"score {shown(result.score)} is below the leaderboard's min_score of {board.min_score}")
        if board.max_score is not None and result.score > board.max_score:
            raise Invalid(f"score {shown(result.score)} is above the leaderboard's max_score of {board.max_score}")
        if result.timeless and "all" not in board.periods:
            raise Invalid(f"a timeless result counts for all time only, which {board.id!r} does not rank")
        self._stamp = stamp = self._stamp + 1
        finished_at = stamp if result.finished_at is None else self._time(result.finished_at)
        metadata = None if result.metadata is None else _metadata(result.metadata)
        attributes = self._attributes(live, result.attributes) if result.attributes else None
        self.boards[number := live.number] = live
        is_timed = result.finished_at is not None
        return Row(number, player, match, score, finished_at, stamp, result.timeless, attributes, metadata, is_timed)

    def _time(self, finished_at: datetime) -> int:
        if finished_at.utcoffset() is None:
            raise Invalid(f"finished_at needs a UTC offset, as in {finished_at.isoformat()}Z")
        time = to_micros(finished_at)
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
        new = [(name, segment) for name, segment in segments if segment not in live.segments[name]]
        for name, segment in new:
            earlier = self._new_segments.get((live.number, name), ())
            check_segment_count(name, len(live.segments[name]) + len(earlier) + (segment not in earlier))
        for name, segment in new:
            self._new_segments[live.number, name].add(segment)
        return msgspec.json.encode(values, order="sorted").decode() if values else None


def _have_plain_ids(results: Sequence[Any]) -> bool:
    try:
        return are_plain([*map(_PLAYER_ID, results), *map(_MATCH_ID, results)])
    except AttributeError:  # one is an error already
        return False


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
