"""`toprung serve`: Granian supervises one worker process, which holds the data directory and the engine."""

import contextlib
import gc
import logging
import multiprocessing
import os
import resource
import signal
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any, NoReturn

from granian import Granian, rsgi
from granian.constants import HTTPModes, PyRuntimes, SSLProtocols
from granian.log import LogLevels
from msgspec.structs import astuple

from toprung.directory import ADMIN_KEY_FILE, JWT_SECRET_FILE, Directory
from toprung.http import tasks
from toprung.http.app import Answer, App
from toprung.http.routing import Reply
from toprung.http.throttle import RateLimits
from toprung.http.tokens import Tokens, TokenSettings
from toprung.model import limits
from toprung.model.errors import Invalid, ToprungError, Unavailable
from toprung.services import Services
from toprung.trouble import Trouble

if TYPE_CHECKING:
    from toprung.engine.toprung import Toprung

_ADMIN_KEY_BYTES = 16
_GIL_SECONDS = 0.0005  # how long one thread may keep the others waiting


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path
    client_ca: Path | None = None  # with it, every caller needs a certificate that it has signed

    def __post_init__(self) -> None:
        """Granian would only fail in its worker, and less plainly."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key, password=b"")
            if self.client_ca:
                context.load_verify_locations(self.client_ca)
        except OSError as error:
            raise Invalid(
                f"the TLS files must be PEM, and the key the certificate's, with no password: {error}"
            ) from None


@dataclass(frozen=True)
class Settings:
    data: Path
    host: str
    port: int
    admin_key: str | None
    tokens: TokenSettings
    services: Services
    rate_limits: RateLimits
    tls: Tls | None
    on_ready: "Callable[[Toprung, Settings], None] | None" = None  # runs in the worker, in place of the greeting

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"


def serve(settings: Settings) -> None:
    if settings.admin_key is not None and len(settings.admin_key) < _ADMIN_KEY_BYTES:
        raise Invalid(f"TOPRUNG_ADMIN_KEY must be at least {_ADMIN_KEY_BYTES} characters long")
    directory = Directory(settings.data)  # the worker takes it again; this refuses a wrong one plainly
    directory.release()
    directory.check_kind(is_shared=settings.services.database is not None)
    tls = settings.tls
    server = Granian(
        "toprung",
        address=_free_address(settings.host, settings.port),
        port=settings.port,
        py_runtime=PyRuntimes.threading,
        blocking_threads=1,
        http=HTTPModes.http1,
        websockets=False,
        backlog=4096,
        backpressure=_allow_connections(),
        log_level=LogLevels.error,
        ssl_cert=tls.certificate if tls else None,
        ssl_key=tls.key if tls else None,
        ssl_ca=tls.client_ca if tls else None,
        ssl_client_verify=bool(tls and tls.client_ca),
        ssl_protocol_min=SSLProtocols.tls12,
    )
    server.serve(target_loader=partial(_Worker, settings), wrap_loader=False)


def _allow_connections() -> int:
    """Each stream holds a file descriptor, and the usual soft limit on those is 1,024."""
    wanted, (soft, hard) = limits.STREAMS + 8192, resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, hard if hard > 0 else wanted)), hard))
    return max(min(wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 512), 64)  # the rest is for the log


def _free_address(host: str, port: int) -> str:
    """Granian shares a port with any other Granian, which would split requests between two data directories."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise Invalid(f"cannot listen on {host} port {port}: {error.strerror}") from None
    return str(address[0])


def tokens_for(directory: Directory, t: "Toprung", tokens: TokenSettings) -> Tokens:
    if tokens.secret is None and tokens.jwks_url is None:
        tokens = replace(tokens, secret=directory.secret(JWT_SECRET_FILE, t.secret(JWT_SECRET_FILE)))
    return Tokens(tokens)


class _Callbacks(rsgi.impl.SyncRSGIApp):
    """Granian's adapter for threads holds one for each waiting request. This hands us its callback protocol instead."""

    def __init__(self, worker: "_Worker", access_log: object) -> None:
        self.on_request = worker  # type: ignore[method-assign, assignment]


class _Worker:
    """The RSGI application. It listens at once and loads in the background, so that health checks get answers."""

    def __init__(self, settings: Settings) -> None:
        rsgi.impl.SyncRSGIApp = _Callbacks  # type: ignore[assignment, misc]
        logging.basicConfig(format="%(levelname)s: %(message)s")
        threading.Thread(target=_die_with_parent, daemon=True).start()
        _take_turns()
        self._app, self._settings = App(settings.rate_limits), settings
        threading.Thread(target=self._keep_loaded, daemon=True).start()

    def _keep_loaded(self) -> None:
        """A node whose database has lost entries loads again. One that fails by itself is left to be looked at."""
        settings, is_lost = self._settings, threading.Event()
        is_new = not (
            Directory.exists(settings.data) if settings.admin_key else (settings.data / ADMIN_KEY_FILE).exists()
        )
        warning = " The first start can take 20 s, to compile." if is_new else ""
        print(f"Loading {'from PostgreSQL' if settings.services.database else settings.data}.{warning}", flush=True)
        try:
            t = self._load(is_lost.set)
            if settings.on_ready:
                return settings.on_ready(t, settings)
            print(f"Toprung is ready at {settings.url}, with a console at /admin and API docs at /docs", flush=True)
            if is_new:
                print(_first_steps(settings), flush=True)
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
                print("Toprung has loaded again.", flush=True)
        except Exception as error:
            _fail(error)
        return None

    def _load(self, on_lost: Callable[[], None]) -> "Toprung":
        """Wait for as long as a service cannot be reached."""
        settings, trouble = self._settings, Trouble("start")
        while True:
            directory = Directory(settings.data, settings.url, settings.tls.certificate if settings.tls else None)
            from toprung.engine.options import Options
            from toprung.engine.toprung import Toprung

            try:
                t = Toprung(directory, Options(on_lost=on_lost), settings.services)
                break
            except Unavailable as error:
                trouble.failed(error)
                time.sleep(0.5)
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
            protocol.write_bytes(*astuple(answer))
            self._app.meter.note(scope.path, answer.status, time.perf_counter() - began)
        else:
            answer.start(protocol)

    def __rsgi_init__(self) -> None:
        """Granian waits for every reply before it stops, and a stream would never end by itself."""
        stop: Any = signal.getsignal(signal.SIGTERM)

        def end_streams(*arguments: object) -> None:
            if self._app.site:
                self._app.site.hub.close()
            stop(*arguments)

        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, end_streams)

    def __rsgi_del__(self) -> None:
        if self._app.site:
            self._app.site.t.close()
        os._exit(0)  # Granian's threads can panic if they meet an interpreter that is shutting down


def _first_steps(settings: Settings) -> str:
    key, where = "$TOPRUNG_ADMIN_KEY", ""
    if not settings.admin_key:
        key_file = quote(str(settings.data / ADMIN_KEY_FILE))
        key, where = f"$(cat {key_file})", f"Your admin key is in {key_file}. "
    return f"""
{where}Submit a first score, then read it back:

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


def _die_with_parent() -> None:
    """Whatever was acknowledged is on disk, so there is nothing to finish."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _fail(error: Exception) -> NoReturn:
    logging.getLogger("toprung").error("%s", error, exc_info=not isinstance(error, ToprungError | OSError))
    os._exit(1)
