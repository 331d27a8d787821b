"""Carries an import to a server or a data directory, and tells how it goes."""

import gc
import secrets
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from toprung.cli.api import Api
from toprung.files import people
from toprung.files.loads import Load, Send, carry
from toprung.files.sheets import Sheet
from toprung.model import limits
from toprung.model.errors import ToprungError
from toprung.model.results import ACCEPTED, Outcome, Result, Submission, outcomes
from toprung.model.text import board_path

_OUTCOMES = {
    "duplicate": "already there",
    "late": "stored, but too late for a closed period (`toprung periods reissue` counts them)",
    "left out": "stored, but left out of a tournament",
    "held": "held for review",
    "bad": "bad",
}


class Importer:
    def __init__(self, api: Api, dry_run: bool, unit: str) -> None:
        self._api, self._dry_run, self._unit = api, dry_run, unit
        self.tally = Counter[str]()
        console = Console(stderr=True)
        columns = BarColumn(), TaskProgressColumn(), "{task.fields[rows]:,} rows", TimeRemainingColumn()
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._bar.add_task("", total=1, rows=0)

    def results(self, board: str, loads: Iterable[Load[Result]]) -> None:
        with self._keeping_open(board), self._in_turn(self._post) as post:
            self._carry(loads, post if self._api.engine is None else self._enqueue)

    def people(self, sheet: Sheet, role: str, is_mutual: bool) -> None:
        def store(pairs: list[people.Pair]) -> list[Outcome]:
            if not self._dry_run and role == "friend":
                self._api.client.add_friends(people.friend_lists(pairs, is_mutual))
            elif not self._dry_run:
                self._api.client.set_names(dict(pairs))
            return [ACCEPTED] * len(pairs)

        with self._in_turn(store) as send:
            self._carry(people.pairs(sheet, role), send)

    def _carry[T](self, loads: Iterable[Load[T]], send: Send[T]) -> None:
        gc.freeze()
        try:
            with self._bar:
                carry(loads, send, self, self.tally)
        except BaseException:
            if self.tally.total():
                print(f"It stopped early. {self._summary()} Running it again goes on from there.", file=sys.stderr)
            raise
        print(self._summary())

    def _post(self, results: list[Result]) -> list[Outcome]:
        return self._api.client.submit_many(results, wait=True, dry_run=self._dry_run)

    def _enqueue(self, results: list[Result]) -> Callable[[], Sequence[Outcome]]:
        """Straight to the engine, which stores one lot while it counts the one before."""
        assert self._api.engine
        answer: Future[Any] = Future()

        def done(verdicts: Any) -> None:
            answer.set_exception(verdicts) if isinstance(verdicts, Exception) else answer.set_result(verdicts)

        self._api.engine.enqueue(Submission(results, wait=True, dry_run=self._dry_run), done)
        return lambda: outcomes(answer.result())

    @contextmanager
    def _in_turn[T](self, store: Callable[[list[T]], Sequence[Outcome]]) -> Iterator[Send[T]]:
        """One request at a time, which keeps the file's order, while the next is read."""
        with ThreadPoolExecutor(1) as thread:
            yield lambda items: thread.submit(store, items).result

    @contextmanager
    def _keeping_open(self, board: str) -> Iterator[None]:
        target, is_over = board_path(board, "imports", secrets.token_hex(8)), threading.Event()

        def renew() -> None:
            while not is_over.wait(limits.IMPORT_SECONDS / 6):
                with suppress(ToprungError):
                    self._api.call("PUT", target)

        if self._dry_run:
            yield
            return
        self._api.call("PUT", target)
        (thread := threading.Thread(target=renew, daemon=True)).start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
            with suppress(ToprungError):  # it lapses by itself
                self._api.call("DELETE", target)

    def reading(self, description: str) -> None:
        print(description, file=sys.stderr)

    def bad(self, line: int, reason: str) -> None:
        hint = "; --round would round it" * reason.endswith(" decimals")
        print(f"{self._unit} {line}: {reason}{hint}", file=sys.stderr)

    def advanced(self, done: float, rows: int) -> None:
        self._bar.update(self._task, completed=done, rows=rows)

    def _summary(self) -> str:
        verb = "Would import" if self._dry_run else "Imported"
        new = f"{verb} {self.tally['accepted']:,} of {self.tally.total():,} rows"
        return (
            "; ".join([new, *(f"{self.tally[it]:,} {text}" for it, text in _OUTCOMES.items() if self.tally[it])]) + "."
        )
