"""The `toprung` command."""

import sys

from toprung.cli import admin, operations, reads, serve  # noqa: F401  (importing a module lists its commands)
from toprung.cli.options import app
from toprung.model.errors import ToprungError


def main() -> None:
    try:
        app(prog_name="toprung")
    except ToprungError as error:
        sys.exit(f"error: {error}")
