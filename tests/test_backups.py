import shutil
import stat
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import apsw
import pytest
from conftest import new_services
from support import ADMIN_KEY, NOW, Store, closed, pairs, play
from test_cli import run
from test_privacy import GONE, is_stored, leave_traces
from test_retention import tidy

import toprung
from testbed.daemon import until
from testbed.postgres import execute
from toprung import DataError, Result
from toprung.directory import SECRET_FILES, Directory
from toprung.engine.trust.scrubber import Scrubber
from toprung.log import backups, holds, imports
from toprung.log.backups.tables import LEFT_OUT, TABLES, Piece
from toprung.log.trust import erasures

TWO_LOGS = pytest.mark.setups("embedded", "postgres")
PLAYERS = ["1", "2", "3", "4", "007", "zoë/⚡", GONE]
RETRIES = [Result("1", "untimed", 2**63 - 1), Result("007", "old", -(2**63), timeless=True, metadata={"a": [1]})]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for table in TABLES:
        monkeypatch.setitem(TABLES, table, 50 if table == "results" else 3)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup"


def place_of(store):
    return store.services.get("database") or store.path


def pieces_in(file):
    with backups.file.opened(file) as pieces:
        return list(pieces)


def rows_in(file):
    """By table, and in an order that no back end has chosen."""
    found = {}
    for piece in pieces_in(file):
        names = sorted(piece.columns)
        rows = zip(
            *(map(int, it) if name == "timeless" else it for name, it in sorted(piece.columns.items())), strict=True
        )
        found.setdefault(piece.table, []).extend(dict(zip(names, row, strict=True)) for row in rows)
    return {table: sorted(rows, key=repr) for table, rows in found.items()}


def restored(file, path, services):
    """Also checks that a backup of the new place has the very same rows."""
    backups.restore(file, place := services.get("database") or path, hold=False)
    backups.file.save(again := file.with_name("again"), backups.stream(place))
    assert rows_in(again) == rows_in(file)
    return Store(path, services)


@pytest.fixture
def full(tmp_path, services, receiver):
    """A store with something in every table."""
    with Store(tmp_path / "data", services, now=NOW - timedelta(days=7)) as store:
        store.key = fill(store, receiver)
        yield store


def fill(store, receiver):
    t, receiver.answer, store.silent = store.t, lambda path: (500, b""), receiver.url
    t.put_board("trimmed", operator="sum", periods=["all"], keep_results_days=2)
    cup = {"name": "cup", "cron": "0 0 1 1 *", "tournament": {"max_attempts": 2}}
    league = {"divisions": ["tin", "gold"], "promote": 1}
    t.put_board("contest", periods=["weekly"], league=league, teams={}, seasons=[cup], tiers=[{"name": "x", "top": 2}])
    for board in "contest", "trimmed", "contest":
        play(t, board, *zip(PLAYERS, range(9), strict=False), attributes={"team": "red"})
    store.now = NOW
    tidy(store)
    assert t.privacy.export("2").trimmed == {"trimmed": 1}

    leave_traces(store).privacy.erase(GONE)
    for board in "trimmed", "contest", "contest":
        play(t, board, ("1", 5), ("zoë/⚡", 7))
    t.submit_many(RETRIES)
    t.submit("2", 4, match_id="m", leaderboard="verified", replay=b"\0\xff")
    t.submit("3", 4, match_id="m", stats={"kills": 3}, replay_url="https://replays.example/3")
    t.voids.create("b", player_id="3", match_id="m", reason="too good")
    t.bans.add("007", "spy", shadow=True)
    t.register_match("b", "final", ["1"])
    t.set_names({"1": "One", "zoë/⚡": "Zoë"})
    t.add_friends({"zoë/⚡": ["1", "never played"], "2": ["1"], "3": ["1"]})
    t.set_friends("4", [])
    holds.place(t._log.sql, "kafka:results", 5)
    imports.renew(t._log.sql, 1, "nightly", t.clock())
    for name in SECRET_FILES:
        t.secret(name) or (store.path / name).write_text(f"the {name}\n")
    until(lambda: t.group("1", "contest").group is not None and t.group("zoë/⚡", "contest").group is not None)
    return t.create_key("servers", "write", ["b"]).key


def seen_in(t):
    """All that a caller can read, but for the outbox, which a running node changes."""
    until(lambda: (status := t.operations.status()).index.position == status.position)
    boards = t.boards().leaderboards
    seen = [boards, t.audit(), t.bans.list(), t.flags.list(), t.keys(), t.operations.set_aside()]
    seen += [t.privacy.export(player) for player in PLAYERS]
    seen += [t.group(it, "contest", period=key) for it in PLAYERS for key in ("2026-W53", "weekly")]
    seen += [t.team("red", "contest", period="2026-W53"), t.periods("contest").entrant("cup", "1")]
    for board in boards:
        periods = t.periods(board.id)
        seen += [periods.list(), list(t.export_results(board.id))]
        for it in periods.list().periods:
            seen += [t.ranking(board.id, period=it.period).top(200)]
            seen += [periods.winners(it.period)] if it.state == "closed" else []
    return [*seen, t.ranking("b", segment="country:DE").top(200), t.ranking("trimmed").top()]


def check_whole(t, seen, key):
    assert (seen_in(t), t.find_key(key).name) == (seen, "servers")
    assert t.operations.verify().differences == []
    again = [*RETRIES, Result("1", "untimed", 0), Result(GONE, "late", 8, finished_at=NOW - timedelta(hours=1))]
    assert [it.status for it in t.submit_many(again)] == ["duplicate", "duplicate", "conflict", "duplicate"]


@pytest.mark.setups("embedded", "redis")
def test_a_restore_brings_back_everything(request, setup, full, file, tmp_path):
    key, t = full.key, full.t
    seen, hook = seen_in(t), t.webhooks.all()[0].id
    assert t.backup(file).results == len(rows_in(file)["results"])
    assert rows_in(file).keys() == TABLES.keys() - {"erasures"}
    assert (is_stored(full, GONE), GONE.encode() in file.read_bytes()) == (True, False)
    play(t, "global", ("too late", 1))  # so the old checkpoint and Redis index are both wrong for the copy
    t.checkpoint()
    owed = {it.id for it in t.webhooks.deliveries(hook).deliveries}
    t.close()
    with restored(file, tmp_path / "new", new_services(request, setup)) as new:
        check_whole(new.t, seen, key)
        assert {row["id"] for row in rows_in(file)["outbox"]} <= owed
        assert not is_stored(new, GONE)
        play(new.t, "trimmed", ("1", 100), ("newcomer", 99))
        assert pairs(new.reopen().ranking("trimmed").top(2)) == [("1", 105), ("newcomer", 99)]


@pytest.mark.setups("embedded")
def test_an_installation_moves_to_postgresql_and_back(full, postgres, file, tmp_path):
    key, seen = full.key, seen_in(full.t)
    full.t.backup(file)
    for services in {"database": postgres.new_database()}, {}:
        with restored(file, tmp_path / "new", services) as new:
            check_whole(new.t, seen, key)
            assert (new.t.secret("admin.key") or (new.path / "admin.key").read_text().strip()) == "the admin.key"
            new.t.backup(file)


@TWO_LOGS
def test_after_a_restore_closing_waits_for_the_results_that_were_lost(request, setup, store, file, tmp_path, caplog):
    store.now = played = max(datetime.now(UTC), NOW) + timedelta(days=1)  # a backup is dated by the real clock
    day = f"{played:%F}"
    play(store.t, "global", ("second", 1))
    store.t.backup(file)
    toprung.restore(file, tmp_path / "first")
    backups.file.save(file, backups.stream(tmp_path / "first"))  # which has the hold already
    services = new_services(request, setup)
    backups.restore(file, services.get("database") or tmp_path / "new", hold=True)
    with Store(tmp_path / "new", services, now=played + timedelta(days=1, hours=1)) as new:
        until(lambda: "restore holds them back" in caplog.text)
        play(new.t, "global", ("first", 2, played))
        new.t.operations.release_hold("restore")
        closed(new.t, "global", day)
        assert pairs(new.t.ranking(period=day).top()) == [("first", 2), ("second", 1)]


@TWO_LOGS
def test_no_table_is_forgotten(store):
    query = "SELECT name FROM sqlite_schema WHERE type = 'table'"
    if store.services:
        query = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'toprung'"
    assert {name for (name,) in store.t._log.sql.rows(query)} - LEFT_OUT | {"secrets"} == TABLES.keys()


@TWO_LOGS
def test_a_backup_is_one_cut_while_writes_and_a_purge_go_on(store, file, tmp_path, caplog):
    (t := store.t).submit_many(Result(player, i, i) for player in (GONE, "a") for i in range(60))
    t.set_name("a", "Before")
    t.backup(before := tmp_path / "before")

    def interrupted():
        with closing(t.stream_backup()) as stream:
            yield next(stream)
            play(t, "global", ("b", 1))
            t.set_name("a", "After")
            t.privacy.erase(GONE)
            store.now += timedelta(minutes=31)
            until(lambda: not erasures.pending(t._log.sql))
            play(t, "global", ("c", 1))
            until(lambda: store.services or "as by a backup" in caplog.text)
            yield from stream

    backups.file.save(file, interrupted())
    assert rows_in(file) == rows_in(before)
    store.now += timedelta(minutes=31)
    until(lambda: not is_stored(store, GONE), seconds=10)


@TWO_LOGS
def test_an_erasure_that_a_backup_catches_half_way_is_finished(request, setup, store, file, tmp_path, monkeypatch):
    play(t := store.t, "global", (GONE, 1))
    t.periods().close("daily")
    t.set_friends("a", [GONE])
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(Scrubber, "scrub", lambda *_: 1 / 0)
        t.privacy.erase(GONE)
    t.backup(file)
    with restored(file, tmp_path / "new", new_services(request, setup)) as new:
        new.now += timedelta(hours=1)
        until(lambda: not is_stored(new, GONE), seconds=10)


@pytest.mark.setups("embedded")
def test_a_file_that_is_not_whole_is_refused_before_anything_is_made(t, file, tmp_path):
    play(t, "global", ("a", 1))
    t.backup(file)
    whole = file.read_bytes()
    title = whole.index(b"\n") + 1
    cases = [(whole[:size], "is cut short") for size in range(title, len(whole))]
    cases += [(whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :], "is damaged") for i in range(title, len(whole))]
    cases += [(whole + b"\n", "past its end"), (whole.replace(b"backup 1", b"backup 2"), "format 2, from a newer")]
    cases += [(it, "not a Toprung backup") for it in (b"", whole[:9], b"player,score\n", b"SQLite format 3\0")]
    for data, cause in cases:
        file.unlink()  # some file systems sync a file that is overwritten
        file.write_bytes(data)
        with pytest.raises(DataError, match=cause):
            toprung.restore(file, tmp_path / "new")
    for path, cause in (tmp_path / "missing", "No such file"), (tmp_path, "not a plain file"):
        with pytest.raises(DataError, match=cause):
            toprung.restore(path, tmp_path / "new")
    assert not (tmp_path / "new").exists()


@TWO_LOGS
def test_a_restore_needs_an_empty_place_and_leaves_it_so_if_it_fails(request, setup, store, file, tmp_path):
    play(store.t, "global", ("a", 1))
    store.t.backup(file)
    play(store.t, "global", ("b", 1))
    with pytest.raises(DataError, match="restore into a new"):
        backups.restore(file, place_of(store), hold=True)
    assert store.reopen().ranking().top().total == 2

    services, bad = new_services(request, setup), tmp_path / "bad"
    bad.write_bytes(b"".join(backups.file.encoded([*pieces_in(file), Piece("holds", {"other": [1]})])))
    with pytest.raises(DataError, match="holds has other columns"):
        backups.restore(bad, services.get("database") or tmp_path / "new", hold=True)
    with restored(file, tmp_path / "new", services) as new:
        assert pairs(new.t.ranking().top()) == [("a", 1)]


@pytest.mark.setups("embedded")
def test_what_a_lost_log_or_a_killed_restore_leaves_is_never_served(store, file, tmp_path):
    store.t.backup(file)
    store.t.checkpoint()
    store.t.close()
    (store.path / "log.sqlite").unlink()
    with pytest.raises(DataError, match="it holds checkpoints/index"):
        toprung.restore(file, store.path)

    with Directory.restoring(tmp_path / "new") as (draft, _):
        draft.write_text("half")
        shutil.copytree(tmp_path / "new", killed := tmp_path / "killed")
    with pytest.raises(DataError, match="was cut short"):
        toprung.open(killed)
    restored(file, killed, {}).t.close()


@TWO_LOGS
def test_a_failed_backup_leaves_the_last_one_and_newer_data_is_not_read(store, file, tmp_path):
    store.t.backup(file)
    last, whole = file.read_bytes(), list(store.t.stream_backup())
    with pytest.raises(DataError, match="cut short"):
        backups.file.save(file, (data for data in whole[:-1]))
    store.t.close()
    if store.services:
        execute(place_of(store), "UPDATE toprung.installation SET version = 99")
    else:
        with closing(apsw.Connection(str(store.path / "log.sqlite"))) as connection:
            connection.pragma("user_version", 99)
    with pytest.raises(DataError, match="newer Toprung"):
        backups.file.save(file, backups.stream(place_of(store)))
    assert (file.read_bytes(), list(tmp_path.glob(".*"))) == (last, [])


@pytest.mark.parametrize("harm", ["a flipped bit", "a lost write-ahead log", "a short last page"])
def test_a_damaged_log_does_not_replace_a_good_backup(file, tmp_path, harm):
    with Store(data := tmp_path / "data") as store:
        store.t.submit("ada", 1, match_id="the final")
        store.t.backup(file)
        shutil.copytree(data, killed := tmp_path / "killed", ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    last, log = file.read_bytes(), (data / "log.sqlite").read_bytes()
    (data / "log.sqlite").write_bytes(log.replace(b"final", b"fanal") if harm == "a flipped bit" else log[:-100])
    with pytest.raises(toprung.ToprungError, match="is damaged"):
        backups.file.save(file, backups.stream(killed if harm == "a lost write-ahead log" else data))
    assert file.read_bytes() == last


@TWO_LOGS
def test_the_command_reads_a_server_or_its_store(server, file, tmp_path):
    server.board(("a", 1))
    assert server.request("GET", "/backup", key=server.key("write")).status_code == 403
    own = ["--database", server.services["database"]] if server.services else ["--data", server.data]
    for source in ["--url", server.url], own:
        done = run("backup", file, *source, TOPRUNG_KEY=ADMIN_KEY, PYTHONPROFILEIMPORTTIME="1")
        assert (done.stdout[:9], "numpy" in done.stderr) == ("Backed up", source == own)
        assert (stat.S_IMODE(file.stat().st_mode), "keys" in rows_in(file)) == (0o600, True)
    (precious := tmp_path / "notes").write_text("mine")
    assert ("is not a backup" in run("backup", precious, *own).stderr, precious.read_text()) == (True, "mine")
