"""One shard, laid open to be compared with the log."""

from toprung.index.interface import Key, Name, Rows
from toprung.index.redis import members
from toprung.index.redis.shards import Read, Shards
from toprung.native.jit import Ints


class ShardPart:
    def __init__(self, shards: Shards, shard: int) -> None:
        self._shards, self._shard = shards, shard

    def rankings(self) -> list[tuple[int, Name]]:
        return list(map(members.parse_ranking, self._shards.rankings(self._shard)))

    def rows(self, shelf: int, name: Name, after: Key | None, n: int) -> tuple[int, set[int], Rows]:
        order, keys = self._shards.keys(self._shard, members.ranking(shelf, name))
        low = b"-" if after is None else b"(" + members.member(after[0], after[1], after[2].encode())
        reads: list[Read] = [("ZRANGEBYLEX", order, low, b"+", "LIMIT", 0, n), ("ZCARD", order), ("HLEN", keys)]
        ((position, found, *sizes),) = self._shards.call_at_floor({self._shard: reads})
        return position, set(sizes), members.rows(found)

    def keys(self, shelf: int, name: Name, player_ids: list[str]) -> tuple[int, Ints, Ints]:
        _, keys = self._shards.keys(self._shard, members.ranking(shelf, name))
        ((position, values),) = self._shards.call_at_floor({self._shard: [("HMGET", keys, *player_ids)]})
        return position, *members.columns(values)
