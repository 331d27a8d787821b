"""Opens the log and the index that a node's settings name. A driver is imported only if it is used."""

from contextlib import ExitStack

from toprung.directory import Directory
from toprung.engine import checkpoint
from toprung.engine.memory_node import MemoryNode
from toprung.engine.node import Node
from toprung.engine.options import Options
from toprung.engine.writer import Writer
from toprung.log.sqlite.database import Database
from toprung.log.sqlite.log import SqliteLog
from toprung.model.errors import DataError, Unavailable
from toprung.roster import Roster
from toprung.services import Services


def open_node(source: Directory | None, services: Services, options: Options, writer: Writer, undo: ExitStack) -> Node:
    """`undo` is given what closes the log."""
    if services.database is None:
        assert source is not None
        return _embedded(source, options, writer, undo)

    from toprung.log.postgres.log import PostgresLog

    log = PostgresLog(services.database)
    undo.callback(log.close)
    if services.redis is None:
        projection = checkpoint.restore(log.seed, lambda roster: log, options)
        return MemoryNode(projection, writer, options, is_shared=True)

    from toprung.engine.redis_node import RedisNode

    return RedisNode(log, services, options)


def _embedded(directory: Directory, options: Options, writer: Writer, undo: ExitStack) -> Node:
    directory.check_kind(is_shared=False)
    database = Database(directory.log)
    undo.callback(database.close)

    def log_with(roster: Roster) -> SqliteLog:
        return SqliteLog(database, roster, directory.checkpoints, options.fewest_receipts)

    try:
        return MemoryNode(checkpoint.restore(database.seed, log_with, options), writer, options, is_shared=False)
    except Unavailable as error:
        raise DataError(f"cannot load {directory.log}: {error}") from error
