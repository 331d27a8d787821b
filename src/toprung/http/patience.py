"""Cuts off clients that stall. Granian times only the wait for a request's head, not for its body or for a reader."""

import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Protocol

import psutil

from toprung.model import limits


class Wait(Protocol):
    def give_up(self) -> None: ...


waits: dict[Wait, float] = {}  # with when each began; one that ends removes itself


def start() -> None:
    """In the worker, which is yet to listen."""
    threading.Thread(target=_watch, name="toprung-patience", daemon=True).start()


def _watch() -> None:
    if sys.platform == "linux":
        with suppress(OSError, psutil.Error):  # a sandbox may hide the sockets
            _limit_stalled_readers()
    while True:
        time.sleep(1)
        _end_overdue()


def _end_overdue() -> None:
    """A connection closes only when nothing refers to its wait, as a variable in the endless loop would."""
    overdue = time.monotonic() - limits.BODY_SECONDS
    for wait, began in waits.copy().items():
        if began < overdue:
            wait.give_up()


def _limit_stalled_readers() -> None:
    """Have Linux drop a connection whose client takes nothing. Each inherits that from the listening socket."""
    for _ in range(200):  # until Granian listens
        if listeners := [it for it in psutil.Process().net_connections("tcp") if it.status == psutil.CONN_LISTEN]:
            break
        time.sleep(0.05)
    for listener in listeners:
        with socket.fromfd(listener.fd, listener.family, listener.type) as copy:
            copy.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limits.STALLED_SECONDS * 1000)
