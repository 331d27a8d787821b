"""The checks of admission that concern trust: who is banned or erased, and which scores cannot be true."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

from toprung.engine.catalog import Catalog
from toprung.engine.live import LiveBoard
from toprung.log import exclusions
from toprung.log.records import Doubt, Row
from toprung.log.trust import bans, erasures, flags, matches, subjects
from toprung.log.trust.matches import Seat
from toprung.model.errors import Invalid, ToprungError, shown
from toprung.model.results import DUPLICATE, Outcome, Result, Verdict
from toprung.model.scores import Score
from toprung.model.text import as_text, checked_player, checked_text
from toprung.model.times import SECOND

ERASED = Outcome("duplicate", "it is from before the player was erased, and is not stored")


class Suspect(Invalid):
    """A refusal that is kept as evidence."""

    def __init__(self, row: Row, doubt: Doubt) -> None:
        super().__init__(doubt.reason)
        self.row, self.doubt = row, doubt


class Gate:
    """For the results of one commit. The database is asked only about players whose tags the catalog knows."""

    def __init__(self, catalog: Catalog, results: Sequence[Result], ids_are_checked: bool) -> None:
        self._log, self._results = catalog.log, results
        self._starts: dict[int, dict[Seat, int]] = {}
        self.sanctioned: set[str] = set()
        self.has_suspects = False
        if catalog.sanctioned:
            ids = [it.player_id for it in results] if ids_are_checked else [seat[1] for seat in _seats(results)]
            tags = subjects.tags(self._log.seed, ids)  # type: ignore[arg-type]
            if not catalog.sanctioned.isdisjoint(tags):
                self._look_up([as_text(it) for it, tag in zip(ids, tags, strict=True) if tag in catalog.sanctioned])

    def _look_up(self, player_ids: list[str]) -> None:
        sql, seed = self._log.sql, self._log.seed
        self._bans, self._erased = bans.of(sql, seed, player_ids), erasures.of(sql, seed, player_ids)
        self.sanctioned = {*self._bans, *self._erased}

    def lets_in(self, row: Row) -> bool:
        """For a sanctioned player: whether it is play from after any erasure. A banned player's is then excluded."""
        if erased := self._erased.get(row.player_id):
            receipt = erasures.receipt(self._log.seed, row.board, row.player_id, row.match_id)
            if row.timeless or (row.is_timed and row.finished_at <= erased.at) or erasures.has_receipt(erased, receipt):
                return False
        if bans.on_board(self._bans.get(row.player_id, ()), row.board):
            row.annexed().exclusions.append(exclusions.BANNED)
        return True

    def check(self, live: LiveBoard, row: Row, score: Score, claimed: Score | None) -> None:
        if doubt := _impossible(live, score, claimed) or self._unplayed(live, row, score):
            self.has_suspects = True
            raise Suspect(row, doubt)

    def _unplayed(self, live: LiveBoard, row: Row, score: Score) -> Doubt | None:
        board, match = live.board, row.match_id
        if not board.registered_matches:
            return None
        if (starts := self._starts.get(live.number)) is None:
            seats = _seats([it for it in self._results if it.leaderboard == board.id])
            seats += {(match_id, "") for match_id, _ in seats}
            starts = self._starts[live.number] = matches.starts(self._log.sql, self._log.seed, live.number, seats)
        if (match, "") not in starts:
            return Doubt("unknown_match", f"the match {shown(match)} has not been registered")
        if (started_at := starts.get((match, row.player_id))) is None:
            return Doubt("not_in_match", f"the player is not on the roster of the match {shown(match)}")
        seconds, pace = Fraction(max(row.finished_at - started_at, 0), SECOND), board.max_points_per_second
        if pace is not None and Fraction(score) > Fraction(pace) * seconds:
            return Doubt("too_fast", f"{shown(score)} points in {float(seconds):,.1f} s is more than {pace} a second")
        return None

    def file(self, admitted: list[Row | Verdict], dry_run: bool) -> None:
        """Flag the suspects. One that was stored under earlier rules is a retry, and becomes a duplicate."""
        suspects = {i: it for i, it in enumerate(admitted) if isinstance(it, Suspect)}
        stored = self._log.stored_scores([it.row for it in suspects.values()])
        for n, (i, suspect) in enumerate(list(suspects.items())):
            if stored.get(n) == suspect.row.score:
                admitted[i] = DUPLICATE
                del suspects[i]
        if not dry_run:
            with self._log.sql.atomically() as transaction:
                flags.add(transaction, self._log.seed, [(None, it.row, it.doubt) for it in suspects.values()])


def _impossible(live: LiveBoard, score: Score, claimed: Score | None) -> Doubt | None:
    board = live.board
    if board.min_score is not None and score < board.min_score:
        return Doubt("impossible", f"score {shown(score)} is below the leaderboard's min_score of {board.min_score}")
    if board.max_score is not None and score > board.max_score:
        return Doubt("impossible", f"score {shown(score)} is above the leaderboard's max_score of {board.max_score}")
    if claimed is not None and claimed != score:
        return Doubt("wrong_score", f"score {shown(claimed)} is not the {score} that its stats come to")
    return None


def _seats(results: Sequence[Result]) -> list[Seat]:
    """Of those with valid ids."""
    seats = []
    for result in results:
        with suppress(ToprungError):
            seats.append((checked_text("match_id", result.match_id), checked_player(result.player_id)))
    return seats
