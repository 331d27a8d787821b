"""The one process that holds the data directory and the engine, and answers requests."""

import contextlib
import gc
import logging
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from shlex import quote
from typing import Any, NoReturn

from granian import rsgi

from toprung.directory import ADMIN_KEY_FILE, Directory
from toprung.http import tasks
from toprung.http.app import Answer, App
from toprung.http.routing import Reply
from toprung.http.settings import Settings, tokens_for
from toprung.model.errors import ToprungError, Unavailable
from toprung.orphans import die_with_parent
from toprung.trouble import Trouble
lazy from toprung.engine.options import Options
lazy from toprung.engine.toprung import Toprung

_GIL_SECONDS = 0.0005  # how long one thread may keep the others waiting
_DRAINS_TO_STOP = 6  # how long all of stopping may take, as a multiple of the time for requests
_SMALL_INDEX = 10_000_000  # keys; its checkpoint takes about a second

_log = logging.getLogger("toprung")


class _Callbacks(rsgi.impl.SyncRSGIApp):
    """Granian's adapter for threads holds one for each waiting request. This hands us its callback protocol instead."""

    def __init__(self, worker: Worker, access_log: object) -> None:
        self.on_request = worker  # type: ignore[method-assign, assignment]


class Worker:
    """The RSGI application. It listens at once and loads in the background, so that health checks get answers."""

    def __init__(self, settings: Settings) -> None:
        rsgi.impl.SyncRSGIApp = _Callbacks  # type: ignore[assignment, misc]
        self._app, self._settings = App(settings.rate_limits), settings
        self._deadline: threading.Timer | None = None
        settings.start_logging()
        die_with_parent(self._abandon)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the parent decides what it means
        _take_turns()
        threading.Thread(target=self._keep_loaded, daemon=True).start()

    def _keep_loaded(self) -> None:
        """A node whose database has lost entries loads again. One that fails by itself is left to be looked at."""
        settings, is_lost = self._settings, threading.Event()
        is_new = not (
            Directory.exists(settings.data) if settings.admin_key else (settings.data / ADMIN_KEY_FILE).exists()
        )
        warning = " The first start can take 20 s, to compile." if is_new else ""
        _log.info("Loading %s.%s", "from PostgreSQL" if settings.services.database else settings.data, warning)
        try:
            t = self._load(is_lost.set)
            if settings.on_ready:
                return settings.on_ready(t, settings)
            _log.info("Toprung is ready at %s, with a console at /admin and API docs at /docs", settings.url)
            if is_new:
                _log.info("%s", _first_steps(settings))
            while t.is_shared and is_lost.wait():
                is_lost.clear()
                old, self._app = self._app.site, App(settings.rate_limits)
                if old:
                    old.hub.close()
                t.close()
                del t, old
                gc.unfreeze()
                gc.collect()
                t = self._load(is_lost.set)
                _log.info("Toprung has loaded again.")
        except Exception as error:
            _fail(error)
        return None

    def _load(self, on_lost: Callable[[], None]) -> Toprung:
        """Wait for as long as a service cannot be reached."""
        settings, trouble = self._settings, Trouble("start")
        while True:
            directory = Directory(settings.data, settings.url, settings.tls.certificate if settings.tls else None)
            options = Options(small_index=_SMALL_INDEX, boards=settings.boards, on_lost=on_lost)
            try:
                t = Toprung(directory, options, settings.services)
                break
            except Unavailable as error:
                trouble.failed(error)
                time.sleep(0.5)
        trouble.passed()
        if t.is_shared:
            directory.mark_as_a_nodes()
        admin_key = settings.admin_key or directory.secret(ADMIN_KEY_FILE, t.secret(ADMIN_KEY_FILE))
        gc.freeze()
        gc.set_threshold(20_000, 10, 10_000)  # a full collection walks every board, and would stall reads
        self._app.start(t, admin_key, tokens_for(directory, t, settings.tokens))
        return t

    def __call__(self, protocol: Any, scope: Any) -> None:
        tasks.run(self._app.respond(scope, protocol), partial(self._send, protocol, scope, time.perf_counter()))

    def _send(self, protocol: Any, scope: Any, began: float, answer: Answer) -> None:
        if isinstance(answer, Reply):
            protocol.write_bytes(answer.status, answer.headers, answer.body)
            self._app.meter.note(scope.path, answer.status, time.perf_counter() - began)
        else:
            answer.start(protocol)

    def __rsgi_init__(self) -> None:
        """Granian waits for every reply before it stops, and a stream would never end by itself."""
        stop: Any = signal.getsignal(signal.SIGTERM)

        def drain(*arguments: object) -> None:
            if self._deadline is None:
                self._deadline = threading.Timer(self._settings.drain_seconds, self._cut_off)
                self._deadline.start()
                threading.Timer(self._settings.drain_seconds * _DRAINS_TO_STOP, self._give_up).start()
                _log.info("Stopping.")
            if self._app.site:
                self._app.site.hub.close()
            stop(*arguments)

        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, drain)

    def _cut_off(self) -> None:
        _log.warning("cutting off the requests that have not ended within %g s", self._settings.drain_seconds)
        self.__rsgi_del__()

    def _give_up(self) -> None:
        """A database or disk that has frozen would keep the engine from ever closing."""
        _fail(Unavailable("stopping takes too long, and is cut short; nothing that was acknowledged is lost"))

    def __rsgi_del__(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        try:
            if self._app.site:
                self._app.site.t.close()
        except Exception as error:
            _fail(error)
        _log.info("Stopped.")
        os._exit(0)  # Granian's threads can panic if they meet an interpreter that is shutting down

    def _abandon(self) -> None:
        """The parent has been killed. Whatever was acknowledged is on disk, so there is nothing to finish."""
        if self._settings.is_throwaway:
            shutil.rmtree(self._settings.data, ignore_errors=True)


def _first_steps(settings: Settings) -> str:
    key, where = "$TOPRUNG_ADMIN_KEY", ""
    if not settings.admin_key:
        key_file = quote(str(settings.data / ADMIN_KEY_FILE))
        key, where = f"$(cat {key_file})", f"Your admin key is in {key_file}. "
    return f"""{where}Submit a first score, then read it back:

  curl {settings.url}/scores -H "Authorization: Bearer {key}" \\
       -d '{{"player_id": "ada", "match_id": "m1", "score": 1200}}'
  curl {settings.url}/leaderboards/global/top
"""


def _take_turns() -> None:
    """Let threads that share a core work in runs. Otherwise each reply wakes the network thread, which cuts in."""
    sys.setswitchinterval(_GIL_SECONDS)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # a sandbox may forbid it, which is only slower
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _fail(error: Exception) -> NoReturn:
    _log.error("%s", error, exc_info=not isinstance(error, ToprungError | OSError))
    os._exit(1)
