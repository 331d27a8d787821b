"""API keys. A secret is 256 random bits, so one plain SHA-256 is enough to store it safely."""

import hashlib
import secrets
import threading
from datetime import datetime

import msgspec

from toprung.directory import new_secret
from toprung.log.interface import Sql
from toprung.model import limits, parse
from toprung.model.errors import Invalid, NotFound, shown
from toprung.model.keys import Key, KeyRole, NewKey


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


class Keys:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._loading = threading.Lock()
        self.reload()

    def reload(self) -> None:
        with self._loading:
            stored = self._sql.rows("SELECT digest, key FROM toprung.keys")
            self._by_digest = {digest: msgspec.json.decode(key, type=Key) for digest, key in stored}

    def all(self) -> list[Key]:
        return sorted(self._by_digest.values(), key=lambda key: key.created_at)

    def find(self, secret: str) -> Key | None:
        return self._by_digest.get(_digest(secret))

    def create(self, name: str, role: KeyRole, leaderboards: tuple[str, ...] | None, now: datetime) -> NewKey:
        if len(self._by_digest) >= limits.KEYS:
            raise Invalid(f"there are already {limits.KEYS:,} keys; revoke some first")
        key, secret = Key(secrets.token_hex(6), name, role, leaderboards, now), new_secret()
        values = key.id, _digest(secret), parse.encode(key).decode()
        with self._loading:
            self._sql.change("INSERT INTO toprung.keys VALUES ($1, $2, $3)", *values)
            self._by_digest[_digest(secret)] = key
        return NewKey(key.id, name, role, leaderboards, now, secret)

    def revoke(self, key_id: str) -> None:
        with self._loading:
            is_id = key_id.isalnum()
            gone = is_id and self._sql.change("DELETE FROM toprung.keys WHERE id = $1 RETURNING digest", key_id)
            if not gone:
                raise NotFound(f"there is no key {shown(key_id)}")
            self._by_digest.pop(gone[0][0], None)
