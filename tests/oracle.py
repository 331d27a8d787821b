"""The ranking rules as a plain sorted list, sharing no code with the engine."""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo


def period_keys(board, result):
    day = result["finished_at"].astimezone(ZoneInfo(board.timezone))
    keys = {"all": "all"}
    if not result.get("timeless"):
        keys |= {"daily": f"{day:%Y-%m-%d}", "weekly": f"{day:%G-W%V}", "monthly": f"{day:%Y-%m}"}
    return [key for kind, key in keys.items() if kind in board.periods]


def segments(board, result):
    attributes = result.get("attributes", {})
    return [None] + [f"{name}:{attributes[name]}" for name in board.segments if name in attributes]


def rankings(board, results):
    """{(period, segment): [(rank, player, score, achieved_at)]}. Of results with one identity, the first stands."""
    firsts = {}
    for result in results:
        firsts.setdefault((result["player_id"], result["match_id"]), result)
    games = defaultdict(lambda: defaultdict(list))
    for result in firsts.values():
        for period in period_keys(board, result):
            for segment in segments(board, result):
                games[period, segment][result["player_id"]].append((Decimal(result["score"]), result["finished_at"]))
    return {
        name: numbered(board, [(player, *standing(board, played)) for player, played in players.items()])
        for name, players in games.items()
    }


def standing(board, games):
    best = max if board.order == "desc" else min
    if board.operator == "best":
        score = best(score for score, _ in games)
        return score, min(at for other, at in games if other == score)
    if board.operator == "latest":
        at = max(at for _, at in games)
        return best(score for score, other in games if other == at), at
    scoring = [at for score, at in games if score]
    return sum(score for score, _ in games), max(scoring) if scoring else min(at for _, at in games)


def numbered(board, standings):
    def key(standing):
        player, score, at = standing
        since = at - datetime(1970, 1, 1, tzinfo=UTC)
        return -score if board.order == "desc" else score, since if board.ties == "first" else -since, player.encode()

    ordered = sorted(standings, key=key)
    scores = [score for _, score, _ in ordered]
    shared = board.numbering == "competition"
    return [(scores.index(row[1]) + 1 if shared else place + 1, *row) for place, row in enumerate(ordered)]
