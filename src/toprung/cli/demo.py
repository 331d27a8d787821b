import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from toprung.cli.options import app, option
from toprung.directory import new_secret
from toprung.model.errors import Unavailable
from toprung.services import Services
lazy from toprung.demo import Game
lazy from toprung.engine.toprung import Toprung
lazy from toprung.http import server
lazy from toprung.http.settings import Settings
lazy from toprung.http.throttle import RateLimits
lazy from toprung.http.tokens import Tokens, TokenSettings


@app.command()
def demo(
    players: Annotated[int, option("--players", "How many to make up.", min=100, max=10_000_000)] = 1_000_000,
    port: Annotated[int, option("--port", "The port to listen on.", min=1, max=65_535)] = 8400,
) -> None:
    """Run a throwaway server with a simulated game, and print the address to open."""
    with tempfile.TemporaryDirectory(prefix="toprung-demo-") as folder:
        secrets = new_secret(), TokenSettings(new_secret())
        plain = Settings(Path(folder), "127.0.0.1", port, *secrets, Services(), RateLimits(), None)
        server.serve(replace(plain, log_format="text", is_throwaway=True, on_ready=partial(_play, players)))


def _play(players: int, t: Toprung, settings: Settings) -> None:
    print(f"Making up {players:,} players...", flush=True)
    (game := Game(t, players)).set_up()
    token = Tokens(settings.tokens).sign(game.hero, 7 * 86_400)
    print(
        f"""
The game is on. Ctrl-C ends it, and deletes its data.

  As a visitor:   {settings.url}/
  As a player:    {settings.url}/#key={token}
  As an admin:    {settings.url}/admin#key={settings.admin_key}
""",
        flush=True,
    )
    with suppress(Unavailable):  # the server is stopping
        game.run()
