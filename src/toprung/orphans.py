"""A child process must not outlive its parent, even one that is killed."""

import multiprocessing
import os
import threading
from collections.abc import Callable


def die_with_parent(last_act: Callable[[], object] = lambda: None) -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            last_act()
            os._exit(1)

    threading.Thread(target=watch, name="toprung-orphan", daemon=True).start()
