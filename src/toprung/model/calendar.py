"""All of one board's periods: the built-in kinds and its seasons. A kind is `daily`, say, or a season's name."""

from toprung.model import periods
from toprung.model.boards import Board
from toprung.model.errors import Invalid, shown
from toprung.model.periods import Span
from toprung.model.times import MINUTE, SECOND


def keys_at(board: Board, second: int) -> list[str]:
    """The periods that hold a second."""
    built_in, time = periods.keys_at(second, board.timezone), second * SECOND
    keys = [built_in[kind] for kind in board.periods]
    for season in board.seasons:
        key, (start, end) = season.latest(time, board.timezone)
        if start <= time < end:
            keys.append(key)
    return keys


def alike_until(board: Board, second: int) -> int:
    """Every second from this one up to the one returned is in the same periods."""
    zone, time = board.timezone, second * SECOND
    edges = [midnight := periods.span_of(periods.keys_at(second, zone)["daily"], zone)[1]]
    if periods.clocks_change_near(midnight // SECOND, zone) or periods.clocks_change_near(second, zone):
        return second + 1
    for season in board.seasons:
        next_minute = [time // MINUTE * MINUTE + MINUTE] if season.cron else []
        edges += [edge for edge in season.latest(time, zone)[1] if edge > time][:1] or next_minute
    return min(edges) // SECOND


def kind_of(board: Board, period: str) -> str:
    """The kind that `period` names or is a key of, which the board must rank."""
    name = period.partition("@")[0]
    if any(season.name == name for season in board.seasons):
        return name
    kind = periods.kind_of(period) if period[:1].isdigit() else period
    if kind not in board.periods:
        known = ", ".join([*board.periods, *(season.name for season in board.seasons)][:20])
        raise Invalid(f"leaderboard {board.id!r} ranks the periods {known}, not {shown(kind)}")
    return kind


def key_of(board: Board, period: str | None, now: int) -> str:
    """The key that a caller means. A kind means its current period, or for a season between two, the last."""
    if period is None:
        period = board.periods[0] if board.periods else _current_season(board, now)
    if period in board.periods:
        return periods.keys_at(now // SECOND, board.timezone)[period]
    if kind_of(board, period) == period:
        return next(it for it in board.seasons if it.name == period).latest(now, board.timezone)[0]
    span_of(board, period)
    return period


def span_of(board: Board, key: str) -> Span:
    """When a period other than `all` starts and ends."""
    name = key.partition("@")[0]
    season = next((season for season in board.seasons if season.name == name), None)
    return season.span_of(key, board.timezone) if season else periods.span_of(key, board.timezone)


def _current_season(board: Board, now: int) -> str:
    """The last to have begun, or else the first listed."""
    starts = {season.name: season.latest(now, board.timezone)[1][0] for season in board.seasons}
    return max((name for name in starts if starts[name] <= now), key=starts.__getitem__, default=next(iter(starts)))
