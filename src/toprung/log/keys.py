"""API keys. A secret is 256 random bits, so one plain SHA-256 is enough to store it safely."""

import hashlib
import secrets
from datetime import datetime

import msgspec

from toprung.directory import new_secret
from toprung.log.database import Database, as_json
from toprung.model import limits
from toprung.model.errors import Invalid, NotFound, shown
from toprung.model.keys import Key, KeyRole, NewKey


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database
        stored = database.rows("SELECT digest, key FROM keys ORDER BY rowid")
        self._by_digest = {digest: msgspec.json.decode(key, type=Key) for digest, key in stored}

    def all(self) -> list[Key]:
        return list(self._by_digest.values())

    def find(self, secret: str) -> Key | None:
        return self._by_digest.get(_digest(secret))

    def create(self, name: str, role: KeyRole, leaderboards: tuple[str, ...] | None, now: datetime) -> NewKey:
        if len(self._by_digest) >= limits.KEYS:
            raise Invalid(f"there are already {limits.KEYS:,} keys; revoke some first")
        key, secret = Key(secrets.token_hex(6), name, role, leaderboards, now), new_secret()
        with self._database.transaction() as connection:
            connection.execute("INSERT INTO keys VALUES (?, ?, ?)", (key.id, _digest(secret), as_json(key)))
        self._by_digest[_digest(secret)] = key
        return NewKey(key.id, name, role, leaderboards, now, secret)

    def revoke(self, key_id: str) -> None:
        with self._database.transaction() as connection:
            gone = connection.execute("DELETE FROM keys WHERE id = ? RETURNING digest", (key_id,)).fetchall()
        if not gone:
            raise NotFound(f"there is no key {shown(key_id)}")
        del self._by_digest[gone[0][0]]
