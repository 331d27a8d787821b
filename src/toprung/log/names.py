"""Players' names, behind a cache."""

from collections.abc import Sequence

from toprung.log.interface import Log

_CACHED = 50_000


class Names:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.version = 0  # changes whenever a name may have
        self.reload()

    def reload(self) -> None:
        """For when another node may have changed any."""
        self._cache: dict[str, str | None] = {}
        self.any = bool(self._log.sql.rows("SELECT 1 FROM toprung.profiles LIMIT 1"))
        self.version += 1

    def of(self, player_ids: Sequence[str]) -> list[str | None]:
        cache = self._bounded_cache()
        if missing := [player_id for player_id in player_ids if player_id not in cache]:
            for player_id, name in zip(missing, self._log.people.names(missing), strict=True):
                cache.setdefault(player_id, name)  # a name set since our read is already there, and stays
        return [cache[player_id] for player_id in player_ids]

    def set(self, names: dict[str, str | None]) -> None:
        self._log.people.set_names(names)
        self._bounded_cache().update(names)
        self.any, self.version = True, self.version + 1

    def _bounded_cache(self) -> dict[str, str | None]:
        if len(self._cache) > _CACHED:
            self._cache = {}
        return self._cache
