"""The servers that a node stands on, if any. Importing this loads no driver and no compiled code."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

from toprung.model import limits
from toprung.model.errors import Invalid, shown
from toprung.model.text import checked_url

DEFAULT_SHARDS = 16
_PASSWORD_SETTING = re.compile(r"password\s*=\s*'?([^&'\s]+)")


@dataclass(frozen=True)
class Kafka:
    """A topic whose records are `POST /scores` bodies."""

    brokers: str
    topic: str
    group: str | None = None  # by default, one for this installation alone
    options: Mapping[str, str] = field(default_factory=dict, repr=False)  # librdkafka's, as for TLS and SASL

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", self.topic):
            raise Invalid(f"a topic's name has letters, digits, '.', '_' and '-' only, not {shown(self.topic)}")
        check_installed("kafka", "confluent_kafka")


@dataclass(frozen=True)
class FriendsService:
    """A URL with `{player}` in it, whose GET answers `{"friends": [ids]}` or just the list."""

    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)  # sent as a bearer token
    timeout_seconds: float = 2
    cache_seconds: float = 5

    def __post_init__(self) -> None:
        parts = urlsplit(checked_url("the friends URL", self.url))
        if "{player}" not in parts.path + parts.query or "{player}" in parts.netloc:
            raise Invalid("the friends URL needs {player} in its path or query")


@dataclass(frozen=True)
class Services:
    database: str | None = field(default=None, repr=False)  # a URL may hold a password
    redis: str | None = field(default=None, repr=False)
    shards: int | None = None  # for a new index; one that exists keeps its own
    updater: bool = True
    kafka: Kafka | None = None
    friends: FriendsService | None = None

    def __post_init__(self) -> None:
        if self.redis is not None and self.database is None:
            raise Invalid("redis needs a database: the index there is built from the log in PostgreSQL")
        if self.redis is None and (self.shards is not None or not self.updater):
            raise Invalid("shards and updaters belong to a Redis index; give redis too")
        if self.shards is not None:
            limits.within("shards", self.shards, 1, limits.SHARDS)
        if self.database is not None:
            _check_encoded("database", self.database, "@/")
            check_installed("postgres", "psycopg", "greenlet")
        if self.redis is not None:
            _check_encoded("redis", self.redis, "/?#")
            check_installed("redis", "redis", "hiredis")

    def secrets(self) -> list[str]:
        """Every password and token among these settings, as it is written and as it is sent."""
        urls = [self.database or "", self.redis or "", self.friends.url if self.friends else ""]
        found = [_login(url).partition(":")[2] for url in urls] + _PASSWORD_SETTING.findall(" ".join(urls))
        found += [*map(unquote, found), os.getenv("PGPASSWORD", ""), (self.friends and self.friends.token) or ""]
        options = self.kafka.options if self.kafka else {}
        return found + [value for name, value in options.items() if name.endswith(("password", "secret", "key.pem"))]


def _login(url: str) -> str:
    """The user and password, as whoever wrote the URL meant them."""
    return re.split(r"\?\w+=", url.partition("://")[2])[0].rpartition("@")[0]


def _check_encoded(name: str, url: str, delimiters: str) -> None:
    """A driver would take the rest of the password for a host, look that up, and quote it in its error."""
    if not set(delimiters).isdisjoint(_login(url)):
        raise Invalid(f"in the {name} URL, percent-encode the user and password: %40 for @, %2F for /, and so on")


def check_installed(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise Invalid(f"this needs Toprung's {extra} extra: pip install 'toprung[{extra}]'")
