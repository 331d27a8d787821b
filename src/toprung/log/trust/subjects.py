"""Players as moderation names them. The id behind a digest is in one row, and erasure deletes it."""

import hashlib
from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

from toprung.log.interface import Sql


def digest(seed: int, *texts: object) -> str:
    key = seed.to_bytes(8, signed=True)
    return hashlib.blake2b("\n".join(map(str, texts)).encode(), digest_size=16, key=key).hexdigest()


def tags(seed: int, player_ids: Iterable[str]) -> list[int]:
    """Quick enough for every result. Few players share one, and a digest tells them apart."""
    seed %= 2**64
    return [xxh3_64_intdigest(player_id.encode(), seed) >> 32 for player_id in player_ids]


def name(transaction: Sql, seed: int, player_ids: Iterable[str]) -> dict[str, str]:
    """Store the ids, and return the digest of each."""
    digests = {player_id: digest(seed, player_id) for player_id in player_ids}
    rows = sorted((own, player_id) for player_id, own in digests.items())
    transaction.change_each("INSERT INTO toprung.subjects VALUES ($1, $2) ON CONFLICT DO NOTHING", rows)
    return digests


def ids(sql: Sql, digests: Iterable[str]) -> dict[str, str]:
    """By digest, and without those who have been erased."""
    return dict(sql.rows("SELECT subject, player FROM toprung.subjects WHERE subject = ANY ($1)", list(digests)))
