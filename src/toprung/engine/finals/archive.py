"""Finds closed periods in the database, and remembers the answers until any final standings change."""

from functools import lru_cache

import msgspec

from toprung.engine.catalog import Catalog
from toprung.engine.finals.order import FinalOrder
from toprung.engine.live import LiveBoard
from toprung.log import finals
from toprung.log.finals import Final
from toprung.model.boards import Board
from toprung.model.errors import NotFound

_CACHED = 20_000


class Archive:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._log = catalog, catalog.log
        self._find = lru_cache(_CACHED)(self._look_up)

    def _look_up(self, board: int, key: str, revision: int | None, version: int) -> Final | None:
        return finals.find(self._log.sql, board, key, revision)

    def is_closed(self, live: LiveBoard, key: str) -> bool:
        """For a period that is not in the index: whether it can never be there again."""
        return live.is_lost(key) or self._find(live.number, key, None, self._catalog.finals_version) is not None

    def final(self, live: LiveBoard, key: str, revision: int | None) -> Final | None:
        """None for a period that is open, with no revision asked for."""
        final = None if key == "all" else self._find(live.number, key, revision, self._catalog.finals_version)
        if final is None and revision is not None:
            raise NotFound(f"the period {key} has no revision {revision}")
        is_lost = final is None and key != "all" and key not in live.ledger.periods and live.is_lost(key)
        if is_lost or (final and final.settings is None):
            raise NotFound(f"the period {key} is no longer kept")
        return final

    def order(self, final: Final, segment: str | None = None) -> FinalOrder:
        return FinalOrder(self._log, (*final[:3], segment or ""), None if segment else final.total)


def as_it_was(final: Final) -> LiveBoard:
    """The board with the settings that the standings were issued under."""
    return _board(final.board, final.settings or "")


@lru_cache(maxsize=1024)
def _board(number: int, settings: str) -> LiveBoard:
    return LiveBoard(number, msgspec.json.decode(settings, type=Board))
