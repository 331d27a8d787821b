"""Commands for boards that are declared in a file."""

from pathlib import Path
from typing import Annotated

import typer

from toprung.cli.admin import boards
from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, Data, Json, Url, option
from toprung.cli.output import print_json, shown
lazy from toprung.model import declared, parse
lazy from toprung.model.boards import Board


@boards.command("apply")
def apply_boards(
    file: Annotated[Path, typer.Argument(help="TOML, with a table for each leaderboard.")],
    dry_run: Annotated[bool, option("--dry-run", "Check the file and show the changes, but make none.")] = False,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Give the leaderboards in a file exactly its settings. Others are left alone."""
    wanted = {board.id: declared.change(None, board).after for board in declared.read(file)}
    with connect(url, data, create=not dry_run) as api:
        changes = api.call("PUT", "/leaderboards", {"leaderboards": wanted}, dry_run=dry_run)["changes"]
    if json:
        print_json(changes)
        return
    for change in changes:
        print(f"{change['leaderboard']}: {'new' if change['is_new'] else 'changed'}")
        for name, value in change["after"].items():
            old = "" if change["is_new"] else f"{shown(change['before'][name])} -> "
            print(f"  {name}: {old}{shown(value)}")
    print(f"{'Would change' if dry_run else 'Changed'} {len(changes):,} of the file's {len(wanted):,} leaderboards.")


@boards.command("export")
def export_boards(url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Print every leaderboard's settings, as a file for `boards apply`."""
    with connect(url, data) as api:
        found = parse.convert(api.every("/leaderboards", "leaderboards"), list[Board])
    print(*map(declared.as_toml, found), sep="\n", end="")
