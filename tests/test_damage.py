"""Files that have changed on the disk. DAMAGE=10 tries ten times as many changes."""

import os
import random
import shutil
import tracemalloc
from datetime import timedelta

import pytest
from support import NOW, Store, pairs, play
from test_durability import everything, results, statuses

import toprung
from toprung import Result

ROUNDS, PAGE = int(os.environ.get("DAMAGE", 1)), 4096
LONG_IDS = [f"{i:0100}" for i in range(70)]  # so that a block of final standings runs over several pages


def flipped(data, rng, start=0, stop=None):
    data = bytearray(data)
    data[rng.randrange(start, stop or len(data))] ^= 1 << rng.randrange(8)
    return data


def overwritten(data, start, new):
    return data[:start] + new + data[start + len(new) :]


def spoilt(data, rng):
    at, claimed = rng.randrange(len(data)), rng.choice([2**31 - 1, -(2**31), -1, len(data)])
    length = b"".join(it.to_bytes(4, "little", signed=True) for it in (claimed, ~claimed))
    return rng.choice([
        flipped(data, rng),
        data[:at],
        overwritten(data, at, bytes(512)),
        overwritten(data, rng.choice([0, at]), length),
        data[:at] + data[at + rng.randint(1, 64) :],
        rng.randbytes(at),
    ])  # fmt: skip


@pytest.mark.parametrize("name", ["index", "*.receipts"])
def test_a_damaged_checkpoint_is_passed_over(tmp_path, name, caplog):
    rng, sent = random.Random(name), results(200)
    with Store(tmp_path) as store:
        store.t.submit_many(sent)
        before = everything(store.t)
        for _ in range(10 * ROUNDS):
            store.t.checkpoint()
            store.t.close()
            path = rng.choice(sorted((tmp_path / "checkpoints").glob(name)))
            path.write_bytes(new := spoilt(old := path.read_bytes(), rng))
            caplog.clear()
            assert everything(store.reopen()) == before
            assert statuses(store.t, sent) == {"duplicate"}
            assert len(caplog.records) == (new[: len(old)] != old or (name != "index" and new != old))


def test_a_damaged_length_claims_no_memory(tmp_path, caplog):
    with Store(tmp_path) as store:
        store.t.checkpoint()
        with (tmp_path / "checkpoints/index").open("r+b") as file:
            file.write((2**30).to_bytes(4, "little"))
            file.truncate(2**31)  # as large as a real one, but sparse
        tracemalloc.start()
        store.reopen()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2**24
    assert "discarding the checkpoint" in caplog.text


def fill(t):
    t.put_board("b", operator="sum", periods=["all", "daily"], grace_seconds=None)
    t.submit_many(results(300, "b"))
    t.submit_many(Result(player, 1, 1, "b", finished_at=NOW - timedelta(days=1)) for player in LONG_IDS)
    t.set_friends("p1", [f"p{i}" for i in range(2000)])
    t.bans.add(["p2", "p3"])
    t.voids.create("b", player_id="p4", since=NOW)
    t.periods("b").close("2027-01-03")


def answers(t):
    views = [{}, {"period": "2027-01-03"}, {"friends_of": "p1"}]
    return [t.ranking("b", **view).top(1000) for view in views], [t.history(f"p{i}", "b") for i in range(9)]


def is_refused(folder, right):
    """If not, it must give the right answers."""
    try:
        with Store(folder) as store:
            assert answers(store.t) == right
    except (toprung.DataError, toprung.Unavailable) as error:
        assert "damaged" in str(error)
        return True
    return False


HARMS = {
    "flipped": lambda data, start, rng: flipped(data, rng, max(start, 100), start + PAGE),
    "zeroed": lambda data, start, rng: overwritten(data, start, bytes(PAGE)),
    "cut": lambda data, start, rng: data[: start and start + rng.randrange(PAGE)],
    "cut in its last page": lambda data, start, rng: data[: -rng.randrange(1, PAGE)],
}


@pytest.mark.parametrize("has_checkpoint", [False, True])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_log_never_gives_a_wrong_answer(tmp_path, harm, has_checkpoint):
    rng, whole, copy = random.Random(harm), tmp_path / "whole", tmp_path / "copy"
    with Store(whole) as store:
        fill(store.t)
        right = answers(store.t)
        if has_checkpoint:
            store.t.checkpoint()
    data, refusals = (whole / "log.sqlite").read_bytes(), 0
    for start in list(range(0, len(data), PAGE * (5 if "cut" in harm else 1))) * ROUNDS:
        shutil.copytree(whole, copy)
        (copy / "log.sqlite").write_bytes(HARMS[harm](data, start, rng))
        refusals += is_refused(copy, right)
        shutil.rmtree(copy)
    assert refusals > 5


def test_a_flipped_score_is_refused(tmp_path):
    with Store(tmp_path) as store:
        play(store.t, "global", ("a", int.from_bytes(b"a score!")))
    log = tmp_path / "log.sqlite"
    log.write_bytes(log.read_bytes().replace(b"a score!", b"c score!"))
    with pytest.raises(toprung.DataError, match=r"damaged \(a page does not match its checksum\); restore"):
        toprung.open(tmp_path)


@pytest.mark.parametrize("harm", ["flipped", "cut", "emptied"])
def test_a_damaged_write_ahead_log_is_refused_and_left_as_it_is(tmp_path, harm):
    with Store(tmp_path / "running") as store:
        play(store.t, "global", ("a", 1))
        play(store.reopen(), "global", ("b", 2), ("c", 3))
        crashed = shutil.copytree(store.path, tmp_path / "crashed")
    data = (wal := crashed / "log.sqlite-wal").read_bytes()
    spoilt = {"flipped": flipped(data, random.Random(0), 100, PAGE), "cut": data[:-1], "emptied": b""}[harm]
    wal.write_bytes(spoilt)
    with pytest.raises(toprung.DataError, match=r"damaged: it ends at position \d, but had reached 5"):
        toprung.open(crashed)
    assert wal.read_bytes() == spoilt
    (crashed / "log.sqlite-end").unlink()
    with toprung.open(crashed) as t:
        assert pairs(t.ranking().top()) == [("b", 2)] * (harm == "cut") + [("a", 1)]


@pytest.mark.parametrize("harm", ["emptied", "moved"])
def test_a_missing_log_is_refused_and_can_be_put_back(tmp_path, harm):
    """SQLite would delete the write-ahead log of an empty file."""
    with Store(tmp_path / "running") as store:
        play(store.t, "global", ("a", 1))
        crashed = shutil.copytree(store.path, tmp_path / "crashed")
    aside = (log := crashed / "log.sqlite").rename(tmp_path / "aside")
    if harm == "emptied":
        log.touch()
    with pytest.raises(toprung.DataError, match="damaged: it ends at position 0"):
        toprung.open(crashed)
    aside.replace(log)
    with toprung.open(crashed) as t:
        assert pairs(t.ranking().top()) == [("a", 1)]


@pytest.mark.parametrize(("start", "new"), [(44, b"\1"), (60, bytes(4)), (80, b"\1")])
def test_a_damaged_header_is_refused_untouched(tmp_path, start, new):
    toprung.open(tmp_path).close()
    log = tmp_path / "log.sqlite"
    log.write_bytes(data := overwritten(log.read_bytes(), start, new))
    with pytest.raises(toprung.DataError, match="the log is damaged"):
        toprung.open(tmp_path)
    assert log.read_bytes() == data
