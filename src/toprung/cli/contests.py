"""Commands for leagues, teams and tournaments."""

from typing import Annotated

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, BoardId, Data, Json, PlayerId, Url, app, option
from toprung.cli.output import print_json, print_table, shown
from toprung.cli.periods import Key, periods
from toprung.cli.reads import Period, print_entries
from toprung.model.contests import Entrant
from toprung.model.text import board_path


@app.command()
def league(
    board: BoardId,
    player: PlayerId,
    period: Period = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show a player's group, with its zones of promotion and relegation."""
    with connect(url, data) as api:
        group = api.call("GET", board_path(board, "league", player), period=period)
    if json:
        print_json(group)
        return
    where = "has no seat" if group["group"] is None else f"is in group {group['group']}"
    division = f" in {group['division']}" * (group["division"] is not None)
    print(f"{board}, {group['period']} ({group['state']}): {player} {where}{division}")
    print_entries(group["entries"], player)


@app.command()
def team(
    board: BoardId,
    name: Annotated[str, typer.Argument(metavar="TEAM", help="A team's name.")],
    n: Annotated[int, option("--n", "How many members to show.", "-n")] = 20,
    period: Period = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show a team's rank, and each member's share."""
    with connect(url, data) as api:
        found = api.client.team(name, board, period=period, n=n)
    if json:
        print_json(found)
        return
    rank = "not ranked" if found.rank is None else f"{found.rank:,} of {found.teams:,} with {shown(found.score)}"
    print(f"{board}, {found.period}: {name} is {rank}\n")
    shares = ([it.rank, it.player_id, it.score, f"{it.share:.1f}%" if it.share else None] for it in found.members)
    print_table(["rank", "player", "score", "share"], shares)


@periods.command()
def join(
    board: BoardId, period: Key, player: PlayerId, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA
) -> None:
    """Enter a player in a tournament."""
    with connect(url, data) as api:
        _print_entrant(api.client.join(board, period, player), json)


@periods.command()
def entrant(
    board: BoardId, period: Key, player: PlayerId, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA
) -> None:
    """Show a player's attempts in a tournament."""
    with connect(url, data) as api:
        _print_entrant(api.client.entrant(board, period, player), json)


def _print_entrant(found: Entrant, json: bool) -> None:
    if json:
        print_json(found)
    else:
        print_table(["field", "value"], ((name, getattr(found, name)) for name in found.__struct_fields__))
