"""Has a studio's verifier judge the top of a board: results on their way in, and those that rise as others go."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from toprung.engine.listed import order_in
from toprung.engine.live import LiveBoard, second_of
from toprung.engine.node import Node
from toprung.engine.trust.flags import shown
from toprung.engine.webhooks import messages
from toprung.index.interface import ABSENT, Order
from toprung.log import annexes, exclusions, outbox
from toprung.log.records import Annex, Doubt, Evidence, Row
from toprung.log.trust import flags, subjects
from toprung.model import calendar
from toprung.model.errors import Unavailable
from toprung.model.webhooks import Webhook

_SEND_STEP = 50


class Verifier:
    def __init__(self, node: Node, clock: Callable[[], int]) -> None:
        self._node, self._catalog, self._log, self._clock = node, node.catalog, node.catalog.log, clock
        self._swept: dict[int, int] = {}  # each board's `revised_at` when its top was last looked at
        self._seen = -1

    def _order(self, live: LiveBoard, key: str) -> Order:
        return order_in(self._node.index, live.shelf, (key, None), live.complete_at)

    def hold(self, rows: list[Row], boards: Mapping[int, LiveBoard]) -> None:
        """Hold each row that would put its player in the top, or raise them in it."""
        if not (verified := {number for number, live in boards.items() if live.board.verify_period}):
            return
        groups = defaultdict(list)
        for row in rows:
            if row.board in verified and not (row.annex and exclusions.BANNED in row.annex.exclusions):
                live = boards[row.board]
                for key, segment in live.rankings_of(second_of(row), row.attributes):
                    if segment is None and _is_verified(live, key):
                        groups[live, key].append(row)
        for (live, key), own in groups.items():
            with suppress(Unavailable), self._catalog.lock:  # with no index to ask, all are held
                own = _entering(live, self._order(live, key), own)
            for row in own:
                reason = f"it would enter the top {live.board.verify_top} of {key}"
                row.annexed().doubts.append(Doubt("replay", reason, is_held=True))
                row.annexed().exclusions.append(exclusions.UNVERIFIED)

    def work(self, hooks: Sequence[Webhook]) -> None:
        if (last_event := self._catalog.last_event) != self._seen:
            for live in list(self._catalog.boards.values()):
                if live.board.verify_period and self._swept.get(live.number) != live.revised_at:
                    self.sweep(live)
            self._seen = last_event
        if any("result.verify" in hook.events for hook in hooks):
            for live in filter(None, map(self._catalog.by_number.get, flags.boards_with_unsent(self._log.sql))):
                if own := [hook for hook in hooks if hook.wants("result.verify", live.board.id)]:
                    self._send(live, own)

    def _send(self, live: LiveBoard, hooks: list[Webhook]) -> None:
        with self._log.sql.atomically() as transaction:
            taken = flags.take_unsent(transaction, live.number, _SEND_STEP)
            evidence = annexes.evidence(transaction, [it.position or 0 for it in taken], replays=True)
            for it in taken:
                flag = shown(it, live.board, evidence.get(it.position or 0, Evidence()).replay)
                outbox.add(transaction, messages.to_verify(hooks, flag, self._clock()))

    def sweep(self, live: LiveBoard) -> int:
        """Flag whatever is in the top unverified; it goes on counting. Return the `revised_at` that this holds for."""
        revised_at = live.revised_at
        if live.board.verify_period:
            self._node.wait_until_readable(self._catalog.position)
            for key in ["all", *list(live.ledger.periods)]:
                if _is_verified(live, key):
                    self._sweep(live, key)
            self._swept[live.number] = revised_at
        return revised_at

    def _sweep(self, live: LiveBoard, key: str) -> None:
        with self._catalog.lock:
            ids, scores, times = self._order(live, key).rows(0, live.board.verify_top)
        live.rule.unpack(scores, times)
        sql, seed = self._log.sql, self._log.seed
        top = {subjects.digest(seed, it[0]): it for it in zip(ids, scores.tolist(), times.tolist(), strict=True)}
        known = flags.of_subjects(sql, list(top), live.number, "replay")
        new = {standing for subject, standing in top.items() if (subject, *standing[1:]) not in known}
        played = self._log.history.of_players([player for player, _, _ in new])
        behind = [it for it in played if it.board == live.number and (it.player, it.score, it.finished_at) in new]
        positions = [it.position for it in behind]
        excluded, evidence = exclusions.among(sql, positions), annexes.evidence(sql, positions, replays=False)
        doubt, doubted = Doubt("replay", f"it has risen into the top {live.board.verify_top} of {key}"), []
        for it in behind:
            if it.position not in excluded:
                times_of, annex = (it.finished_at, self._clock()), Annex(evidence.get(it.position, Evidence()))
                row = Row(it.board, it.player, it.match, it.score, *times_of, False, None, None, True, annex)
                doubted.append((it.position, row, doubt))
        if doubted:
            with sql.atomically() as transaction:
                flags.add(transaction, seed, doubted)


def _is_verified(live: LiveBoard, key: str) -> bool:
    is_ranked = live.is_fed(key) and (key != "all" or "all" in live.board.periods)
    return is_ranked and calendar.kind_of(live.board, key) == live.board.verify_period


def _entering(live: LiveBoard, order: Order, rows: list[Row]) -> list[Row]:
    rule, top = live.rule, live.board.verify_top
    if (last := order.rows(top - 1, top))[0]:
        line = int(last[1][0]), int(last[2][0]), last[0][0]
        rows = [row for row in rows if (rule.major(row.score), rule.minor(row.finished_at), row.player_id) < line]
    majors, minors = (column.tolist() for column in order.keys([row.player_id for row in rows]))
    return [
        row
        for row, major, minor in zip(rows, majors, minors, strict=True)
        if minor == ABSENT or (rule.major(row.score), row.finished_at) < (major, rule.time(minor))
    ]
