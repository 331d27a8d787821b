"""Commands for moderators: flags, voids, bans, the audit log, and players' personal data."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, BoardId, Data, Json, PlayerId, Url, Yes, app, option
from toprung.cli.output import counted, print_json, print_list, print_table
from toprung.model import limits
from toprung.model.text import board_path, path
from toprung.model.trust import FlagKind, FlagState

flags = typer.Typer(help="Review flagged results.", no_args_is_help=True)
voids = typer.Typer(help="Void results, and undo that.", no_args_is_help=True)
bans = typer.Typer(help="List, add and lift bans.", no_args_is_help=True)
players = typer.Typer(help="Export or erase all that is held on a player.", no_args_is_help=True)
matches = typer.Typer(help="Register matches.", no_args_is_help=True)
for name, group in {"flags": flags, "voids": voids, "bans": bans, "players": players, "matches": matches}.items():
    app.add_typer(group, name=name)

FlagId = Annotated[str, typer.Argument(metavar="ID", help="As `flags list` shows it.")]
Reason = Annotated[str, option("--reason", "Why, for the audit log.")]
OnBoard = Annotated[str | None, option("--board", "Only this leaderboard.")]
OfPlayer = Annotated[str | None, option("--player", "Only this player.")]
Most = Annotated[int, option("--n", "How many to show, from the newest.", "-n", min=1)]
Players = Annotated[list[str], typer.Argument(metavar="PLAYER...", help="Players' ids.")]


@flags.command("list")
def list_flags(
    state: Annotated[FlagState, option("--state", "Which to list.")] = "open",
    kind: Annotated[FlagKind | None, option("--kind", "Only this kind.")] = None,
    board: OnBoard = None,
    player: OfPlayer = None,
    n: Most = 100,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """List the review queue."""
    with connect(url, data) as api:
        found = api.every("/flags", "flags", n, state=state, kind=kind, leaderboard=board, player_id=player)
    print_list(found, ["id", "kind", "treatment", "leaderboard", "player_id", "reason"], json)


@flags.command("show")
def show_flag(flag: FlagId, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Show a flag with its evidence. --json also has the replay."""
    with connect(url, data) as api:
        found = api.call("GET", path("flags", flag))
    if json:
        print_json(found)
    else:
        print_table(["field", "value"], (it for it in found.items() if it[0] != "replay"))


@flags.command()
def approve(flag: FlagId, reason: Reason = "", url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """The result is honest. A held one now counts."""
    with connect(url, data) as api:
        found = api.call("POST", path("flags", flag, "approve"), {"reason": reason})
    print("Approved." + (" It was refused, so it has to be sent again." if found["treatment"] == "refused" else ""))


@flags.command()
def reject(flag: FlagId, reason: Reason = "", url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """The result is voided."""
    with connect(url, data) as api:
        api.call("POST", path("flags", flag, "reject"), {"reason": reason})
    print("Rejected.")


@voids.command("add")
def void(
    board: BoardId,
    player: OfPlayer = None,
    match: Annotated[str | None, option("--match", "Only this match.")] = None,
    since: Annotated[str | None, option("--since", "Finished from this time, such as 2027-01-04T12:00:00Z.")] = None,
    until: Annotated[str | None, option("--until", "Finished before this time.")] = None,
    reason: Reason = "",
    dry_run: Annotated[bool, option("--dry-run", "Only show what would be voided.")] = False,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Void one result, or all of a match or a window of time."""
    body = {
        "player_id": player,
        "match_id": match,
        "since": since,
        "until": until,
        "reason": reason,
        "dry_run": dry_run,
    }
    with connect(url, data) as api:
        done = api.call("POST", board_path(board, "voids"), body)
    if json:
        print_json(done)
        return
    if done["first"]:
        print_list(done["first"], ["player_id", "match_id", "score", "finished_at"], False)
    already = f"; {done['already_void']:,} already void" * bool(done["already_void"])
    extent = f"{counted(done['results'], 'result')} of {counted(done['players'], 'player')}"
    print(f"{'Would void' if dry_run else 'Voided'} {extent}{already}.")
    if done["id"]:
        print(f"To undo it: toprung voids undo {board} {done['id']}")


@voids.command()
def undo(
    board: BoardId,
    void_id: Annotated[str, typer.Argument(metavar="ID", help="As `voids add` or `audit` shows it.")],
    reason: Reason = "",
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Count a void's results again."""
    with connect(url, data) as api:
        done = api.call("DELETE", board_path(board, "voids", void_id), {"reason": reason})
    print(f"Restored {counted(done['changed'], 'result')}.")


@bans.command("list")
def list_bans(
    player: OfPlayer = None, n: Most = 100, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA
) -> None:
    """List the bans in force."""
    with connect(url, data) as api:
        found = api.every("/bans", "bans", n, player_id=player)
    print_list(found, ["player_id", "leaderboard", "shadow", "created_at", "reason"], json)


@bans.command("add")
def ban(
    player_ids: Players,
    board: OnBoard = None,
    shadow: Annotated[bool, option("--shadow", "They go on seeing their own rank.")] = False,
    reason: Reason = "",
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Take players off the open rankings. A closed period keeps them until it is reissued."""
    body = {"leaderboard": board, "shadow": shadow, "reason": reason}
    changed = _in_bulk("/bans", player_ids, body, url, data)
    already = len(set(player_ids)) - changed
    print(f"Banned {counted(changed, 'player')}" + f"; {already:,} already banned" * (already > 0) + ".")
    print("Closed periods keep their winners until `toprung periods reissue`.", file=sys.stderr)


@bans.command()
def lift(
    player_ids: Players, board: OnBoard = None, reason: Reason = "", url: Url = None, data: Data = DEFAULT_DATA
) -> None:
    """Lift players' bans on one leaderboard, or all that they have."""
    changed = _in_bulk("/unbans", player_ids, {"leaderboard": board, "reason": reason}, url, data)
    print(f"Lifted the bans of {counted(changed, 'player')}.")


@app.command()
def audit(
    board: OnBoard = None,
    player: OfPlayer = None,
    n: Most = 100,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show who did what, and why."""
    with connect(url, data) as api:
        found = api.every("/audit", "entries", n, leaderboard=board, player_id=player)
    print_list(found, ["at", "by", "action", "leaderboard", "player_id", "match_id", "void_id", "reason"], json)


@players.command("export")
def export_player(player: PlayerId, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Print all that is held on a player, as JSON."""
    with connect(url, data) as api:
        first, *rest = api.pages(path("personal-data", player))
    del first["next_cursor"]
    print_json(first | {"results": [*page["results"] for page in (first, *rest)]})


@players.command()
def erase(player: PlayerId, reason: Reason = "", yes: Yes = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Erase a player for good."""
    if not yes:
        typer.confirm(f"Erase {player!r} and all their results for good?", abort=True)
    with connect(url, data) as api:
        api.call("DELETE", path("players", player), {"reason": reason})
    print("Erased.")


@matches.command()
def register(
    board: BoardId,
    match: Annotated[str, typer.Argument(help="The match's id.")],
    player_ids: Players,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Open a match with its roster, as a game server would."""
    with connect(url, data) as api:
        done = api.call("POST", board_path(board, "matches"), {"match_id": match, "players": player_ids})
    print(f"The match started at {done['started_at']}.")


def _in_bulk(target: str, player_ids: list[str], body: dict[str, Any], url: str | None, data: Path) -> int:
    with connect(url, data) as api:
        parts = (player_ids[start : start + limits.BATCH] for start in range(0, len(player_ids), limits.BATCH))
        return sum(api.call("POST", target, body | {"player_ids": part})["changed"] for part in parts)
