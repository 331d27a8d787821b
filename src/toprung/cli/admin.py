"""Commands for boards, keys and player tokens."""

import os
import sys
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal

import msgspec
import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, BoardId, Data, Json, PlayerId, Url, Yes, app, option, words
from toprung.cli.output import print_json, print_list, print_table
from toprung.model.errors import Invalid
from toprung.model.keys import KeyRole
from toprung.model.text import board_path, path
lazy from toprung.http.tokens import Tokens, TokenSettings

boards = typer.Typer(help="List, make, change and delete leaderboards.", no_args_is_help=True)
keys = typer.Typer(help="List, make and revoke API keys.", no_args_is_help=True)
app.add_typer(boards, name="boards")
app.add_typer(keys, name="keys")


@boards.command("list")
def list_boards(json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """List the leaderboards."""
    with connect(url, data) as api:
        found = api.every("/leaderboards", "leaderboards")
    print_list(found, ["id", "operator", "order", "periods", "segments", "timezone", "public"], json)


@boards.command("show")
def show_board(board: BoardId, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Show a leaderboard's settings."""
    with connect(url, data) as api:
        _print_board(api.call("GET", board_path(board)), json)


@boards.command("set")
def set_board(
    board: BoardId,
    order: Annotated[Literal["desc", "asc"] | None, option("--order", "With desc, higher scores lead.")] = None,
    operator: Annotated[Literal["best", "sum", "latest"] | None, option("--operator", "How results combine.")] = None,
    decimals: Annotated[int | None, option("--decimals", "Digits after the decimal point, 0 to 9.")] = None,
    periods: Annotated[str | None, option("--periods", "Some of all,daily,weekly,monthly.")] = None,
    timezone: Annotated[str | None, option("--timezone", "An IANA name such as Europe/Berlin.")] = None,
    ties: Annotated[Literal["first", "last"] | None, option("--ties", "Who leads of two with one score.")] = None,
    numbering: Annotated[Literal["ordinal", "competition"] | None, option("--numbering", "1 2 3 or 1 2 2.")] = None,
    segments: Annotated[str | None, option("--segments", "Attributes such as country,platform, or none.")] = None,
    min_score: Annotated[str | None, option("--min-score", "Refuse lower results; or none.")] = None,
    max_score: Annotated[str | None, option("--max-score", "Refuse higher results; or none.")] = None,
    grace_seconds: Annotated[str | None, option("--grace-seconds", "Time from a period's end to closing.")] = None,
    public: Annotated[bool | None, option("--public/--private", "Whether anyone may see the top 100.")] = None,
    seasons: Annotated[str | None, option("--seasons", 'JSON: [{"name": "hourly", "cron": "0 * * * *"}].')] = None,
    tiers: Annotated[str | None, option("--tiers", 'JSON, best first: [{"name": "gold", "top": 10}].')] = None,
    keep_periods: Annotated[str | None, option("--keep-periods", 'JSON: {"daily": 30}; or null for all.')] = None,
    keep_results_days: Annotated[str | None, option("--keep-results-days", "Trim older results; or none.")] = None,
    weights: Annotated[str | None, option("--weights", 'JSON: {"kills": 100}; or null for plain scores.')] = None,
    registered: Annotated[bool | None, option("--registered-matches/--any-match", "Whose results to take.")] = None,
    pace: Annotated[str | None, option("--max-points-per-second", "In a registered match; or none.")] = None,
    anomalies: Annotated[Literal["flag", "hold", "off"] | None, option("--anomalies", "What to do with one.")] = None,
    rate: Annotated[int | None, option("--max-matches-per-minute", "More is an anomaly.")] = None,
    verify_period: Annotated[str | None, option("--verify-period", "Verify this kind's top; or none.")] = None,
    verify_top: Annotated[int | None, option("--verify-top", "How far down results are verified.")] = None,
    hold_seconds: Annotated[int | None, option("--hold-seconds", "How long closing waits for verdicts.")] = None,
    subscore: Annotated[str | None, option("--subscore", 'JSON: {"order": "asc"}, to break ties by it.')] = None,
    league: Annotated[str | None, option("--league", 'JSON: {"divisions": ["bronze", "gold"]}; or null.')] = None,
    teams: Annotated[str | None, option("--teams", 'JSON: {"attribute": "clan", "best": 5}; or null.')] = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Make a leaderboard, or change the settings given."""
    plain = {"order": order, "operator": operator, "decimals": decimals, "timezone": timezone, "ties": ties}
    plain |= {"numbering": numbering, "public": public, "registered_matches": registered, "anomalies": anomalies}
    plain |= {"max_matches_per_minute": rate, "verify_top": verify_top, "hold_seconds": hold_seconds}
    settings: dict[str, object] = {name: value for name, value in plain.items() if value is not None}
    for name, text in ("periods", periods), ("segments", segments):
        if text is not None:
            settings[name] = [] if text == "none" else words(text)
    numbers = {"min_score": min_score, "max_score": max_score, "grace_seconds": grace_seconds}
    for name, text in (numbers | {"keep_results_days": keep_results_days, "max_points_per_second": pace}).items():
        if text is not None:
            settings[name] = None if text == "none" else _number(name, text)
    structured = {"seasons": seasons, "tiers": tiers, "keep_periods": keep_periods, "weights": weights}
    for name, text in (structured | {"subscore": subscore, "league": league, "teams": teams}).items():
        if text is not None:
            settings[name] = _json(name, text)
    if verify_period is not None:
        settings["verify_period"] = None if verify_period == "none" else verify_period
    with connect(url, data, create=True) as api:
        _print_board(api.call("PUT", board_path(board), settings), json)


@boards.command("delete")
def delete_board(
    board: BoardId,
    yes: Yes = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Delete a leaderboard with its rankings."""
    if not yes:
        typer.confirm(f"Delete {board} and all its rankings for good?", abort=True)
    with connect(url, data) as api:
        api.call("DELETE", board_path(board))
    print(f"Deleted {board}.")


@keys.command("list")
def list_keys(json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """List the keys, without their secrets."""
    with connect(url, data) as api:
        print_list(api.call("GET", "/keys")["keys"], ["id", "name", "role", "leaderboards", "created_at"], json)


@keys.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="What the key is for.")],
    role: Annotated[KeyRole, option("--role", "What it may do; game servers need write.")],
    leaderboards: Annotated[str | None, option("--leaderboards", "Limit it to these, separated by commas.")] = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Make a key and print its secret, which is shown only this once."""
    wanted = {"name": name, "role": role, "leaderboards": None if leaderboards is None else words(leaderboards)}
    with connect(url, data, create=True) as api:
        key = api.call("POST", "/keys", wanted)
    if json:
        print_json(key)
    else:
        print(f"Made the {role} key {key['id']}. Its secret is shown only this once:", file=sys.stderr)
        print(key["key"])


@keys.command("revoke")
def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it.")],
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Revoke a key at once."""
    with connect(url, data) as api:
        api.call("DELETE", path("keys", key_id))
    print(f"Revoked {key_id}.")


@app.command()
def token(
    player: PlayerId,
    seconds: Annotated[int, option("--seconds", "How long it lasts.")] = 3600,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Print a player token, to try things out. In a game, its own login signs them."""
    if url is None and os.getenv("TOPRUNG_JWT_SECRET"):
        answer = {"token": Tokens(TokenSettings.from_environment()).sign(player, seconds)}
    else:
        with connect(url, data) as api:
            answer = api.call("POST", "/tokens", {"player_id": player, "seconds": seconds})
    if json:
        print_json(answer)
    else:
        print(answer["token"])


def _json(name: str, text: str) -> object:
    try:
        return msgspec.json.Decoder(float_hook=Decimal).decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(f"--{name.replace('_', '-')} must be JSON: {error}") from None


def _number(name: str, text: str) -> Decimal:
    try:
        if (number := Decimal(text)).is_finite():
            return number
    except InvalidOperation:
        pass
    raise Invalid(f"--{name.replace('_', '-')} must be a number or none, not {text!r}")


def _print_board(board: dict[str, Any], json: bool) -> None:
    if json:
        print_json(board)
    else:
        print_table(["setting", "value"], board.items())
