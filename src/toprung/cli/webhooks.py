"""Commands for webhooks."""

import sys
from typing import Annotated

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, Data, Json, Url, app, option, words
from toprung.cli.output import print_json, print_list
from toprung.model.text import path

webhooks = typer.Typer(help="Have a URL told of closed periods, reissues and new leaders.", no_args_is_help=True)
app.add_typer(webhooks, name="webhooks")

_EVENTS = "Some of period.closed, period.reissued, leader.changed and result.verify; by default all but the last."
Id = Annotated[str, typer.Argument(metavar="ID", help="As `webhooks list` shows it.")]


@webhooks.command()
def create(
    receiver: Annotated[str, typer.Argument(metavar="RECEIVER", help="The URL that gets the messages.")],
    events: Annotated[str | None, option("--events", _EVENTS)] = None,
    leaderboards: Annotated[str | None, option("--leaderboards", "Only these, separated by commas.")] = None,
    json: Json = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Make a webhook and print its signing secret, which is shown only this once."""
    lists = {
        name: words(text) for name, text in (("events", events), ("leaderboards", leaderboards)) if text is not None
    }
    with connect(url, data, create=True) as api:
        webhook = api.call("POST", "/webhooks", {"url": receiver, **lists})
    if json:
        print_json(webhook)
    else:
        print(f"Made the webhook {webhook['id']}. Its secret is shown only this once:", file=sys.stderr)
        print(webhook["secret"])


@webhooks.command("list")
def list_webhooks(json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """List the webhooks, with how many messages are waiting and failing."""
    with connect(url, data) as api:
        print_list(api.call("GET", "/webhooks")["webhooks"], ["id", "url", "events", "waiting", "failing"], json)


@webhooks.command()
def deliveries(webhook: Id, json: Json = False, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """List the messages that a webhook has yet to take, each with its last error."""
    with connect(url, data) as api:
        found = api.every(path("webhooks", webhook, "deliveries"), "deliveries")
    print_list(found, ["id", "attempts", "next_attempt_at", "last_error"], json)


@webhooks.command()
def retry(webhook: Id, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Send a webhook's waiting messages now."""
    with connect(url, data) as api:
        api.call("POST", path("webhooks", webhook, "retry"))
    print("They are due now.")


@webhooks.command()
def delete(webhook: Id, url: Url = None, data: Data = DEFAULT_DATA) -> None:
    """Delete a webhook with its waiting messages."""
    with connect(url, data) as api:
        api.call("DELETE", path("webhooks", webhook))
    print(f"Deleted {webhook}.")
