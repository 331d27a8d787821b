"""The `toprung` command."""

import sys

from toprung.cli import (  # noqa: F401
    admin,
    backups,
    contests,
    declared,
    demo,
    files,
    moderation,
    operations,
    periods,
    reads,
    serve,
    webhooks,
)
from toprung.cli.options import app
from toprung.model.errors import ToprungError, Unauthorized


def main() -> None:
    try:
        app(prog_name="toprung")
    except Unauthorized as error:
        sys.exit(f"error: {error}. Set TOPRUNG_KEY.")
    except ToprungError as error:
        sys.exit(f"error: {error}")
