"""A Redis sorted set as timeless results. Its members are numbered as they are met, in place of lines.

A scan meets every member that stays in the set, even while a game goes on writing to it, and may meet one twice.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

lazy import redis

from toprung.files.cells import read_each
from toprung.files.loads import Load
from toprung.files.match_ids import MatchIds
from toprung.files.numbers import Numbers
from toprung.files.sheets import CHUNK_ROWS
from toprung.model.boards import Board
from toprung.model.errors import Invalid, Unavailable, shown
from toprung.model.results import Result
from toprung.services import check_installed


def loads(url: str, key: str, board: Board, source: str, rounds: bool) -> Iterator[Load[Result]]:
    """All get one time, so that ties fall by id, as in Redis. A total is never added twice: a new one is a conflict."""
    numbers, match_ids, now = Numbers(board.decimals, rounds, ".", list), MatchIds(source), datetime.now(UTC)
    met = 0
    for members, size in _scan(url, key):
        lines, faults = range(met + 1, (met := met + len(members)) + 1), dict[int, str]()
        players = read_each([member for member, _ in members], _player, lines, faults)
        scores = read_each([_exact(score) for _, score in members], numbers.read, lines, faults)
        good = [row for row in zip(lines, players, scores, strict=True) if row[0] not in faults]
        hashes = match_ids.hashes("" if board.operator == "sum" else str(score) for _, _, score in good)
        results = [
            Result(player, f"{match:016x}", score, board.id, now, True)
            for (_, player, score), match in zip(good, hashes, strict=True)
        ]
        names = {line: player or member for line, player, (member, _) in zip(lines, players, members, strict=True)}
        description = f"Reading the sorted set {key!r}."
        yield Load(results, [row[0] for row in good], faults, min(met / size, 1), description, names)


def _scan(url: str, key: str) -> Iterator[tuple[list[tuple[bytes, float]], int]]:
    check_installed("redis", "redis")
    try:
        with redis.Redis.from_url(url, socket_timeout=30, socket_connect_timeout=5) as connection:
            server: Any = connection
            if not (size := server.zcard(key)):
                raise Invalid(f"Redis has no sorted set {shown(key)} in that database")
            cursor = None
            while cursor != 0:
                cursor, members = server.zscan(key, cursor or 0, count=CHUNK_ROWS // 2)
                yield members, size
    except (redis.ResponseError, ValueError) as error:
        raise Invalid(f"cannot read {shown(key)}: {error}") from None
    except redis.RedisError as error:
        raise Unavailable(f"cannot reach Redis: {error}") from None


def _player(member: bytes) -> str:
    try:
        return member.decode()
    except UnicodeError:
        raise Invalid("the member is not UTF-8") from None


def _exact(score: float) -> int | Decimal:
    return int(score) if score.is_integer() else Decimal(repr(score))
