"""Commands that read rankings."""

from typing import Annotated, Any

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, BoardId, Data, Json, PlayerId, Revision, Url, app, option
from toprung.cli.output import counted, print_json, print_table, shown
from toprung.model.boards import DEFAULT_BOARD
from toprung.model.text import board_path, checked_player

Period = Annotated[str | None, option("--period", "all, daily, weekly, monthly, a season, or a key such as 2027-W01.")]
Segment = Annotated[str | None, option("--segment", "An attribute and its value, such as country:DE.")]
Teams = Annotated[bool, option("--teams", "Rank teams in place of players.")]
FriendsOf = Annotated[str | None, option("--friends-of", "Rank only this player and their friends.")]


@app.command()
def top(
    board: BoardId = DEFAULT_BOARD,
    n: Annotated[int, option("--n", "How many to show.", "-n")] = 10,
    offset: Annotated[int, option("--offset", "How many to skip.")] = 0,
    period: Period = None,
    segment: Segment = None,
    friends_of: FriendsOf = None,
    teams: Teams = False,
    revision: Revision = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show the top of a leaderboard."""
    view = {"period": period, "segment": segment, "friends_of": friends_of, "revision": revision, "teams": teams}
    with connect(url, data) as api:
        page = api.call("GET", board_path(board, "top"), n=n, offset=offset, **view)
    if json:
        print_json(page)
        return
    noun = "team" if teams else "player"
    print(f"{_title(page)}: {counted(page['total'], noun)}")
    print_entries(page["entries"], noun=noun)


@app.command()
def rank(
    board: BoardId,
    player: PlayerId,
    around: Annotated[int, option("--around", "Neighbours to show on each side.")] = 5,
    period: Period = None,
    segment: Segment = None,
    friends_of: FriendsOf = None,
    teams: Teams = False,
    revision: Revision = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show a player's rank and neighbours."""
    view = {"period": period, "segment": segment, "friends_of": friends_of, "revision": revision, "teams": teams}
    with connect(url, data) as api:
        me = api.call("GET", board_path(board, "players", checked_player(player)), around=around, **view)
    if json:
        print_json(me)
    elif me["rank"] is None:
        print(f"{_title(me)}: {player} is not ranked")
    else:
        share = shown(round(me["top_percent"], max(2 - me["top_percent"].adjusted(), 0)).normalize())
        print(f"{_title(me)}: {player} is {me['rank']:,} of {me['total']:,} with {shown(me['score'])} (top {share}%)")
        if "tier" in me:
            print(f"Tier: {me['tier']}")
        if goal := me.get("next_tier"):
            print(f"Next tier: {goal['name']}, at {shown(goal['score'])} ({shown(goal['score_gap'])} away)")
        if rival := me.get("next_rank"):
            score, gap = shown(rival["score"]), shown(rival["score_gap"])
            print(f"Next rank: {score} takes it from {rival['player_id']} ({gap} away)")
        print_entries(me["around_me"], player, "team" if teams else "player")


def _title(answer: dict[str, Any]) -> str:
    final = f" (final, revision {answer['revision']})" if "revision" in answer else ""
    return f"{answer['leaderboard']}, {'all time' if answer['period'] == 'all' else answer['period']}{final}"


def print_entries(entries: list[dict[str, Any]], marked: str | None = None, noun: str = "player") -> None:
    if not entries:
        return
    possible = "rank", "player_id", "name", "score", "subscore", "zone"
    fields = [field for field in possible if any(field in entry for entry in entries)]
    rows = ([*map(entry.get, fields), entry["achieved_at"][:19].replace("T", " ")] for entry in entries)
    place = next((i for i, entry in enumerate(entries) if entry["player_id"] == marked), None)
    print()
    print_table([*(noun if field == "player_id" else field for field in fields), "achieved (UTC)"], rows, marked=place)
