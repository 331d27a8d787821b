"""The connection to one Redis or to a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from toprung.model.errors import DataError, Invalid, Unavailable

Command = Sequence[bytes | str | int]

# The URL can set each of these otherwise. Every command of ours is safe to send twice.
_DEFAULTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 1, "protocol": 2, "max_connections": 1000}


def script(name: str) -> bytes:
    """A script is sent whole each time, so that none is ever missing after a failover; so its comments are left out."""
    lines = files(__package__).joinpath(name).read_bytes().splitlines()
    return b"\n".join(line.partition(b"--")[0].strip() for line in lines)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        raise Unavailable(f"Redis failed with {type(error).__name__}") from error  # the cause is not for callers


class Server:
    def __init__(self, url: str) -> None:
        settings = _DEFAULTS | {"retry": Retry(NoBackoff(), 1)}
        try:
            self._client: Any = redis.Redis.from_url(url, **settings)
        except ValueError:
            raise Invalid("redis must be a URL such as redis://host:6379, or rediss:// for TLS") from None
        try:
            with _reported():
                if self._client.info("cluster").get("cluster_enabled"):
                    self._client.close()
                    self._client = redis.RedisCluster.from_url(url, **settings)
            self.check_keeps_keys()
        except BaseException:
            self.close()
            raise

    def check_keeps_keys(self) -> None:
        """Replicas are asked too, as any may take over. One that is down is asked when it does."""
        client = self._client
        is_cluster = isinstance(client, redis.RedisCluster)
        for node in map(client.get_redis_connection, client.get_nodes()) if is_cluster else [client]:
            try:
                policy = node.info("memory").get("maxmemory_policy")
            except redis.ConnectionError, redis.TimeoutError:
                continue
            if policy != "noeviction":
                raise DataError(f"Redis could drop a ranking: set its maxmemory-policy to noeviction, not {policy}")

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """Send all the commands, to every master at once, and then read the replies."""
        with _reported():
            if len(commands) == 1:
                return [self._client.execute_command(*commands[0])]
            pipeline = self._client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

    def close(self) -> None:
        self._client.close()
