"""Asks a studio's own service for a player's friends, in place of the stored lists."""

import threading
from time import monotonic
from urllib.parse import quote

import httpx
from msgspec import Struct

from toprung.model import limits, parse
from toprung.model.errors import ToprungError, Unavailable
from toprung.model.text import checked_players
from toprung.services import FriendsService

_CACHED_FRIENDS = 1_000_000
_AT_ONCE = 32


class _Answer(Struct):
    friends: list[str | int]


class FriendsClient:
    def __init__(self, service: FriendsService) -> None:
        self._service = service
        headers = {"authorization": f"Bearer {service.token}"} if service.token else {}
        self._client = httpx.Client(headers=headers | {"accept-encoding": "identity"}, timeout=service.timeout_seconds)
        self._slots = threading.Semaphore(_AT_ONCE)
        self._cache: dict[str, tuple[list[str], float]] = {}
        self._cached = 0

    def close(self) -> None:
        self._client.close()

    def friends(self, player_id: str) -> list[str]:
        friends, until = self._cache.get(player_id, ([], 0))
        if monotonic() < until:
            return friends
        if not self._slots.acquire(blocking=False):  # or a service that hangs would take every thread
            raise Unavailable("too many requests are waiting for the friends service")
        try:
            friends = self._ask(player_id)
        finally:
            self._slots.release()
        if self._cached > _CACHED_FRIENDS:
            self._cache, self._cached = {}, 0
        self._cache[player_id] = friends, monotonic() + self._service.cache_seconds
        self._cached += len(friends) + 5
        return friends

    def _ask(self, player_id: str) -> list[str]:
        deadline, body = monotonic() + self._service.timeout_seconds, bytearray()
        try:
            with self._client.stream("GET", self._service.url.replace("{player}", quote(player_id, safe=""))) as reply:
                if reply.status_code != httpx.codes.OK:
                    raise Unavailable(f"the friends service answered {reply.status_code}")
                for piece in reply.iter_raw():
                    body += piece
                    if len(body) > limits.LIST_BODY_BYTES:
                        raise Unavailable(f"the friends service sent more than {limits.LIST_BODY_BYTES:,} bytes")
                    if monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise Unavailable(
                f"the friends service did not answer within {self._service.timeout_seconds:g} s"
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable("the friends service cannot be reached") from error
        try:
            answer = parse.decode(bytes(body), _Answer | list[str | int])
            return list(
                checked_players("friends", answer.friends if isinstance(answer, _Answer) else answer, limits.FRIENDS)
            )
        except ToprungError as error:
            raise Unavailable(f"the friends service gave a bad answer: {error}") from None
