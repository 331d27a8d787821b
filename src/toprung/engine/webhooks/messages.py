"""What webhooks are told. A message's id comes from what happened, so one that is queued twice is still one."""

import hashlib
from collections.abc import Mapping, Sequence

import msgspec

from toprung.log.finals import Final
from toprung.log.outbox import Message
from toprung.model import parse
from toprung.model.answers import Entry
from toprung.model.boards import Board
from toprung.model.times import DAY, from_micros
from toprung.model.trust import Flag
from toprung.model.webhooks import EventType, Webhook

_TO_VERIFY = "player_id", "match_id", "score", "finished_at", "stats", "replay", "replay_url"


def issued(hooks: Sequence[Webhook], board: Board, final: Final, now: int) -> list[Message]:
    data = {"period": final.period, "kind": final.kind, "revision": final.revision, "total": final.total}
    times = {"starts_at": from_micros(final.starts_at), "ends_at": from_micros(final.ends_at)}
    counts = msgspec.json.decode(final.changes or "{}")
    counts.pop("places", None)
    event: EventType = "period.closed" if final.revision == 1 else "period.reissued"
    return _to_all(hooks, event, board.id, data | times | counts, final[:3], final.issued_at, now, None)


def new_leader(
    hooks: Sequence[Webhook], board_id: str, period: str, leader: Entry, previous: str | None, position: int, now: int
) -> list[Message]:
    """This is stale news after a day, and is then given up."""
    data = {"period": period, "player_id": leader.player_id, "score": leader.score, "previous_player_id": previous}
    identity = board_id, period, leader.player_id, position
    return _to_all(hooks, "leader.changed", board_id, data, identity, now, now, now + DAY)


def to_verify(hooks: Sequence[Webhook], flag: Flag, now: int) -> list[Message]:
    data = {"flag_id": flag.id, **{name: getattr(flag, name) for name in _TO_VERIFY}}
    data |= {} if flag.subscore is None else {"subscore": flag.subscore}
    return _to_all(hooks, "result.verify", flag.leaderboard, data, (flag.id,), now, now, None)


def _to_all(
    hooks: Sequence[Webhook],
    event: EventType,
    board_id: str,
    data: Mapping[str, object],
    identity: tuple[object, ...],
    at: int,
    now: int,
    expires_at: int | None,
) -> list[Message]:
    body = parse.encode(
        {"type": event, "timestamp": from_micros(at), "data": {"leaderboard": board_id, **data}}
    ).decode()
    message_id = "msg_" + hashlib.sha256(parse.encode([event, board_id, *identity])).hexdigest()[:32]
    return [Message(hook.id, message_id, body, now, expires_at) for hook in hooks if hook.wants(event, board_id)]
