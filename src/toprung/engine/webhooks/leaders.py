"""Notices new leaders, by comparing the top of each open period with the leader that was last stored.

So none is missed over a restart, and changes in quick succession are announced as one.
"""

from collections.abc import Callable, Sequence
from functools import partial

from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.engine.standings import entries_from
from toprung.engine.webhooks import messages
from toprung.log import outbox
from toprung.model.answers import Entry
from toprung.model.times import SECOND, to_micros
from toprung.model.webhooks import Webhook

_NEWS = 3600 * SECOND  # a result that took longer than this to arrive is imported history
_BOARDS_A_TURN = 200


class Leaders:
    def __init__(self, node: Node, clock: Callable[[], int]) -> None:
        self._node, self._catalog, self._log, self._clock = node, node.catalog, node.catalog.log, clock
        self.forget()

    def forget(self) -> None:
        """Look at every board again."""
        self._position: int | None = None
        self._listeners: Sequence[Webhook] = ()
        self._unseen: dict[int, None] = {}  # the boards that may have changed, in order

    def announce(self, hooks: Sequence[Webhook]) -> None:
        if not (hooks := [hook for hook in hooks if "leader.changed" in hook.events]):
            return self.forget()
        self._node.check_readable()
        position = self._node.status().position
        if self._position is None or hooks != self._listeners:
            self._unseen = dict.fromkeys(list(self._catalog.by_number))
        elif position > self._position:
            self._unseen |= dict.fromkeys(outbox.boards_with_results(self._log.sql, self._position, position))
            if self._catalog.last_event > self._position:
                boards = list(self._catalog.by_number.values())
                self._unseen |= {live.number: None for live in boards if live.revised_at > self._position}
        self._position, self._listeners = position, hooks
        for number in list(self._unseen)[:_BOARDS_A_TURN]:
            live = self._catalog.by_number.get(number)
            if live and (own := [hook for hook in hooks if hook.wants("leader.changed", live.board.id)]):
                self._look_at(live, own, position)
            del self._unseen[number]
        return None

    def _look_at(self, live: LiveBoard, hooks: list[Webhook], position: int) -> None:
        with self._catalog.lock:
            if self._catalog.by_number.get(live.number) is not live:
                return
            keys = ["all", *filter(live.is_fed, list(live.ledger.periods))]
            tops = self._node.index.together([partial(self._top, live, key) for key in keys])
        leaders = {key: top for key, top in zip(keys, tops, strict=True) if top}
        known = outbox.leaders(self._log.sql, live.number)
        if (ids := {key: leader.player_id for key, leader in leaders.items()}) == known:
            return
        news = []
        for key, leader in leaders.items():
            if leader.player_id != known.get(key) and (at := self._news_time(live, leader, known.get(key))):
                listening = [hook for hook in hooks if to_micros(hook.created_at) <= at]
                news += messages.new_leader(
                    listening, live.board.id, key, leader, known.get(key), position, self._clock()
                )
        with self._log.sql.atomically() as transaction:
            outbox.set_leaders(transaction, live.number, ids)
            outbox.add(transaction, news)

    def _top(self, live: LiveBoard, key: str) -> Entry | None:
        order = self._node.index.order(live.shelf, (key, None), live.complete_at)
        return None if order is None else next(iter(entries_from(live, order, 0, order.rows(0, 1))), None)

    def _news_time(self, live: LiveBoard, leader: Entry, previous: str | None) -> int | None:
        """When the last result of either player arrived, unless it was history."""
        players = filter(None, [leader.player_id, previous])
        last = max((row for it in players for row in self._log.history.page(live.number, it, None, 1)[0]), default=None)
        return last.received_at if last and not last.timeless and last.received_at - last.finished_at < _NEWS else None
