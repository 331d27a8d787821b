"""Flags results that are possible but unlikely, before they are stored. anomaly_kernels.py has the statistics.

All that it keeps is a cache of fixed size. A player who is not in it has their history read if there is time to spare
or the score is among the board's highest; otherwise they are judged by what they play from now on.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from time import perf_counter

import numpy as np

from toprung.engine.catalog import Catalog
from toprung.engine.live import LiveBoard
from toprung.engine.trust import anomaly_kernels as kernels
from toprung.log import exclusions
from toprung.log.interface import READ_STEP
from toprung.log.records import Doubt, Played, Row, Stored, ints
from toprung.model.boards import Board
from toprung.model.scores import from_units
from toprung.model.times import MINUTE
from toprung.native.hashing import hash_texts
from toprung.native.jit import Ints
from toprung.native.memory import address_of, reserve

_RECALLED = 40  # results
# Time to spare, in seconds: a share of all that passes, less some for each result. From 2,500 a second there is none.
_SHARE, _COST, _MOST_SPARE = 0.05, 20e-6, 0.02


class Watch:
    def __init__(self, catalog: Catalog) -> None:
        self._log, self._lock = catalog.log, threading.Lock()
        self._told = np.zeros(4, np.int64)
        self._norms: dict[int, tuple[Board, np.ndarray]] = {}  # by board number, as are the addresses
        self._addresses: dict[int, int] = {}
        self._has_subscores = False
        self._spare, self._spare_at = _MOST_SPARE, perf_counter()
        self._forget_players()
        self._warm_up(catalog)
        self._forget_players()  # it saw only part of each history

    def _forget_players(self) -> None:
        self._forms = reserve(kernels.Form.dtype, 1 << kernels.FORM_BITS)
        self._address = address_of(self._forms)

    def _warm_up(self, catalog: Catalog) -> None:
        """Learn the boards' norms from the end of the log."""
        boards, latest = dict(catalog.by_number), self._log.history.oldest(catalog.position - READ_STEP, READ_STEP)
        rows = [row for row in latest if row.board in boards and not row.timeless]
        self._configure({row.board: boards[row.board] for row in rows})
        for _ in self._findings(rows, [row.player for row in rows], may_read=False):
            pass

    def _configure(self, boards: Mapping[int, LiveBoard]) -> None:
        for number, live in boards.items():
            board, norm = self._norms.get(number) or (None, np.zeros(kernels.NORM_BYTES, np.uint8))
            if board is not live.board:
                self._has_subscores |= live.board.subscore is not None
                settings = number, 1 if live.board.order == "desc" else -1, live.board.max_matches_per_minute
                norm[: kernels.Norm.dtype.itemsize].view(kernels.Norm.dtype)[0] = settings
                self._norms[number], self._addresses[number] = (live.board, norm), address_of(norm)

    def examine(self, rows: list[Row], boards: Mapping[int, LiveBoard]) -> None:
        """Add a doubt to each anomaly, and hold it if its board says so."""
        watched = {number: live for number, live in boards.items() if live.board.anomalies != "off"}
        if not (rows := [row for row in rows if not row.timeless and row.board in watched]):
            return
        by_player: defaultdict[str, list[Row]] = defaultdict(list)
        with self._lock:
            self._configure(watched)
            for row in map(rows.__getitem__, self._findings(rows, [row.player_id for row in rows], may_read=True)):
                board = watched[row.board].board
                if self._told[0] == kernels.RATE:
                    for other in () if by_player else rows:
                        by_player[other.player_id].append(other)
                    doubt = self._too_many(board, row, by_player[row.player_id])
                else:
                    doubt = _explained(board, board.packing.score(row.score), *self._told.tolist())
                if doubt:
                    row.annexed().doubts.append(doubt._replace(is_held=board.anomalies == "hold"))
                    row.annexed().exclusions += [exclusions.HELD] * (board.anomalies == "hold")

    def _findings(self, rows: Sequence[Row | Played], ids: list[str], may_read: bool) -> Iterator[int]:
        """The index of each row with a finding, which is then in `_told`."""
        addresses, players = self._addresses, hash_texts(self._log.seed, ids)
        norms, scores = ints([addresses[row.board] for row in rows]), self._scores(rows)
        columns, i = (self._address, norms, players, scores, ints([row.finished_at for row in rows])), 0
        now = perf_counter()
        earned = _SHARE * (now - self._spare_at) - _COST * len(rows)
        self._spare, self._spare_at = max(min(self._spare + earned, _MOST_SPARE), -_MOST_SPARE), now
        while (i := kernels.watch(*columns, i, may_read and self._spare > 0, self._told)) < len(rows):
            if self._told[0] != kernels.STRANGER:
                yield i
                i += 1
                continue
            began, past = perf_counter(), self._valid_history(rows[i].board, ids[i]) if may_read else []
            history = self._scores(past), ints([it.finished_at for it in past])
            kernels.recall(self._address, norms[i], players[i], *history)
            self._spare -= perf_counter() - began

    def _scores(self, rows: Sequence[Row | Played | Stored]) -> Ints:
        """Without their subscores."""
        if not self._has_subscores:
            return ints([row.score for row in rows])
        return ints([self._norms[row.board][0].packing.score(row.score) for row in rows])

    def _valid_history(self, board: int, player_id: str) -> list[Stored]:
        rows = self._log.history.page(board, player_id, None, _RECALLED)[0]
        excluded = exclusions.among(self._log.sql, [row.position for row in rows])
        return [row for row in reversed(rows) if row.position not in excluded and not row.timeless]

    def _too_many(self, board: Board, row: Row, in_commit: list[Row]) -> Doubt | None:
        """The kernel counts retries too, so the matches are counted here."""
        most, minute = board.max_matches_per_minute, row.finished_at // MINUTE
        stored = self._log.history.page(row.board, row.player_id, None, most)[0]
        played = {it.match for it in stored if it.finished_at // MINUTE == minute}
        played |= {it.match_id for it in in_commit if it.board == row.board and it.finished_at // MINUTE == minute}
        reason = f"{len(played):,} matches finished within one minute, and the leaderboard expects {most:,} at most"
        return Doubt("rate", reason) if len(played) > most else None


def _explained(board: Board, score: int, finding: int, count: int, usual: int, other: int) -> Doubt:
    own, usual_score, other_score = (f"{from_units(it, board.decimals):,}" for it in (score, usual, other))
    if finding == kernels.NEWCOMER:
        reason = f"{own} after {count} earlier results; on this leaderboard {usual_score} is usual"
        return Doubt("newcomer", f"{reason}, and {other_score} the most that is plausible")
    history = f"{usual_score} is usual over {'at least ' * (count >= _RECALLED)}{count} results of this player"
    if finding == kernels.SPIKE:
        return Doubt("spike", f"{own}, where {history}, and {other_score} the most that is plausible")
    return Doubt("jump", f"the last {kernels.RECENT} or so results average {other_score} or better, where {history}")
