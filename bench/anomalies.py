"""False alarms and catches on simulated games with planted cheats, and what watching costs."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
from report import OURS

import toprung

PLAYERS, MATCHES, CHEATS = 20_000, 50, 40  # the last, of each kind
START = datetime(2026, 1, 1, tzinfo=UTC)


def _lognormal(rng, shape):
    """Each player is as steady as they are, and one match in twenty ends with nothing."""
    return rng.lognormal(0, rng.uniform(0.2, 0.7, (shape[0], 1)), shape) * (rng.random(shape) > 0.05)


def _power_law(rng, shape):
    return 1 + rng.pareto(3, shape)


def _early_deaths(rng, shape):
    """An endless runner: any moment may be the last."""
    return rng.exponential(1, shape)


def _laps(rng, shape):
    """As a speed. Laps are within a few percent, but for crashes."""
    return 1 / (rng.lognormal(0, 0.02, shape) + rng.exponential(0.3, shape) * (rng.random(shape) < 0.1))


# A match's luck, the spread of skill, and how many times better a great spike, a small one and a jump make a score.
GAMES = {
    "lognormal": (_lognormal, 1.0, (100, 20, 8)),
    "power law": (_power_law, 1.0, (100, 20, 8)),
    "early deaths": (_early_deaths, 1.0, (100, 20, 8)),
    "lap times": (_laps, 0.1, (3, 2, 1.6)),
}


def _season(rng, game):
    """Scores and minutes by player and match, and the cheats' players by kind. Everyone improves as they play."""
    luck, spread, (great, small, jump) = GAMES[game]
    shape = PLAYERS, MATCHES
    skill = 500 * rng.lognormal(0, spread, (PLAYERS, 1)) * np.linspace(1, 1 + spread, MATCHES)
    scores = skill * luck(rng, shape)
    minutes = rng.integers(0, 30_000, (PLAYERS, 1)) + np.cumsum(rng.integers(2, 600, shape), axis=1)
    kinds = [f"a {great}x spike", f"a {small}x spike", f"a lasting {jump}x jump", "a newcomer past the record", "a bot"]
    cheats = dict(zip(kinds, np.arange(5 * CHEATS).reshape(5, -1), strict=True))
    a, b, c, d, e = cheats.values()
    scores[a, 30], scores[b, 30] = skill[a, 30] * great, skill[b, 30] * small
    scores[c, 30:] *= jump
    scores[d, 0] = scores[5 * CHEATS :].max() * (1 + 2 * spread + 0.3)
    minutes[e, 10:] = minutes[e, 10:11]
    return np.rint(3e7 / scores if game == "lap times" else scores).astype(int), minutes, cheats


def _play(t, board, scores, minutes):
    order = np.argsort(minutes, axis=None, kind="stable")
    rows = zip(order.tolist(), scores.flat[order].tolist(), minutes.flat[order].tolist(), strict=True)
    t.submit_many(
        toprung.Result(f"p{i // MATCHES}", i % MATCHES, score, board, START + timedelta(minutes=at))
        for i, score, at in rows
    )


def flagged(t, board):
    pages = [t.flags.list(leaderboard=board)]
    while pages[-1].next_cursor:
        pages.append(t.flags.list(leaderboard=board, cursor=pages[-1].next_cursor))
    return [flag for page in pages for flag in page.flags]


def measure(folder, report, seed=2027):
    with toprung.open(folder) as t:
        for i, game in enumerate(GAMES):
            report.heading(f"Anomalies: {game}, {PLAYERS * MATCHES:,} results")
            scores, minutes, cheats = _season(np.random.default_rng([seed, i]), game)
            t.put_board(board := f"game{i}", periods=["all"], order="asc" if game == "lap times" else "desc")
            _play(t, board, scores, minutes)
            flags = flagged(t, board)
            false = Counter(flag.kind for flag in flags if int(flag.player_id[1:]) >= 5 * CHEATS)
            honest = (PLAYERS - 5 * CHEATS) * MATCHES
            report.add(OURS, "false alarms", 10_000 * false.total() / honest, f"in 10,000 {dict(false)}")
            for kind, players in cheats.items():
                caught = {flag.player_id for flag in flags} & {f"p{player}" for player in players}
                report.add(OURS, f"caught: {kind}", 100 * len(caught) / CHEATS, "%")
        _cost(t, report)


def _cost(t, report):
    """The two boards take turns, so that the machine's moods fall on both."""
    report.heading("Anomalies: what watching costs")
    rng, seconds = np.random.default_rng(0), {"flag": 0.0, "off": 0.0}
    for mode in seconds:
        t.put_board(mode, anomalies=mode)
    for turn in range(200):
        players, scores = rng.integers(0, 10**6, 5000).tolist(), rng.lognormal(8, 1, 5000).astype(int).tolist()
        for mode in sorted(seconds, reverse=turn % 2):
            results = [
                toprung.Result(f"{mode[0]}{it}", turn, score, mode) for it, score in zip(players, scores, strict=True)
            ]
            began = time.perf_counter()
            t.submit_many(results)
            seconds[mode] += time.perf_counter() - began
    report.add(OURS, "results, batched, unwatched", 1e6 / seconds["off"], "/s")
    report.add(OURS, "rate lost to watching", 100 * (1 - seconds["off"] / seconds["flag"]), "%")
