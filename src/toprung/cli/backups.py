"""Commands that back up an installation, and restore or move it."""

from collections.abc import Generator
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, Data, Url, app, option
from toprung.directory import Directory
from toprung.model.status import Backup
lazy from toprung.log import backups


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="It appears only once it is whole, and replaces an earlier backup.")],
    url: Url = None,
    data: Data = DEFAULT_DATA,
    database: Annotated[str | None, option("--database", "Read this PostgreSQL database directly.")] = None,
) -> None:
    """Write all the data as it stood at one moment, while results go on arriving. The file holds secrets."""

    def from_server() -> Generator[bytes]:
        with connect(url, data) as api:
            yield from api.client.backup()

    is_direct = url is None and (database or (Directory.exists(data) and not Directory.is_a_nodes(data)))
    done = backups.file.save(file, backups.stream(database or data) if is_direct else from_server())
    source = "the server" if not is_direct else "PostgreSQL" if database else f"the directory {data}"
    print(f"Backed up {_described(done)}, from {source} to {file}.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `toprung backup`, of any set-up.")],
    data: Annotated[Path, option("--data", "A new or empty data directory.")] = DEFAULT_DATA,
    database: Annotated[str | None, option("--database", "Or a PostgreSQL database with no Toprung data.")] = None,
    hold: Annotated[bool, option("--hold/--no-hold", "Let no period close until the lost results are back.")] = True,
) -> None:
    """Restore a backup into an empty place, wholly or not at all. This also moves between SQLite and PostgreSQL."""
    done = backups.restore(file, database or data, hold=hold)
    own = f"--data {quote(str(data))}"
    print(f"Restored {_described(done)}. Serve it with: toprung serve {'--database URL' if database else own}")
    if hold:
        print("Periods will not close until you have sent later results again and run:")
        print(f"  toprung periods release-hold {backups.HOLD} {'--url URL' if database else own}")


def _described(backup: Backup) -> str:
    return f"{backup.results:,} result{'s' * (backup.results != 1)}, as of {backup.taken_at:%Y-%m-%d %H:%M:%S} UTC"
