"""Puts a node together from its settings, and takes it apart. A driver is imported only if it is used."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from toprung.directory import Directory
from toprung.engine import checkpoint
from toprung.engine.catalog import Catalog
from toprung.engine.details import Details
from toprung.engine.editor import Editor
from toprung.engine.exports import Exports
from toprung.engine.finals.archive import Archive
from toprung.engine.friends_service import FriendsClient
from toprung.engine.keeper import Keeper
from toprung.engine.leagues.groups import Groups
from toprung.engine.leagues.seater import Seater
from toprung.engine.memory_node import MemoryNode
from toprung.engine.node import Node
from toprung.engine.operations import Operations
from toprung.engine.options import Options
from toprung.engine.recorder import Recorder
from toprung.engine.steward import Steward
from toprung.engine.teams import TeamTables
from toprung.engine.trust.anomalies import Watch
from toprung.engine.trust.clerk import Clerk
from toprung.engine.trust.scrubber import Scrubber
from toprung.engine.trust.verifier import Verifier
from toprung.engine.views import Views
from toprung.engine.writer import Writer
from toprung.log.interface import Appended
from toprung.log.keys import Keys
from toprung.log.names import Names
from toprung.log.sqlite.database import Database
from toprung.log.sqlite.log import SqliteLog
from toprung.log.trust import bans, erasures
from toprung.model.boards import DEFAULT_BOARD
from toprung.model.errors import DataError, ToprungError, Unavailable
from toprung.model.results import Submission, Verdict
from toprung.roster import Roster
from toprung.services import Services
from toprung.trouble import Trouble
lazy from toprung.engine.redis_node import RedisNode
lazy from toprung.gather import Gatherer
lazy from toprung.ingest.kafka import Consumer
lazy from toprung.log.postgres.log import PostgresLog


class Assembly:
    """The parts of a running node. Each is put on `undo` as it starts, so they stop in the reverse order."""

    def __init__(self, directory: Directory | None, options: Options, services: Services, undo: ExitStack) -> None:
        storage, self.writer, clock = undo.enter_context(ExitStack()), Writer(), options.clock
        undo.callback(self.writer.close)
        self.node = node = _open_node(directory, services, options, self.writer, storage)
        storage.callback(setattr, node.catalog, "stopped", "Toprung is closed")
        undo.callback(node.close)
        log, self.is_shared = node.catalog.log, services.database is not None

        seen, self.keys, self.names = log.head(), Keys(log.sql), Names(log)
        undo.callback(Keeper(node, self.keys, self.names, seen, options.on_lost).close)
        self.editor, self.archive, friends = Editor(node, self.writer, clock), Archive(node.catalog), log.people.friends
        if services.friends:
            undo.callback((client := FriendsClient(services.friends)).close)
            friends = client.friends
        self.views = Views(node, self.archive, Details(log, self.names, friends), clock)

        self.exports, seater = Exports(node, self.views), Seater(node, self.editor)
        undo.callback((tables := TeamTables(node, self.views, self.exports)).close)
        self.views.open_teams, self.groups = tables.open, Groups(node, self.views, seater, clock)
        _load_sanctions(node.catalog)
        self.verifier, self.clerk = Verifier(node, clock), Clerk(node.catalog, self.editor, clock)
        self.scrubber = Scrubber(node, self.editor, clock)
        if not self.is_shared:
            undo.callback(self._purge)
        recorder = partial(Recorder, node, self.archive, Watch(node.catalog), self.verifier, clock)

        # Where the index is remote, those who wait for it get a lane of their own, and hold up nobody else.
        self._recorder = recorder(self.writer.settle)
        self._lanes = [(self.writer, self._recorder.record)] * 2
        if node.is_remote:
            undo.callback((patient := Writer()).close)
            self._lanes[True] = patient, recorder(patient.settle).record
        if self.is_shared:
            self.gatherer = Gatherer()
            undo.callback(self.gatherer.close)
        if not seen.position:
            self.editor.put(DEFAULT_BOARD, {})
        with suppress(Unavailable):  # writes work while an index catches up
            node.take(Appended(log.mark.position, {}, None), wait=True)

        self.operations = Operations(node, self.is_shared, self.record)
        if services.kafka:  # before the steward, so that nothing closes without it
            self.operations.consumer = Consumer(services.kafka, log, self.enqueue, clock, node.catalog.next_due)
            undo.callback(self.operations.consumer.close)
        undo.callback(
            Steward(node, self.editor, self.archive, self.verifier, seater, options, may_lead=services.updater).close
        )
        self.editor.declare(options.boards)  # after the steward: a change may have to wait for final standings
        if self.operations.consumer:
            self.operations.consumer.begin()

    def _purge(self) -> None:
        try:
            self.scrubber.finish()
        except (OSError, ToprungError) as error:
            Trouble("purge erased players").failed(error)

    def enqueue(self, submission: Submission, done: Callable[[list[Verdict] | Exception], object]) -> None:
        """Record results without waiting. `done` is called on another thread."""
        writer, record = (self.writer, self._recorder.rehearse) if submission.dry_run else self._lanes[submission.wait]
        writer.enqueue(record, submission, len(submission.results), done)

    def record(self, submission: Submission) -> list[Verdict]:
        writer, record = self._lanes[submission.wait]
        return writer.ask(record, submission, len(submission.results))


def _load_sanctions(catalog: Catalog) -> None:
    """Those from before a checkpoint. Events add the rest."""
    banned = bans.tags(catalog.log.sql)
    catalog.sanctioned.update(erasures.tags(catalog.log.sql), [tag for tag, _ in banned])
    catalog.shadowed.update([tag for tag, is_shadow in banned if is_shadow])


def _open_node(source: Directory | None, services: Services, options: Options, writer: Writer, undo: ExitStack) -> Node:
    """`undo` is given what closes the log."""
    if services.database is None:
        assert source is not None
        return _embedded(source, options, writer, undo)

    log = PostgresLog(services.database)
    undo.callback(log.close)
    if services.redis is None:
        projection = checkpoint.restore(log.seed, lambda roster: log, options)
        return MemoryNode(projection, writer, options, is_shared=True)

    return RedisNode(log, services, options)


def _embedded(directory: Directory, options: Options, writer: Writer, undo: ExitStack) -> Node:
    directory.check_kind(is_shared=False)
    database = Database(directory.log)
    undo.callback(database.close)

    def log_with(roster: Roster) -> SqliteLog:
        return SqliteLog(database, roster, directory.checkpoints, options.fewest_receipts)

    try:
        return MemoryNode(checkpoint.restore(database.seed, log_with, options), writer, options, is_shared=False)
    except (Unavailable, OSError) as error:
        raise DataError(f"cannot load {directory.log}: {error}") from error
