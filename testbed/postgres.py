import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from testbed.daemon import Daemon

_serial = itertools.count()


def _program(name):
    """Debian keeps the server's programs off the PATH."""
    return shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


class Postgres(Daemon):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def __init__(self, parent=None, **settings):
        super().__init__(tempfile.mkdtemp(prefix="toprung-postgres-", dir=parent))
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        if self.user:
            shutil.chown(self.folder, self.user)
        initdb = [_program("initdb"), "--no-sync", "-A", "trust", "-U", "toprung", "-E", "UTF8", "--locale", "C", "db"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def command(self):
        (self.folder / "db/postmaster.pid").unlink(missing_ok=True)
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        return [_program("postgres"), "-D", "db", "-p", self.port, *settings]

    def url(self, database="postgres"):
        return f"postgresql://toprung@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        try:
            return execute(self.url(), "SELECT 1")
        except psycopg.OperationalError:
            return False

    def new_database(self, options=""):
        """Return its URL."""
        name = f"db{next(_serial)}"
        execute(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
