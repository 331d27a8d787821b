import random
from datetime import UTC, datetime, timedelta

import pytest

from toprung import Board, Invalid
from toprung.model import boards, calendar
from toprung.model.times import EARLIEST, SECOND, from_micros, to_micros


def board(timezone="UTC", **settings):
    return boards.changed(Board("b"), {"timezone": timezone, **settings})


def micros(text):
    return to_micros(datetime.fromisoformat(text))


@pytest.mark.parametrize(
    ("timezone", "key", "start", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", "2026-03-28T23:00Z", 23),
        ("Europe/Berlin", "2026-10-25", "2026-10-24T22:00Z", 25),
        ("America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00Z", 23),  # no midnight
        ("America/Havana", "2026-11-01", "2026-11-01T04:00Z", 25),  # two midnights
        ("America/St_Johns", "2006-10-28", "2006-10-28T02:30Z", 25),  # back over midnight, into this day again
        ("Pacific/Apia", "2011-12-29", "2011-12-29T10:00Z", 24),  # the next day was skipped
        ("UTC", "2026-W53", "2026-12-28T00:00Z", 168),
        ("Asia/Kolkata", "2026-12", "2026-11-30T18:30Z", 31 * 24),
    ],
)
def test_spans(timezone, key, start, hours):
    assert calendar.span_of(board(timezone), key) == (micros(start), micros(start) + hours * 3600 * SECOND)


@pytest.mark.parametrize("timezone", ["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe"])
@pytest.mark.parametrize(
    "cron", ["0 * * * *", "30 2 * * *", "0 0 * * *", "0 18 * * fri", "0 0 1 1 *", "*/20 1-3 * * *"]
)
def test_a_repeating_season_covers_time_exactly_once(timezone, cron):
    own, rng = board(timezone, periods=[], seasons=[{"name": "s", "cron": cron}]), random.Random(cron)
    for day in "2018-03-25", "2018-10-28", "2018-11-04", "2018-02-18", "2018-04-01", "2018-10-07", "2019-01-01":
        for _ in range(40):
            time = micros(f"{day}T00:00Z") + rng.randrange(-40_000, 40_000) * SECOND
            (key,) = calendar.keys_at(own, time // SECOND)
            start, end = calendar.span_of(own, key)
            assert start <= time < end
            assert [calendar.keys_at(own, it // SECOND) == [key] for it in (start - 1, start, end - 1, end)] == [
                0,
                1,
                1,
                0,
            ]


@pytest.mark.parametrize("timezone", ["America/New_York", "Europe/Amsterdam", "Pacific/Kiritimati", "Africa/Monrovia"])
def test_every_key_of_any_time_can_be_read_back(timezone):
    crons = "* * * * *", "0 0 1 1 *", "0 0 29 2 *", "59 23 L * *"
    own, rng = board(timezone, seasons=[{"name": f"s{i}", "cron": it} for i, it in enumerate(crons)]), random.Random(0)
    for time in [
        EARLIEST,
        *(rng.randrange(low, micros("2040-01-01T00:00Z")) for low in (EARLIEST, -(3 * 10**15)) * 40),
    ]:
        for key in calendar.keys_at(own, time // SECOND)[1:]:
            start, end = calendar.span_of(own, key)
            assert start <= time < end


def test_the_hour_that_repeats_has_a_key_of_its_own():
    own, first = (
        board("Europe/Berlin", periods=[], seasons=[{"name": "h", "cron": "0 * * * *"}]),
        micros("2026-10-25T00:00Z"),
    )
    keys = [calendar.keys_at(own, first // SECOND + 3600 * i) for i in range(3)]
    assert keys == [["h@2026-10-25T02:00"], ["h@2026-10-25T02:00b"], ["h@2026-10-25T03:00"]]


def test_an_event_with_a_duration_has_gaps():
    own = board(
        "Europe/Berlin", periods=[], seasons=[{"name": "cup", "cron": "0 18 * * fri", "duration_seconds": 7200}]
    )
    monday = to_micros(datetime(2027, 1, 4, tzinfo=UTC))
    key = calendar.key_of(own, None, monday)
    assert (calendar.keys_at(own, monday // SECOND), key) == (
        [],
        "cup@2027-01-01T18:00",
    )
    start, end = map(from_micros, calendar.span_of(own, key))
    assert (start.hour, end - start) == (17, timedelta(hours=2))
    for wrong in "cup@2027-01-02T18:00", "cup@2027-01-01T18:00b", "cup@2027-13-01T18:00", "cup@", "cap":
        with pytest.raises(Invalid, match="period"):
            calendar.key_of(own, wrong, monday)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seasons": [{"name": "daily", "cron": "0 0 * * *"}]}, "name"),
        ({"seasons": [{"name": "2027", "cron": "0 0 * * *"}]}, "name"),
        ({"seasons": [{"name": "s", "cron": "* * * * * *"}]}, "five fields"),
        ({"seasons": [{"name": "s", "cron": "0 0 30 2 *"}]}, "cron"),
        ({"seasons": [{"name": "s"}]}, "either"),
        ({"seasons": [{"name": "s", "cron": "0 0 * * *"}] * 2}, "same name"),
        ({"seasons": [{"name": "s", "start": "2027-01-01T00:00:00", "end": "2027-02-01T00:00:00Z"}]}, "UTC offset"),
        ({"seasons": [{"name": "s", "start": "2027-02-01T00:00:00Z", "end": "2027-01-01T00:00:00Z"}]}, "end after"),
        ({"tiers": [{"name": "t", "top": 1, "percent": 1}]}, "exactly one"),
        ({"tiers": [{"name": "t", "score": 0.5}]}, "decimals"),
        ({"tiers": [{"name": "a", "top": 50}, {"name": "b", "top": 10}]}, "best first"),
        ({"tiers": [{"name": "a", "score": 5}, {"name": "b", "score": 10}]}, "best first"),
        ({"tiers": [{"name": "t", "top": 1, "periods": ["hourly"]}]}, "periods of tier"),
        ({"keep_periods": {"dayly": 3}}, "dayly"),
        ({"keep_results_days": 1}, "keep_results_days"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(Invalid, match=cause):
        board(**settings)
