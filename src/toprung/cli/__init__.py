"""The `toprung` command."""

import sys

from toprung.cli import admin, moderation, operations, periods, reads, serve, webhooks  # noqa: F401
from toprung.cli.options import app
from toprung.model.errors import ToprungError


def main() -> None:
    try:
        app(prog_name="toprung")
    except ToprungError as error:
        sys.exit(f"error: {error}")
