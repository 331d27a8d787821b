"""`toprung serve`: Granian supervises one worker process."""

import contextlib
import resource
import signal
import socket
from functools import partial

from granian import Granian
from granian.constants import HTTPModes, PyRuntimes, SSLProtocols
from granian.http import HTTP1Settings
from granian.log import LogLevels

from toprung.directory import Directory
from toprung.http import patience
from toprung.http.settings import Settings
from toprung.http.worker import Worker
from toprung.model import limits
from toprung.model.errors import Invalid

_ADMIN_KEY_BYTES = 16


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
        http1_settings=HTTP1Settings(header_read_timeout=limits.HEAD_SECONDS * 1000, max_buffer_size=limits.HEAD_BYTES),
        websockets=False,
        backlog=4096,
        backpressure=_allow_connections(),
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {}},  # its errors go where ours do
        ssl_cert=tls.certificate if tls else None,
        ssl_key=tls.key if tls else None,
        ssl_ca=tls.client_ca if tls else None,
        ssl_client_verify=bool(tls and tls.client_ca),
        ssl_protocol_min=SSLProtocols.tls12,
    )
    # Granian would answer a hang-up with a second worker. Under nohup it means nothing, and otherwise to stop.
    is_detached = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    on_hangup = signal.SIG_IGN if is_detached else server.signal_handler_interrupt
    server.on_startup(partial(signal.signal, signal.SIGHUP, on_hangup))
    server.serve(target_loader=partial(_worker, settings), wrap_loader=False)


def _worker(settings: Settings) -> Worker:
    worker = Worker(settings)
    patience.start()
    return worker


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
