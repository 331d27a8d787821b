"""The `toprung` command."""

import atexit
import gc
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
    gc.set_threshold(100_000)  # commands make little garbage in cycles, and looking for it takes a third of their time
    atexit.register(gc.freeze)
    try:
        app(prog_name="toprung")
    except Unauthorized as error:
        sys.exit(f"error: {error}. Set TOPRUNG_KEY.")
    except ToprungError as error:
        sys.exit(f"error: {error}")
