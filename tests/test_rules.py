from datetime import UTC, datetime, timedelta
from decimal import Decimal, localcontext

import pytest
from support import NOW, pairs, play, unique

import toprung
from toprung import Conflict, Invalid, NotFound
from toprung.model import limits

HIGHEST, LOWEST = 2**63 - 1, -(2**63)


def order(t, board="b", **view):
    return [entry.player_id for entry in t.ranking(board, **view).top().entries]


def test_the_first_to_reach_a_score_leads_even_if_the_clock_stands_or_steps_back(store):
    play(store.t, "global", ("z", 5), ("y", 5), ("z", 5))
    store.now -= timedelta(hours=1)
    play(store.reopen(), "global", ("x", 5))
    assert order(store.t, "global") == ["z", "y", "x"]


@pytest.mark.parametrize("direction", ["desc", "asc"])
def test_the_whole_64_bit_range_ranks(t, direction):
    t.put_board("b", order=direction)
    scores = [LOWEST, -1, 0, 2**53, 2**53 + 1, HIGHEST]
    play(t, "b", *((str(score), score) for score in scores))
    assert [score for _, score in pairs(t.ranking("b").top())] == sorted(scores, reverse=direction == "desc")
    assert [(b.low, b.high, b.count) for b in t.ranking("b").distribution(2).buckets] == [
        (LOWEST, -1, 2),
        (0, HIGHEST, 4),
    ]


@pytest.mark.parametrize("score", [100, 100.0, "100", "100.000", "1e2", Decimal("100.00")])
@pytest.mark.setups("embedded")
def test_spellings_of_one_score(t, score):
    assert play(t, "global", ("a", score)).standings[0].score == 100


def test_decimals_are_exact_whatever_the_callers_decimal_context(t):
    t.put_board("b", operator="sum", decimals=9)
    with localcontext(prec=3):
        play(t, "b", ("a", 0.1), ("a", 0.2), ("b", "9223372036.854775807"))
        assert pairs(t.ranking("b").top()) == [("b", Decimal("9223372036.854775807")), ("a", Decimal("0.3"))]


@pytest.mark.setups("embedded", "postgres")  # no index sees these
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"score": 1.5}, "more than the leaderboard's 0 decimals"),
        ({"score": "1e-999999999"}, "decimals"),
        ({"score": "1.00000000000000000000000000000000000001"}, "decimals"),
        ({"score": HIGHEST + 1}, "out of range"),
        ({"score": "1e999999999"}, "out of range"),
        ({"score": 10**5000}, "out of range"),
        ({"score": "NaN"}, "finite"),
        ({"score": "lots"}, "score"),
        ({"score": True}, "score"),
        ({"player_id": ""}, "1 to 128 bytes"),
        ({"player_id": "é" * 65}, "1 to 128 bytes"),
        ({"player_id": 10**5000}, "1 to 128 bytes"),
        ({"player_id": "a\nb"}, "control"),
        ({"player_id": "\ud800"}, "Unicode"),
        ({"player_id": ".."}, "URL"),
        ({"match_id": "a\x85"}, "control"),
        ({"finished_at": "2027-01-01T00:00:00"}, "UTC offset"),
        ({"finished_at": NOW + timedelta(seconds=301)}, "future"),
        ({"finished_at": "0001-01-01T00:00:00+05:00"}, "year 1000"),
        ({"attributes": {str(i): "x" for i in range(17)}}, "16 attributes"),
        ({"metadata": {"a": "x" * 5000}}, "4,096 bytes"),
        ({"metadata": {"a": eval("[" * 17 + "]" * 17)}}, "nested"),
        ({"metadata": {"a": object()}}, "JSON"),
        ({"leaderboard": "nope"}, "no leaderboard 'nope'"),
        ({"leaderbord": "b"}, "unknown field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_result_is_refused_with_its_cause_and_spoils_no_other(t, fields, cause):
    good = {"player_id": "good", "match_id": "m", "score": 1}
    bad, kept = t.submit_many([good | {"player_id": "bad"} | fields, good])
    assert (bad.status, kept.status, order(t, "global")) == ("rejected", "accepted", ["good"])
    assert cause in bad.detail


def test_bounds_include_their_ends(t):
    t.put_board("b", min_score=-1, max_score="2.5", decimals=1)
    results = [toprung.Result("a", unique(), Decimal(score), "b") for score in ("-1.1", "-1", "2.5", "2.6")]
    assert [outcome.status for outcome in t.submit_many(results)] == ["rejected", "accepted", "accepted", "rejected"]


def test_an_integer_id_stands_for_its_digits(t):
    play(t, "global", (7, 1), ("7", 2), ("007", 3))
    assert pairs(t.ranking().top()) == [("007", 3), ("7", 2)]
    assert t.ranking().ranks([7, "007"]).ranks == [2, 1]


@pytest.mark.parametrize("limit", [HIGHEST, LOWEST])
def test_a_result_that_would_overflow_is_flagged_and_counts_in_no_period(store, limit):
    t, step = store.t, 1 if limit > 0 else -1
    t.put_board("b", operator="sum")
    play(t, "b", ("a", limit, "2026-01-01T00:00:00Z"))
    outcome = play(t, "b", ("a", step))
    assert (outcome.status, outcome.flag) == ("accepted", "overflow")
    play(t, "b", ("a", -step, "2026-01-01T00:00:00Z"))
    for _ in range(2):
        assert (pairs(t.ranking("b").top()), order(t, period="daily")) == ([("a", limit - step)], [])
        assert [past.flag for past in t.history("a", "b").results] == [None, "overflow", None]
        t = store.reopen()


@pytest.mark.parametrize(
    ("timezone", "moment", "periods"),
    [
        ("UTC", "2024-12-30T00:00:00Z", ["2024-12-30", "2025-W01", "2024-12"]),
        ("UTC", "2027-01-01T00:00:00Z", ["2027-01-01", "2026-W53", "2027-01"]),
        ("UTC", "1969-12-31T23:59:59.999999Z", ["1969-12-31", "1970-W01", "1969-12"]),
        ("Asia/Kolkata", "2026-05-31T18:30:00Z", ["2026-06-01", "2026-W23", "2026-06"]),
        ("Europe/Berlin", "2026-10-25T22:59:59Z", ["2026-10-25", "2026-W43", "2026-10"]),  # a day of 25 hours
        ("America/Sao_Paulo", "2018-11-04T03:00:00Z", ["2018-11-04", "2018-W44", "2018-11"]),  # no midnight
        ("America/St_Johns", "2006-10-29T02:45:00Z", ["2006-10-28", "2006-W43", "2006-10"]),  # back over midnight
    ],
)
def test_periods_follow_the_boards_time_zone(t, timezone, moment, periods):
    t.put_board("b", timezone=timezone)
    assert [move.period for move in play(t, "b", ("a", 1, moment)).standings] == ["all", *periods]


def test_a_view_of_the_current_period_moves_on_at_midnight(store):
    today = store.t.ranking(period="daily")
    play(store.t, "global", ("a", 1))
    assert (today.top().period, today.rank("a")) == ("2027-01-04", 1)
    store.now = datetime(2027, 1, 5, tzinfo=UTC)
    assert (today.top().period, today.rank("a"), order(store.t, "global", period="2027-01-04")) == (
        "2027-01-05",
        None,
        ["a"],
    )


def test_a_board_without_all_time_shows_its_first_period_and_refuses_timeless_results(t):
    t.put_board("b", periods=["monthly", "weekly"])
    assert t.ranking("b").top().period == "2027-W01"
    with pytest.raises(Invalid, match="timeless"):
        play(t, "b", ("a", 1), timeless=True)


@pytest.mark.parametrize(
    "view",
    [
        *({"period": period} for period in ["2026-W54", "2025-W53", "2026-02-30", "2026-13", "today", "", "daily"]),
        *({"segment": segment} for segment in ["country", "country:", "mode:solo"]),
    ],
    ids=str,
)
@pytest.mark.setups("embedded")
def test_a_view_that_the_board_cannot_have_is_refused(t, view):
    t.put_board("b", periods=["all", "weekly", "monthly"], segments=["country"])
    with pytest.raises(Invalid, match=next(iter(view))):
        t.ranking("b", **view).top()


def test_a_submission_tells_where_it_left_the_player(t):
    t.put_board("b", periods=["all"], segments=["country"])
    play(t, "b", ("a", 5), ("b", 3))
    outcome = play(t, "b", ("b", 9), attributes={"country": "DE"})
    assert outcome.standings == [toprung.Move("all", 1, 2, 9, True)]
    assert outcome.segment_standings == [toprung.Move("all", 1, None, 9, True, "country:DE")]
    assert play(t, "b", ("b", 1)).standings == [toprung.Move("all", 1, 1, 9, False)]


def test_a_cursor_resumes_at_its_place_in_the_order(t):
    play(t, "global", ("a", 40), ("b", 30), ("c", 20), ("d", 10))
    cursor = t.ranking().top(2).next_cursor
    play(t, "global", ("new", 99), ("b", 98))
    assert pairs(t.ranking().top(cursor=cursor)) == [("c", 20), ("d", 10)]


def test_metadata_is_that_of_the_result_behind_the_standing(t):
    t.put_board("b", segments=["country"])
    at = "2026-01-01T00:00:00Z"
    play(t, "b", ("a", 5, at), metadata={"car": "red"}, attributes={"country": "DE"})
    play(t, "b", ("a", 9, at), metadata={"car": "blue"})
    play(t, "b", ("a", 7), ("b", 2, at), metadata={"car": "green"})
    play(t, "b", ("b", 3, at))
    assert [entry.metadata for entry in t.ranking("b").top(metadata=True).entries] == [{"car": "blue"}, None]
    assert t.ranking("b", segment="country:DE").standing("a", metadata=True).metadata == {"car": "red"}
    assert t.ranking("b").standing("a").metadata is None


def test_entries_carry_names(store):
    play(store.t, "global", ("a", 2), ("b", 1))
    for name in "Ada", "Ada L.", None, "Ada":
        store.t.set_name("a", name)
        assert [entry.name for entry in store.t.ranking().top().entries] == [name, None]
    assert store.reopen().ranking().standing("a").name == "Ada"


@pytest.mark.parametrize(
    "setting", [{"order": "asc"}, {"operator": "sum"}, {"decimals": 1}, {"timezone": "Asia/Tokyo"}]
)
def test_what_gives_results_their_meaning_is_fixed_by_the_first(store, setting):
    store.t.put_board("empty")
    store.t.put_board("empty", **setting)
    play(store.t, "global", ("a", 1))
    store.t.checkpoint()
    with pytest.raises(Conflict, match=next(iter(setting))):
        store.reopen().put_board("global", **setting)


@pytest.mark.parametrize(
    "setting",
    [{"decimals": 10}, {"periods": []}, {"timezone": "../etc"}, {"segments": ["a:b"]}, {"min_score": 0.5}, {"oder": 1}],
    ids=str,
)
@pytest.mark.setups("embedded")
def test_bad_settings_make_no_board(t, setting):
    with pytest.raises(Invalid, match=next(iter(setting)).rstrip("s")):
        t.put_board("b", **setting)
    with pytest.raises(NotFound):
        t.board("b")


def test_a_board_made_again_remembers_nothing(store):
    store.t.put_board("b", operator="sum")
    store.t.submit("a", 1, match_id="m", leaderboard="b")
    store.t.delete_board("b")
    assert store.t.put_board("b") == toprung.Board("b")
    assert (order(store.t), store.t.history("a", "b").results) == ([], [])
    assert store.t.submit("a", 2, match_id="m", leaderboard="b").status == "accepted"
    store.t.delete_board("global")
    assert pairs(store.reopen().ranking("b").top()) == [("a", 2)]
    assert [board.id for board in store.t.boards().leaderboards] == ["b"]


def test_a_period_that_would_overflow_a_total_cannot_be_added(store):
    store.t.put_board("b", operator="sum", periods=["all"])
    play(store.t, "b", ("a", -5, "2026-01-01T00:00:00Z"), ("a", HIGHEST), ("a", 1))
    with pytest.raises(Conflict, match="overflow"):
        store.t.put_board("b", periods=["all", "daily"])
    assert pairs(store.t.ranking("b").top()) == pairs(store.reopen().ranking("b").top()) == [("a", HIGHEST - 4)]


def test_the_number_of_segment_values_is_limited(t, monkeypatch):
    monkeypatch.setattr(limits, "SEGMENT_VALUES", 2)
    t.put_board("b", segments=["country"])
    results = [toprung.Result("a", unique(), 1, "b", attributes={"country": c, "city": unique()}) for c in "xyxzy"]
    assert [outcome.status == "accepted" for outcome in t.submit_many(results)] == [True, True, True, False, True]
    assert "more than 2 values" in t.submit_many(results[3:])[0].detail
    with pytest.raises(Invalid, match="city would have more than 2 values"):
        t.put_board("b", segments=["city"])
    assert t.board("b").segments == ("country",)
    assert t._node.is_remote or len(t._node.index) == 4 * 3  # in four periods: the whole, x and y


def test_standings_across_boards_come_in_pages(t, monkeypatch):
    monkeypatch.setattr(limits, "BOARDS_PER_PAGE", 2)
    for board in "abc":
        t.put_board(board, periods=["all", "daily"])
    play(t, "a", ("me", 1))
    play(t, "b", ("other", 1))
    play(t, "c", ("me", 1, "2020-01-01T00:00:00Z"))
    first = t.standings("me")
    second = t.standings("me", cursor=first.next_cursor)
    found = [(standing.leaderboard, standing.period) for standing in first.standings + second.standings]
    assert (found, second.next_cursor) == ([("a", "all"), ("a", "2027-01-04"), ("c", "all")], None)
