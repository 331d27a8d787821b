"""The thread that keeps a node up to date: with other nodes' writes, and with work that nobody is waiting on."""

import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from toprung.engine.node import Node
from toprung.log.interface import Head, Lost
from toprung.log.keys import Keys
from toprung.log.names import Names
from toprung.trouble import Trouble

_POLL_SECONDS = 0.025


class Keeper:
    def __init__(self, node: Node, keys: Keys, names: Names, seen: Head, on_lost: Callable[[], None]) -> None:
        """`seen` was read before the keys and names were."""
        self._node, self._keys, self._names, self._seen, self._on_lost = node, keys, names, seen, on_lost
        self._log = node.catalog.log
        self._is_open = True
        while self._look(has_news=True) and node.catalog.position < seen.position:
            pass
        self._thread = threading.Thread(target=self._work, name="toprung-keeper", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_open = False
        self._log.interrupt()
        self._thread.join()

    def _work(self) -> None:
        trouble, is_busy = Trouble("follow the log"), False
        while self._is_open and not self._node.catalog.stopped:
            has_news = is_busy or self._log.wait(_POLL_SECONDS, for_own=self._node.is_remote)
            try:
                is_busy = self._look(has_news)
                trouble.passed()
            except Lost as error:
                with suppress(Lost):
                    self._node.catalog.stop(error)
            except Exception as error:
                is_busy = False
                trouble.failed(error)
        if self._is_open:
            self._on_lost()

    def _look(self, has_news: bool) -> bool:
        asked_at, head = monotonic(), self._log.head()
        if head.keys != self._seen.keys:
            self._keys.reload()
        if head.names != self._seen.names:
            self._names.reload()
        self._seen = head
        return self._node.follow(head.position, asked_at, has_news)
