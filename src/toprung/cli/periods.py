"""Commands for periods and their winners."""

from typing import Annotated, Any

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, BoardId, Data, Json, PlayerId, Revision, Url, Yes, app, option
from toprung.cli.output import print_json, print_list
from toprung.model.errors import Invalid, shown
from toprung.model.text import board_path, checked_player, path

periods = typer.Typer(help="List, close and reissue periods, and list their winners.", no_args_is_help=True)
app.add_typer(periods, name="periods")

Key = Annotated[str, typer.Argument(metavar="PERIOD", help="A period's key, such as 2027-W01, or a season.")]
Kind = Annotated[str | None, option("--kind", "Only daily, weekly, monthly or one season's.")]


def _path(board: str, period: str) -> str:
    if "/" in period:
        raise Invalid(f"{shown(period)} is not a period")
    return board_path(board, "periods", period)


@periods.command("list")
def list_periods(
    board: BoardId, kind: Kind = None, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA
) -> None:
    """List a leaderboard's periods, from the latest."""
    with connect(url, data) as api:
        found = api.every(board_path(board, "periods"), "periods", kind=kind)
    print_list(found, ["period", "state", "revision", "total", "ends_at", "closes_at"], json)


@periods.command()
def close(
    board: BoardId,
    period: Key,
    force: Annotated[bool, option("--force", "Do not wait for verdicts: held results are left out.")] = False,
    yes: Yes = False,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Close a period now, even before its end."""
    if not yes:
        typer.confirm(f"Close {period} of {board} for good?", abort=True)
    with connect(url, data) as api:
        _print_period(api.call("POST", f"{_path(board, period)}/close", force=force), json)


@periods.command()
def reissue(board: BoardId, period: Key, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Count a closed period again, with its late results, and show what changed."""
    with connect(url, data) as api:
        _print_period(api.call("POST", f"{_path(board, period)}/reissue"), json)


@periods.command()
def winners(
    board: BoardId,
    period: Key,
    withdrawn: Annotated[bool, option("--withdrawn", "List the payouts that a reissue took back instead.")] = False,
    revision: Revision = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """List those who reached a tier in a closed period, with their payout ids."""
    with connect(url, data) as api:
        found = api.every(
            f"{_path(board, period)}/{'withdrawn' if withdrawn else 'winners'}", "winners", revision=revision, n=1000
        )
    print_list(found, ["rank", "player_id", "score", "tier", "payout_id"], json)


@periods.command()
def placings(
    board: BoardId, player: PlayerId, kind: Kind = None, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA
) -> None:
    """Show where a player finished in closed periods."""
    with connect(url, data) as api:
        found = api.every(board_path(board, "placings", checked_player(player)), "placings", kind=kind)
    print_list(found, ["period", "rank", "total", "score", "tier"], json)


@periods.command("release-hold")
def release_hold(
    name: Annotated[str, typer.Argument(help="As `toprung status` shows it.")],
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Let periods close again after a restore, or without waiting for a Kafka topic that is no longer used."""
    with connect(url, data) as api:
        api.call("DELETE", path("holds", name))
    print(f"Released {name}.")


def _print_period(period: dict[str, Any], json: bool) -> None:
    if json:
        print_json(period)
        return
    print(f"{period['period']} is closed: revision {period['revision']}, {period['total']:,} ranked.")
    if changes := period.get("changes"):
        print("{added:,} added, {removed:,} removed and {changed:,} changed.".format(**changes))
        if changes["first"]:
            print_list(changes["first"], ["player_id", "previous_rank", "rank", "previous_score", "score"], False)
