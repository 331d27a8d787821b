"""The work that no caller waits for: closing, issuing, retention, purging and webhooks.

One thread does what is quick, and another what can take minutes. On a shared log, all but closing is left to the node
that holds the lease. That only saves work: each duty is safe if two nodes do it at once.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from time import monotonic

from toprung.engine.editor import Editor
from toprung.engine.finals.archive import Archive
from toprung.engine.finals.closer import Closer
from toprung.engine.finals.issuer import Abandoned, Issuer
from toprung.engine.finals.retention import Retention
from toprung.engine.leagues.seater import Seater
from toprung.engine.node import Node
from toprung.engine.options import Options
from toprung.engine.trust.scrubber import Scrubber
from toprung.engine.trust.verifier import Verifier
from toprung.engine.webhooks.leaders import Leaders
from toprung.engine.webhooks.sender import Sender
from toprung.log import outbox
from toprung.model.times import SECOND
from toprung.trouble import Trouble

_REST_SECONDS = 0.2
_TIDY_EVERY = 600 * SECOND
_TIDY_SHARE = 0.05  # of the time, at most


class Steward:
    def __init__(
        self,
        node: Node,
        editor: Editor,
        archive: Archive,
        verifier: Verifier,
        seater: Seater,
        options: Options,
        may_lead: bool,
    ) -> None:
        self._catalog, self._clock, log = node.catalog, options.clock, node.catalog.log
        self._lease = log.lease("steward") if may_lead else None
        self._is_open, self._leads = True, False
        self._closer = Closer(node.catalog, editor, verifier, self._clock)
        self._issuer = Issuer(node, editor, archive, seater, options, self._check)
        self._retention, self._scrubber = Retention(node, editor, self._clock), Scrubber(node, editor, self._clock)
        self._verifier, self._seater = verifier, seater
        self._leaders, self._sender = Leaders(node, self._clock), Sender(log.sql, self._clock)
        self._tidying: Iterator[None] | None = None
        self._tidied_at, self._tidying_took = -_TIDY_EVERY, 0.0
        self._stirs = threading.Event(), threading.Event()
        node.catalog.on_issue = self._stirs[1].set
        quick = {"hold the lease": self._keep_lease, "close periods": self._closer.work, "announce": self._announce}
        quick["seat players in leagues"] = self._seat
        duties = quick, {"store final standings": self._issue, "apply retention": self._tidy}
        self._threads = [
            threading.Thread(target=self._work, args=own, name="toprung-steward", daemon=True)
            for own in zip(duties, self._stirs, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._is_open = False
        for stir, thread in zip(self._stirs, self._threads, strict=True):
            stir.set()
            thread.join()
        self._sender.close()
        if self._lease:
            self._lease.give_up()

    def _work(self, duties: dict[str, Callable[[], bool]], stir: threading.Event) -> None:
        troubles = {duty: Trouble(name) for name, duty in duties.items()}
        while self._is_open and not self._catalog.stopped:
            stir.clear()
            is_busy = False
            for duty, trouble in troubles.items():
                try:
                    with suppress(Abandoned):
                        is_busy |= duty()
                    trouble.passed()
                except Exception as error:
                    trouble.failed(error)
            if not is_busy and self._is_open:
                stir.wait(_REST_SECONDS)

    def _check(self) -> None:
        if not (self._is_open and self._leads):
            raise Abandoned

    def _keep_lease(self) -> bool:
        led, self._leads = self._leads, bool(self._lease and self._lease.keep())
        if self._leads and not led:
            self._leaders.forget()
            self._stirs[1].set()
        return False

    def _announce(self) -> bool:
        self._check()
        hooks = outbox.webhooks(self._catalog.log.sql)
        try:
            self._verifier.work(hooks)
        finally:
            self._sender.send_due(hooks)
        self._leaders.announce(hooks)
        return False

    def _seat(self) -> bool:
        self._check()
        return self._seater.work()

    def _issue(self) -> bool:
        self._check()
        return self._issuer.work()

    def _tidy(self) -> bool:
        self._check()
        pause = max(_TIDY_EVERY, self._tidying_took * SECOND / _TIDY_SHARE)
        if self._tidying is None and abs(self._clock() - self._tidied_at) >= pause:
            self._tidying = chain(self._retention.steps(), self._scrubber.steps())
            self._tidied_at, self._tidying_took = self._clock(), 0.0
        steps, self._tidying, began = self._tidying, None, monotonic()  # a pass that fails is left until the next
        if steps and next(steps, StopIteration) is None:
            self._tidying, self._tidying_took = steps, self._tidying_took + monotonic() - began
        return self._tidying is not None
