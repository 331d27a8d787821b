"""A server process that can be killed and started again on the same port."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

_given = set()


def free_port():
    """Below the range that clients get theirs from, so that none takes it while its server is down."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 20_000
        with socket.socket() as probe:
            if port not in _given and probe.connect_ex(("127.0.0.1", port)):
                _given.add(port)
                return port


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class Daemon:
    """Subclasses give `command()` and `is_ready()`."""

    user = env = None

    def __init__(self, folder):
        self.folder, self.port = Path(folder).absolute(), free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.output = self.folder / "output"

    def __enter__(self):
        try:
            self.start_seconds = self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, is_ready=None):
        """Return the seconds until it is ready."""
        began, command = time.monotonic(), list(map(str, self.command()))
        with self.output.open("a") as output:
            where = {"cwd": self.folder, "env": self.env, "user": self.user, "stdout": output, "stderr": output}
            self.process = subprocess.Popen(command, start_new_session=True, **where)

        def is_up():
            assert self.process.poll() is None, self.output.read_text()[-3000:]
            return (is_ready or self.is_ready)()

        until(is_up, 900)
        return time.monotonic() - began

    def pids(self):
        if self.process.poll() is not None:
            return []
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True).stdout
        return [self.process.pid, *map(int, children.split())]

    def signal(self, number):
        pids = self.pids()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return pids

    def kill(self):
        """As a crash would: the server gets no time to tidy up."""
        self.signal(signal.SIGSTOP)  # so that it starts no more children
        pids = self.signal(signal.SIGKILL)
        self.process.wait()
        until(lambda: not any(map(is_running, pids)))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z") or "l" in state  # a zombie may still have threads
