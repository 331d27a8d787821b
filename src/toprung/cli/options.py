"""The application, and the options that its commands share. Each option is also a variable, TOPRUNG_DATA for --data."""

from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_DATA = Path("data")

app = typer.Typer(
    help="A real-time game leaderboard. Start with `toprung serve`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def option(name: str, help: str, *aliases: str, **more: Any) -> Any:
    variable = "TOPRUNG_" + name.partition("/")[0].lstrip("-").replace("-", "_").upper()
    return typer.Option(name, *aliases, help=help, envvar=variable, **more)


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


Url = Annotated[str | None, option("--url", "A running server. Its key comes from TOPRUNG_KEY.")]
Data = Annotated[Path, option("--data", "A data directory. If a server holds it, that server is asked.")]
Json = Annotated[bool, option("--json", "Print JSON.")]
Yes = Annotated[bool, option("--yes", "Do not ask first.", "-y")]
Revision = Annotated[int | None, option("--revision", "Of a closed period; by default, the latest.")]
BoardId = Annotated[str, typer.Argument(metavar="BOARD", help="A leaderboard's id.")]
PlayerId = Annotated[str, typer.Argument(metavar="PLAYER", help="A player's id.")]
