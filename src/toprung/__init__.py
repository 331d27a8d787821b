"""Toprung: a real-time game leaderboard.

with toprung.open("data") as t:
    t.submit("ada", 1200, match_id="m1")
    print(t.ranking(period="weekly").top(10).entries)
"""

import os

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
from toprung.model.contests import Entrant, Group, Team
from toprung.model.errors import Conflict, DataError, Invalid, NotFound, ToprungError, Unavailable
from toprung.model.finals import Period, Placing, Winner
from toprung.model.keys import Key, NewKey
from toprung.model.results import Move, Outcome, Result
from toprung.model.seasons import Season
from toprung.model.tiers import Tier
from toprung.model.trust import AuditEntry, Ban, Flag, PersonalData, Void
from toprung.model.webhooks import Webhook
from toprung.services import FriendsService, Kafka, Services
lazy from toprung.engine.ranking import Ranking
lazy from toprung.engine.toprung import Toprung
lazy from toprung.log import backups
lazy from toprung.model.status import Backup

__all__ = [
    "AuditEntry", "Ban", "Board", "Boards", "Bucket", "Conflict", "DataError", "Distribution", "Entrant", "Entry",
    "Flag", "FriendsService", "Group", "History", "Invalid", "Kafka", "Key", "Move", "NewKey", "NotFound", "Outcome",
    "Page", "PastResult", "Period", "PersonalData", "Place", "Placing", "Profile", "Ranking", "Ranks", "Result",
    "Season", "Standing", "Standings", "Team", "Tier", "Toprung", "ToprungError", "Unavailable", "Void", "Webhook",
    "Winner", "open", "restore",
]  # fmt: skip


def open(
    path: str | os.PathLike[str] | None = None,
    *,
    database: str | None = None,
    redis: str | None = None,
    shards: int | None = None,
    updater: bool = True,
    kafka: Kafka | None = None,
    friends: FriendsService | None = None,
) -> Toprung:
    """Open a data directory, which one process holds at a time, or join the nodes on a PostgreSQL `database`."""
    if (path is None) == (database is None):
        raise Invalid("give either a data directory or a database")
    services = Services(database, redis, shards, updater, kafka, friends)
    return Toprung(None if path is None else Directory(path), services=services)


def restore(
    file: str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    database: str | None = None,
    hold: bool = True,
) -> Backup:
    """Restore a backup into an empty data directory or `database`, wholly or not at all.

    With `hold`, periods wait to close until `operations.release_hold("restore")`.
    """
    if (path is None) == (database is None):
        raise Invalid("give either a data directory or a database")
    return backups.restore(file, backups.place_of(path, database), hold=hold)
