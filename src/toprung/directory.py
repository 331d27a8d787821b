"""A data directory: its files, its lock and its generated secrets. Importing this loads no compiled code."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from toprung.model.errors import DataError

ADMIN_KEY_FILE, JWT_SECRET_FILE, LOG_FILE = "admin.key", "jwt.secret", "log.sqlite"
SECRET_FILES = ADMIN_KEY_FILE, JWT_SECRET_FILE
_NODE_FILE, _DRAFT_FILE = "postgresql", "restoring.sqlite"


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
        self.log, self.checkpoints = self.path / LOG_FILE, self.path / "checkpoints"
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self.checkpoints.mkdir(0o700, exist_ok=True)
            self._lock = (self.path / "lock").open("a+b", buffering=0)
        except OSError as error:
            raise self._unusable(error) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with self._lock:
                self._lock.seek(0)
                text = self._lock.read()
            raise Held(self.path, msgspec.json.decode(text, type=Holder) if text else None) from None
        holder = Holder(os.getpid(), url, str(certificate.resolve()) if certificate else None)
        try:
            self._lock.truncate(0)
            self._lock.write(msgspec.json.encode(holder))
        except OSError as error:
            self.release()
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> DataError:
        return DataError(f"cannot use {self.path} as a data directory: {error.strerror}")

    @staticmethod
    def exists(path: Path) -> bool:
        return _exists(path / LOG_FILE) or Directory.is_a_nodes(path)

    @staticmethod
    def is_a_nodes(path: Path) -> bool:
        """Whether it belongs to a node whose log is in PostgreSQL."""
        return _exists(path / _NODE_FILE)

    def check_kind(self, is_shared: bool) -> None:
        """Forgetting or adding --database would serve empty boards, and split the results between two logs."""
        if (self.path / _DRAFT_FILE).exists():
            raise DataError(f"a restore into {self.path} was cut short; run `toprung restore` again")
        if is_shared and self.log.exists():
            raise DataError(f"{self.path} holds an embedded log, which --database would hide; give another --data")
        if not is_shared and self.is_a_nodes(self.path):
            raise DataError(f"{self.path} belongs to a node on PostgreSQL; give --database, or another --data")

    @classmethod
    @contextmanager
    def restoring(cls, path: Path) -> Iterator[tuple[Path, dict[str, str]]]:
        """Hold an empty directory, and give a draft of its log and its secrets to fill. They count on leaving."""
        try:
            _check_empty(path)  # first with no lock, which would change a directory that is not ours
            directory, draft, shared = cls(path), path / _DRAFT_FILE, dict[str, str]()
            try:
                _check_empty(path)
                _remove_draft(path)
                try:
                    yield draft, shared
                    for name in shared.keys() & SECRET_FILES:
                        directory.secret(name, shared[name])
                    put_in_place(draft, directory.log)
                finally:
                    _remove_draft(path)
            finally:
                directory.release()
        except OSError as error:
            raise DataError(f"cannot restore into {path}: {error.strerror}") from None

    def release(self) -> None:
        self._lock.close()

    def secret(self, name: str, shared: str | None = None) -> str:
        """The secret in the file `name`, for the owner alone: a copy of the `shared` one, or made on first use."""
        path, draft = self.path / name, self.path / f"{name}.new"
        if shared or not path.exists():
            with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(shared or new_secret(), file=file, flush=True)
                os.fsync(file.fileno())
            put_in_place(draft, path)
        return path.read_text().strip()

    def mark_as_a_nodes(self) -> None:
        (self.path / _NODE_FILE).write_text("This node's log is in PostgreSQL. Nothing here needs a backup.\n")


def put_in_place(draft: Path, path: Path) -> None:
    """Rename a file that has been synced, so that the name too outlasts a power cut."""
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _drafted(path: Path) -> list[Path]:
    """What an unfinished restore has written. The draft, which marks the rest as ours, comes last."""
    if not (draft := path / _DRAFT_FILE).exists():
        return []
    return [*path.glob(f"{name}*") for name in (*SECRET_FILES, f"{_DRAFT_FILE}-")] + [draft]


def _remove_draft(path: Path) -> None:
    for file in _drafted(path):
        file.unlink()


def _check_empty(path: Path) -> None:
    """An old checkpoint or write-ahead log would be taken for the restored log's own."""
    harmless = {path / "lock", path / "checkpoints", path / "lost+found", *_drafted(path)}
    found = {*path.iterdir(), *path.glob("checkpoints/*")} - harmless if path.exists() else ()
    if found:
        held = min(found).relative_to(path)
        raise DataError(f"the directory {path} is not empty: it holds {held}; move it aside, or restore into a new one")


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110  (Path.exists raises where we may not look)


def new_secret() -> str:
    return "tr_" + secrets.token_urlsafe(32)
