"""Each of our parsers, given generated input, has the right value or one of Toprung's own errors."""

import base64
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from functools import partial
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import msgspec
import pytest
from fuzzing import examples
from hypothesis import example, given
from hypothesis import strategies as st
from support import NOW, play

from toprung import Board, Invalid, NotFound, ToprungError
from toprung.files.cells import Ambiguous, ids_in
from toprung.files.numbers import Numbers
from toprung.files.times import FORMATS, Times
from toprung.http import app  # noqa: F401 (it fills the table of routes)
from toprung.http.reads import TopQuery
from toprung.http.routing import ROUTES, parse_query
from toprung.model import boards, calendar, parse
from toprung.model.results import Result
from toprung.model.scores import HIGHEST, LOWEST, to_units
from toprung.model.times import EARLIEST, SECOND, checked_time, from_micros, to_micros


def spelt(*pieces, most=7):
    """Text that is nearly right finds more than any text does."""
    return st.lists(st.sampled_from(pieces) | st.integers(0, 40).map(str), max_size=most).map("".join)


def refusal_or(read, *arguments):
    with suppress(ToprungError, Ambiguous):
        return read(*arguments)
    return None


ZONES = st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"])
TIMES = st.integers(EARLIEST, to_micros(NOW)) | st.integers(0, to_micros(NOW))
EDGES = st.builds(int.__add__, st.sampled_from([LOWEST, 0, HIGHEST, 2**64]), st.integers(-2, 2))
NUMBERS = st.builds("{}e{}".format, EDGES | st.integers(), st.integers(-11, 3))
ODD_NUMBERS = spelt(*"-+.,e_ :", "e999999999", "e-999999999", "e" + "9" * 20, "0" * 30, "nan", "snan", "inf", "\u0663")
CELLS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.decimals(), st.timedeltas(), st.dates(), st.binary(), st.text(),
    st.sampled_from([Decimal("1e999999999"), Decimal("1e-999999999"), Decimal("0e999999999"), 10**5000]),
)  # fmt: skip


def field(name, text):
    return getattr(parse.decode(f'{{"player_id": 1, "match_id": 1, "{name}": {text}}}'.encode(), Result), name)


@examples(100)
@given(NUMBERS, st.integers(0, 9), st.sampled_from(["{}", '"{}"']))
def test_a_score_is_exact_or_refused(text, decimals, quoted):
    units = Fraction(text) * 10**decimals
    expected = units if units.denominator == 1 and LOWEST <= units <= HIGHEST else None
    assert refusal_or(to_units, field("score", quoted.format(text)), decimals) == expected


@examples(100)
@given(ODD_NUMBERS, st.sampled_from(["{}", '"{}"']))
@example("1e" + "9" * 20, "{}")
def test_an_odd_score_is_exact_or_refused(text, quoted):
    if (units := refusal_or(lambda: to_units(field("score", quoted.format(text)), 2))) is not None:
        assert Decimal(f"{units}e-2") == Decimal(text)


@examples(60)
@given(st.data(), st.integers(1, 10**12), *[st.sampled_from(["asc", "desc"])] * 2)
def test_subscores_come_back_and_order_as_pairs_do(data, most, order, second):
    board = boards.changed(Board("b"), {"order": order, "subscore": {"order": second, "max": most}})
    scores = st.integers(-1, 1) | st.builds(int.__rshift__, EDGES, st.integers(0, 44))
    subscores = st.sampled_from([-most - 1, -most, most, most + 1]) | st.integers(-most, most)
    taken = {}
    for pair in data.draw(st.lists(st.tuples(scores, subscores), max_size=6)):
        if (units := refusal_or(board.units_of, *pair)) is None:
            assert abs(pair[1]) > most or abs(pair[0]) * most > 2**60
        else:
            assert LOWEST <= units <= HIGHEST and abs(pair[1]) <= most
            assert (board.score_of(units), board.subscore_of(units)) == pair
            taken[pair] = units
    assert sorted(taken, key=taken.get) == sorted(taken, key=lambda it: (it[0], it[1] if order == second else -it[1]))


@examples(60)
@given(st.datetimes(), st.integers(-1439, 1439))
def test_a_time_keeps_its_microseconds_or_is_refused(naive, minutes):
    moment = naive.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    is_in_range = datetime(1000, 1, 1, tzinfo=UTC) <= moment <= datetime(9999, 1, 1, tzinfo=UTC)
    micros = refusal_or(checked_time, "it", field("finished_at", f'"{moment.isoformat()}"'))
    assert (micros is not None) == is_in_range
    assert micros is None or from_micros(micros) - moment == timedelta(0)


@examples(80)
@given(TIMES, ZONES)
def test_a_time_has_the_keys_of_its_local_day(time, zone):
    board, day = Board("b", timezone=zone), from_micros(time).astimezone(ZoneInfo(zone)).date()
    thursday = day + timedelta(3 - day.weekday())
    week = f"{thursday.year:04}-W{(thursday - date(thursday.year, 1, 1)).days // 7 + 1:02}"
    assert calendar.keys_at(board, time // SECOND) == ["all", str(day), week, str(day)[:7]]
    for key in str(day), week, str(day)[:7]:
        start, end = calendar.span_of(board, key)
        assert start <= time < end


@examples(150)
@given(
    st.sampled_from(["", "s@"]),
    st.sampled_from(["0000", "0001", "0002", "0100", "2011", "2026", "8999", "9998", "9999", "s", "\u0663" * 4]),
    st.sampled_from(["", "-01", "-12", "-13", "-W00", "-W01", "-W53", "-01-01", "-02-29", "-12-30", "-12-31", "-1"]),
    st.sampled_from(["", "", "T00:00", "T00:00b", "T24:00", "\n", "@"]),
    ZONES,
)
def test_a_period_that_is_accepted_holds_its_own_start(season, year, day, clock, zone):
    board = boards.changed(Board("b"), {"timezone": zone, "seasons": [{"name": "s", "cron": "0 0 1 1 *"}]})
    if key := refusal_or(calendar.key_of, board, season + year + day + clock, to_micros(NOW)):
        start, end = calendar.span_of(board, key)
        if max(start, EARLIEST) < min(end, to_micros(NOW)):  # a result can be in it; Apia skipped a day
            assert key in calendar.keys_at(board, start // SECOND)


def cron_field(*usual):
    return st.sampled_from(["*", *usual, *usual, "*/7", "1-3,5", "9-1", "*/0"])


@examples(60)
@given(
    st.tuples(
        cron_field("0", "30", "*/30"),
        cron_field("0", "2", "23"),
        cron_field("1", "29", "31", "L", "LW", "*/28", "25-31"),
        cron_field("2", "3", "10", "12"),
        cron_field("0", "fri", "0L", "1#5"),
    ).map(" ".join)
    | st.lists(spelt(*"*/-,#LW", most=4), min_size=5, max_size=5).map(" ".join),
    ZONES,
    TIMES,
)
@example("*/30 2 * 3 0L", "Europe/Berlin", 2 * 10**15)  # the hour that the clocks skip
@example("*/30 0 * 10 0#3", "America/Sao_Paulo", 15 * 10**14)  # and that they used to
@example("0 0 */28 2 1#5", "UTC", 0)  # once in 28 years
def test_a_cron_that_is_accepted_has_an_occurrence_for_any_time(cron, zone, time):
    settings = {"timezone": zone, "periods": [], "seasons": [{"name": "s", "cron": cron}]}
    if board := refusal_or(boards.changed, Board("b"), settings):
        (key,) = calendar.keys_at(board, time // SECOND)
        start, end = calendar.span_of(board, key)
        assert start <= time < end
        for year in "0100", "2060", "8999":
            refusal_or(calendar.span_of, board, f"s@{year}-01-01T00:00")


@pytest.mark.setups("embedded", "redis")
def test_a_segment_holds_those_with_exactly_its_value(t):
    t.put_board("b", segments=["s"], periods=["all"])

    @examples(40)
    @given(st.text(max_size=140) | spelt(*":{}*\\ %'\"\0\n", "é" * 60, "s:"))
    def check(value):
        is_valid = 0 < len(value.encode()) <= 128 and not re.search("[\0-\x1f\x7f-\x9f]", value)
        if is_valid:
            play(t, "b", (f"p{value.encode().hex()[:100]}", 1), attributes={"s": value})
        page = refusal_or(lambda: t.ranking("b", segment=f"s:{value}").top())
        assert (page and page.total) == (1 if is_valid else None)

    check()


def packed(value):
    return base64.urlsafe_b64encode(value if isinstance(value, bytes) else msgspec.msgpack.encode(value)).decode()


@pytest.mark.setups("embedded", "redis")
def test_any_cursor_gives_a_page_or_is_refused(t, receiver):
    t.put_board("b", tiers=[{"name": "gold", "top": 2}], subscore={}, numbering="competition")
    play(t, "b", ("a", 0), ("b", 0), ("c", 1), subscore=0)
    periods, webhook = t.periods("b"), t.webhooks.create(receiver.url, ["result.verify"])
    periods.close("daily")
    periods.reissue("daily")
    rankings = [t.ranking("b"), t.ranking("b", period="daily"), t.ranking("b", among=["a", "b"])]
    pages = [
        *(t.boards, t.audit, t.flags.list, t.bans.list, t.operations.set_aside, periods.list),
        *(ranking.top for ranking in rankings),
        *(partial(page, "a") for page in (t.standings, t.privacy.export, periods.placings)),
        *(partial(page, "daily") for page in (periods.winners, periods.withdrawn)),
        partial(t.history, "a", "b"),
        partial(t.webhooks.deliveries, webhook.id),
    ]
    number = st.sampled_from([LOWEST, -1, 0, 1, 2, 2**31 - 1, to_micros(NOW), HIGHEST, 2**64 - 1])
    text = st.sampled_from(["", "a", "\0", "a\n", "a\nb", "é", "b" * 129, "b" * 3000]) | st.text()
    shapes = [(number, number), (number, text), (number, number, text), (text, number, number, number)]

    @examples(60)
    @given(st.one_of(*(st.tuples(*it) for it in shapes), number, text, st.binary()).map(packed) | st.text())
    @example(packed(b"\x91" * 2500))
    @example(packed(b"\xdd\xff\xff\xff\xff"))
    @example(packed(b"\xa1\xff"))
    @example(packed((0, to_micros(NOW), "b" * 3000)))
    def check(cursor):
        for page in pages:
            with suppress(Invalid, NotFound):
                parse.encode(page(cursor=cursor))

    check()


@examples(150)
@given(st.data(), st.sampled_from(list(dict.fromkeys(route.query for route in ROUTES if route.query))))
def test_any_query_is_read_or_refused(data, kind):
    value = ODD_NUMBERS | spelt(*"%&=+;", "%ff", "%00", "%ed%a0%80", "true", "null", "9" * 400)
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(kind.__struct_fields__), value), max_size=2))
    parse.encode(refusal_or(parse_query, kind, "&".join(map("=".join, pairs))))


@examples(40)
@given(st.text(), st.text(), st.integers(1, 1000), st.booleans())
@example("null", "true", 1, False)
def test_a_query_keeps_its_values(segment, player, n, teams):
    text = urlencode({"segment": segment, "friends_of": player, "n": n, "teams": str(teams).lower()})
    assert parse_query(TopQuery, text) == TopQuery(segment=segment, friends_of=player, n=n, teams=teams)


@examples(100)
@given(
    st.integers(LOWEST, HIGHEST), st.integers(0, 9), st.sampled_from([".,", ",.", ". ", ",'", ".", ","]), st.booleans()
)
def test_an_imported_score_is_read_as_it_was_written(units, decimals, style, is_told):
    number, mark = Decimal(f"{units}e-{decimals}"), style[0]
    text = f"{number:,f}".translate({ord("."): mark, ord(","): style[1:]})
    assert Numbers(decimals, False, mark if is_told else None, lambda: [text, f"0{mark}5"]).read(text) == number


@examples(150)
@given(CELLS | ODD_NUMBERS, st.booleans())
@example(Decimal("1e999999999"), False)
def test_any_cell_is_a_score_or_an_id_or_is_refused(cell, rounds):
    if (score := refusal_or(Numbers(2, rounds, None, list).read, cell)) is not None:
        refusal_or(to_units, score, 2)
    (found,) = ids_in("player", [cell], [1], faults := {})
    assert isinstance(found, str) != bool(faults)


@examples(100)
@given(
    st.datetimes(datetime(1974, 1, 1), datetime(2037, 1, 1)).map(lambda it: it.replace(microsecond=0, fold=0)),
    st.sampled_from(["%F %T", "%FT%T%z", "%d.%m.%Y %T", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %T", "%a %b %d %Y %T GMT%z"]),
    ZONES,
)
def test_an_imported_time_is_read_as_it_was_written(naive, pattern, zone):
    moment, read = naive.replace(tzinfo=ZoneInfo(zone)), Times(zone, None, lambda: ["12/31/2000"]).read
    seconds = int(moment.timestamp())
    assert {read(text).timestamp() for text in (moment.strftime(pattern), f"{seconds}", f"{seconds}000")} == {seconds}


@examples(300)
@given(
    CELLS
    | spelt(*"-/.:, TZ+", "2009", "2009-08-16 ", "16 Aug 2009 ", "21:35", "GMT", "pm", "+99", "9" * 19, "nan", "h"),
    st.sampled_from([None] * 6 + [*FORMATS, "%d/%m/%y", "%G", "%Y%Y", "%Y%"]),
    ZONES,
)
@example("16 Aug 2009 21:35 +99", None, "UTC")
@example("2009", "%Y%Y", "UTC")
def test_any_cell_is_a_time_or_is_refused(cell, format, zone):
    if moment := refusal_or(lambda: Times(zone, format, list).read(cell)):
        assert isinstance(to_micros(moment), int)
