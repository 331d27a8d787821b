"""Tiers in a ranking: a player's own, the way to the next, and the winners of a closed period."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from toprung.engine.finals import blocks
from toprung.engine.finals.archive import Archive, as_it_was
from toprung.engine.live import LiveBoard
from toprung.engine.standings import entries_from, ranks_in
from toprung.index.interface import Order
from toprung.log.finals import Final
from toprung.model import calendar, limits, tiers
from toprung.model.answers import NextTier, Standing
from toprung.model.boards import Board
from toprung.model.finals import Winner
from toprung.model.scores import Score, difference

_REMEMBER_SECONDS = 0.25
_WITHDRAWN_SCAN = 10_000  # earlier winners looked at for one page


def tier_of(board: Board, kind: str, rank: int, score: Score, total: int) -> str | None:
    own = tiers.of_kind(board.tiers, kind)
    return next((tier.name for tier in own if tier.holds(rank, score, total, board.order == "desc")), None)


class Lines:
    """The score at a tier's last rank. Across shards that is a deep page, so there it is remembered for a moment."""

    def __init__(self, remembers: bool) -> None:
        self._remembers = remembers
        self._known: dict[object, Score] = {}
        self._until = 0.0

    def get(self, key: object, read: Callable[[], Score]) -> Score:
        if not self._remembers:
            return read()
        if monotonic() > self._until:
            self._known, self._until = {}, monotonic() + _REMEMBER_SECONDS
        known = self._known
        return known[key] if key in known else known.setdefault(key, read())


def add_tiers(me: Standing, live: LiveBoard, order: Order, lines: Lines | None) -> None:
    """Say which tier a standing is in, and, given `lines`, how far it is from the one listed before."""
    board = live.board
    if me.rank is None or me.score is None:
        return
    kind = calendar.kind_of(board, me.period)
    me.tier, own = tier_of(board, kind, me.rank, me.score, me.total), tiers.of_kind(board.tiers, kind)
    better = own[: [tier.name for tier in own].index(me.tier)] if me.tier else own
    if better and lines:
        tier, rank = better[-1], better[-1].last_rank(me.total)
        read = partial(_score_at, live, order, rank or 1)
        line = tier.score if tier.score is not None else lines.get((live.shelf, me.period, tier), read)
        gap = difference(line, me.score) if board.order == "desc" else difference(me.score, line)
        me.next_tier = NextTier(tier.name, line, max(gap, 0), None if rank is None else me.rank - rank)


def _score_at(live: LiveBoard, order: Order, rank: int) -> Score:
    return live.board.score_of(live.rule.score(int(order.rows(rank - 1, rank)[1][0])))


def winners(archive: Archive, final: Final, start: int, n: int) -> tuple[list[Winner], int | None]:
    """Those among `n` places, and the place to go on from. Winners are the front of the ranking."""
    live, order, found = as_it_was(final), archive.order(final), []
    for entry in entries_from(live, order, start, order.rows(start, start + n + 1)):
        if tier := tier_of(live.board, final.kind, entry.rank, entry.score, final.total):
            payout = tiers.payout_id(live.board.id, final.period, entry.player_id, tier)
            found.append(Winner(payout, tier, entry.rank, entry.player_id, entry.score))
    return found[:n], start + n if len(found) > n else None


def withdrawn(archive: Archive, previous: Final, final: Final, start: int, n: int) -> tuple[list[Winner], int | None]:
    live, order = as_it_was(final), archive.order(final)
    found: list[Winner] = []
    resume: int | None = start
    while resume is not None and resume < start + _WITHDRAWN_SCAN:
        first, (earlier, resume) = resume, winners(archive, previous, resume, limits.PAGE)
        now = ranks_in(live, order, [winner.player_id for winner in earlier])
        for place, (winner, rank, score) in enumerate(zip(earlier, now.ranks, now.scores, strict=True), first):
            if blocks.is_alias(winner.player_id):
                continue
            if rank is None or score is None or tier_of(live.board, final.kind, rank, score, now.total) != winner.tier:
                if len(found) == n:
                    return found, place
                found.append(winner)
    return found, resume
