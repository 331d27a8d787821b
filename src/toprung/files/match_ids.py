"""Match ids for rows that have none: a hash of the row, and how many equal rows came before it.

So a file can be imported again, in another order or with more rows, and only the new ones count.
"""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

_LONGEST_RUN = 1 << 22  # merging longer ones would need as much memory again


class MatchIds:
    """It keeps eight bytes a row, in sorted runs."""

    def __init__(self, source: str) -> None:
        self._seed = xxh3_64_intdigest(source.encode(errors="surrogateescape"))
        self._runs: list[NDArray[np.uint64]] = []

    def hashes(self, rows: Iterable[str]) -> list[int]:
        return list(map(xxh3_64_intdigest, map(str.encode, rows), repeat(self._seed)))

    def next_for(self, rows: Iterable[str]) -> list[str]:
        hashes = np.array(self.hashes(rows), np.uint64)
        order = hashes.argsort(kind="stable")
        new, earlier = hashes[order], np.empty(len(hashes), np.int64)
        counts = np.arange(len(new)) - new.searchsorted(new)
        for run in self._runs:
            starts = run.searchsorted(new)
            found = np.flatnonzero(run.take(starts, mode="clip") == new)
            counts[found] += run.searchsorted(new[found], "right") - starts[found]
        earlier[order] = counts
        while self._runs and len(self._runs[-1]) <= min(4 * len(new), _LONGEST_RUN):
            (new := np.concatenate([self._runs.pop(), new])).sort(kind="stable")
        self._runs += [new] if len(new) else []
        ids = hashes.astype(">u8").tobytes().hex(" ", 8).split()
        for i in earlier.nonzero()[0].tolist():
            ids[i] += f"-{earlier[i]}"
        return ids
