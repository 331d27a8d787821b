"""Toprung: a real-time game leaderboard.

with toprung.open("data") as t:
    t.submit("ada", 1200, match_id="m1")
    print(t.ranking(period="weekly").top(10).entries)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from toprung.directory import Directory
from toprung.model.answers import (
    Boards,
    Bucket,
    Distribution,
    Entry,
    History,
    Page,
    PastResult,
    Place,
    Profile,
    Ranks,
    Standing,
    Standings,
)
from toprung.model.boards import Board
from toprung.model.errors import Conflict, DataError, Invalid, NotFound, ToprungError, Unavailable
from toprung.model.keys import Key, NewKey
from toprung.model.results import Move, Outcome, Result

if TYPE_CHECKING:
    from toprung.engine.ranking import Ranking
    from toprung.engine.toprung import Toprung

__all__ = [
    "Board", "Boards", "Bucket", "Conflict", "DataError", "Distribution", "Entry", "History", "Invalid", "Key", "Move",
    "NewKey", "NotFound", "Outcome", "Page", "PastResult", "Place", "Profile", "Ranking", "Ranks", "Result", "Standing",
    "Standings", "Toprung", "ToprungError", "Unavailable", "open",
]  # fmt: skip


def open(path: str | os.PathLike[str]) -> "Toprung":
    """Open a data directory, creating it if need be. One process holds it at a time."""
    from toprung.engine.toprung import Toprung

    return Toprung(Directory(path))


def __getattr__(name: str) -> Any:
    """The engine's classes load compiled code, so they are imported on first use."""
    if name in ("Ranking", "Toprung"):
        return getattr(import_module("toprung.engine.toprung"), name)
    raise AttributeError(f"module 'toprung' has no attribute {name!r}")
