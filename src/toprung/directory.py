"""A data directory: its files, its lock and its generated secrets. Importing this loads no compiled code."""

import fcntl
import os
import secrets
from pathlib import Path

import msgspec

from toprung.model.errors import DataError

ADMIN_KEY_FILE, JWT_SECRET_FILE, _LOG_FILE = "admin.key", "jwt.secret", "log.sqlite"
_NODE_FILE = "postgresql"


class Holder(msgspec.Struct):
    """The process that holds a directory, and where it serves if it does."""

    pid: int
    url: str | None = None
    certificate: str | None = None  # its file, for https


class Held(DataError):
    def __init__(self, path: Path, holder: Holder | None) -> None:
        who = "another process" if holder is None else f"process {holder.pid}"
        where = f", which serves it at {holder.url}" if holder and holder.url else ""
        super().__init__(f"the data directory {path} is in use by {who}{where}")
        self.holder = holder


class Directory:
    """Holds a data directory, which it creates if need be, until `release` or the end of the process."""

    def __init__(self, path: str | os.PathLike[str], url: str | None = None, certificate: Path | None = None) -> None:
        self.path = Path(path)
        self.log, self.checkpoints = self.path / _LOG_FILE, self.path / "checkpoints"
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self.checkpoints.mkdir(0o700, exist_ok=True)
            self._lock = (self.path / "lock").open("a+b", buffering=0)
        except OSError as error:
            raise DataError(f"cannot use {self.path} as a data directory: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with self._lock:
                self._lock.seek(0)
                text = self._lock.read()
            raise Held(self.path, msgspec.json.decode(text, type=Holder) if text else None) from None
        self._lock.truncate(0)
        self._lock.write(
            msgspec.json.encode(Holder(os.getpid(), url, str(certificate.resolve()) if certificate else None))
        )

    @staticmethod
    def exists(path: Path) -> bool:
        return _exists(path / _LOG_FILE) or Directory.is_a_nodes(path)

    @staticmethod
    def is_a_nodes(path: Path) -> bool:
        """Whether it belongs to a node whose log is in PostgreSQL."""
        return _exists(path / _NODE_FILE)

    def check_kind(self, is_shared: bool) -> None:
        """Forgetting or adding --database would serve empty boards, and split the results between two logs."""
        if is_shared and self.log.exists():
            raise DataError(f"{self.path} holds an embedded log, which --database would hide; give another --data")
        if not is_shared and self.is_a_nodes(self.path):
            raise DataError(f"{self.path} belongs to a node on PostgreSQL; give --database, or another --data")

    def release(self) -> None:
        self._lock.close()

    def secret(self, name: str, shared: str | None = None) -> str:
        """The secret in the file `name`, for the owner alone: a copy of the `shared` one, or made on first use."""
        path, draft = self.path / name, self.path / f"{name}.new"
        if shared or not path.exists():
            with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(shared or new_secret(), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)
        return path.read_text().strip()

    def mark_as_a_nodes(self) -> None:
        (self.path / _NODE_FILE).write_text("This node's log is in PostgreSQL. Nothing here needs a backup.\n")


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110  (Path.exists raises where we may not look)


def new_secret() -> str:
    return "tr_" + secrets.token_urlsafe(32)
