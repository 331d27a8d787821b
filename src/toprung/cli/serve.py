import os
from pathlib import Path
from typing import Annotated

from toprung.cli.options import DEFAULT_DATA, app, option


@app.command()
def serve(
    data: Annotated[Path, option("--data", "Where everything is stored; made if missing.")] = DEFAULT_DATA,
    host: Annotated[str, option("--host", "The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, option("--port", "The port to listen on.", min=1, max=65_535)] = 8400,
    jwks_url: Annotated[str | None, option("--jwks-url", "Check player tokens with the keys published here.")] = None,
    jwt_issuer: Annotated[str | None, option("--jwt-issuer", "The `iss` that player tokens must have.")] = None,
    jwt_audience: Annotated[str | None, option("--jwt-audience", "The `aud` that player tokens must have.")] = None,
) -> None:
    """Run the server.

    The admin key is TOPRUNG_ADMIN_KEY, and player tokens are checked with TOPRUNG_JWT_SECRET. Either one that is not
    set is generated and kept in the data directory.
    """
    from toprung.http import server
    from toprung.http.tokens import TokenSettings

    tokens = TokenSettings(os.getenv("TOPRUNG_JWT_SECRET") or None, jwks_url, jwt_issuer, jwt_audience)
    server.serve(server.Settings(data, host, port, os.getenv("TOPRUNG_ADMIN_KEY") or None, tokens))
