"""`toprung`, ended if it takes too much memory, and with the limits in LOWERED_LIMITS brought within a test's reach."""

import json
import os
import threading
import time

import psutil

from toprung.model import limits

MEMORY_BYTES = 1200 << 20


def watch_memory():
    """A resource limit would also count the address space that the index reserves and never touches."""
    while psutil.Process().memory_info().rss < MEMORY_BYTES:
        time.sleep(0.05)
    os._exit(1)


vars(limits).update(json.loads(os.environ["LOWERED_LIMITS"]))

from toprung.cli import main  # noqa: E402
from toprung.http import patience  # noqa: E402


def start(watch_clients=patience.start):
    threading.Thread(target=watch_memory, daemon=True).start()
    watch_clients()


patience.start = start  # which the worker calls

if __name__ == "__main__":
    main()
