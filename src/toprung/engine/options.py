"""Inner sizes and the clock. Tests shrink the sizes so that a few results reach every branch."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from toprung.model.boards import Board


def system_clock() -> int:
    return time.time_ns() // 1000


@dataclass(frozen=True)
class Options:
    clock: Callable[[], int] = system_clock  # microseconds since 1970
    node_room: int = 63  # a full leaf is then 20 cache lines
    page_bits: int = 16
    fewest_receipts: int = 1 << 20
    scan_step: int = 32_768  # keys that a checkpoint copies in one hold of the lock
    checkpoint_after: int = 2_000_000  # the least `Projection.work` that is worth a checkpoint: about a second's
    checkpoints_meanwhile: bool = True  # if not, only on closing, which suits a command
    small_index: int = 0  # keys; an index of fewer gets a checkpoint on closing, however little has changed
    boards: Sequence[Board] = ()  # declared before any result is taken
    linger_seconds: float = 30  # how long Redis keeps what readers may still reach: more than a node's lag and a read
    on_closing_step: Callable[[str], None] = lambda step: None  # where tests cut the work short
    on_lost: Callable[[], None] = lambda: None  # the node can no longer follow the log, and must be reopened
