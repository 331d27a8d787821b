"""Commands for operators: status, rebuilding and verifying the index, and Kafka records that were set aside."""

from typing import Annotated

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, Data, Json, Url, Yes, app, option
from toprung.cli.output import print_json, print_table

set_aside = typer.Typer(help="List, retry and clear the Kafka records that could not be counted.", no_args_is_help=True)
app.add_typer(set_aside, name="set-aside")


@app.command()
def status(json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Show how far the index and the Kafka consumers are behind."""
    with connect(url, data) as api:
        found = api.call("GET", "/status")
    if json:
        print_json(found)
        return
    index, kafka = found["index"], found["kafka"]
    print(f"log:    {found['log']}, {found['position']:,} entries")
    role = "this node updates it" if index["is_updater"] else "this node only reads it"
    where = f"redis, {index['shards'] or 'no'} shards ({role})" if index["kind"] == "redis" else "memory"
    print(f"index:  {where}, {max(found['position'] - index['position'], 0):,} behind")
    if index["rebuild"]:
        print(f"        a rebuild has reached {index['rebuild']['position']:,}")
    if kafka:
        lag = "lag unknown" if kafka["lag"] is None else f"{kafka['lag']:,} behind"
        print(f"kafka:  {kafka['topic']} as {kafka['group']}, {lag}, {found['set_aside']:,} set aside")
        if kafka["problem"]:
            print(f"        {kafka['problem']}")
    for name, time in found["holds"].items():
        print(f"hold:   closing waits for {name}, which has caught up to {time[:19]}Z")


@app.command()
def rebuild(
    shards: Annotated[int | None, option("--shards", "For Redis: a new number of shards.")] = None,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Build the index again from the log, beside the live one, and switch over."""
    with connect(url, data) as api:
        index = api.call("POST", "/index/rebuild", shards=shards)
    print(
        f"Rebuilt from {index['position']:,} log entries"
        + (f", on {index['shards']} shards." if index["shards"] else ".")
    )


@app.command()
def verify(json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Compare the index with a fresh count of the log. Exits with 1 if they differ."""
    with connect(url, data) as api:
        found = api.call("POST", "/index/verify")
    if json:
        print_json(found)
    elif found["agrees"]:
        print(f"The index agrees with the log in all {found['standings']:,} standings.")
    else:
        print("The index differs from the log. `toprung rebuild` mends it.", *found["differences"], sep="\n  ")
    raise typer.Exit(not found["agrees"])


@set_aside.command("list")
def list_set_aside(json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """List the records with their reasons. --json also has their contents."""
    with connect(url, data) as api:
        records = api.every("/set-aside", "records")
    if json:
        print_json(records)
    else:
        fields = ["topic", "partition", "offset"]
        print_table([*fields, "reason"], ([*map(it.get, fields), repr(it["reason"])[1:-1]] for it in records))


@set_aside.command("retry")
def retry_set_aside(url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Submit the records again, as after making the leaderboard that they name."""
    with connect(url, data) as api:
        retried = api.call("POST", "/set-aside/retry")
    print(f"Counted {retried['counted']:,}; {retried['still_set_aside']:,} are still set aside.")


@set_aside.command("clear")
def clear_set_aside(yes: Yes = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Forget the records."""
    if not yes:
        typer.confirm("Forget every set-aside record?", abort=True)
    with connect(url, data) as api:
        api.call("DELETE", "/set-aside")
    print("Cleared.")
