"""What any source gives an import, and how an import goes."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from toprung.model.errors import Invalid, shown
from toprung.model.results import ACCEPTED, Outcome

# Starts storing some, and returns how to wait for that.
type Send[T] = Callable[[list[T]], Callable[[], Sequence[Outcome]]]

_IN_FLIGHT = 3  # one is read, one stored and one counted at a time
_HOPELESS = 1000  # bad rows with no good one


class Load[T](NamedTuple):
    items: list[T]
    lines: Sequence[int]
    faults: dict[int, str]  # by line, of rows that are not among the items
    done: float
    description: str
    names: Mapping[int, object] | None = None  # by line, where its number would not lead a reader to the row


class Onlooker(Protocol):
    def reading(self, description: str) -> None: ...

    def bad(self, line: int, reason: str) -> None: ...

    def advanced(self, done: float, rows: int) -> None: ...


def described(names: Sequence[str], roles: Mapping[str, int]) -> str:
    used = ", ".join(f"{role} from {names[index]!r}" for role, index in roles.items())
    unused = ", ".join(repr(name) for i, name in enumerate(names[:30]) if name and i not in roles.values())
    return used and f"Reading {used}." + f" Not used: {unused}." * bool(unused)


def carry[T](loads: Iterable[Load[T]], send: Send[T], onlooker: Onlooker, tally: Counter[str]) -> None:
    """Store the loads in order. `tally` counts rows by outcome, and is right even if this raises."""
    flights: deque[tuple[Load[T], Callable[[], Sequence[Outcome]]]] = deque()
    description = ""

    def land() -> None:
        load, wait = flights.popleft()
        outcomes = wait()
        if outcomes.count(ACCEPTED) == len(outcomes):
            tally["accepted"] += len(outcomes)
        else:
            _count(load, outcomes, tally)
        tally["bad"] += len(load.faults)
        for line, reason in sorted(load.faults.items()):
            onlooker.bad(line, f"{shown(load.names[line])}: {reason}" if load.names else reason)
        onlooker.advanced(load.done, tally.total())

    try:
        for load in loads:
            if load.description not in ("", description):
                onlooker.reading(description := load.description)
            flights.append((load, send(load.items) if load.items else list))
            if len(flights) >= _IN_FLIGHT:
                land()
            if tally.total() == tally["bad"] >= _HOPELESS:
                raise Invalid(f"the first {tally['bad']:,} rows are all bad, so the rest were not read")
    finally:
        while flights:
            land()


def _count[T](load: Load[T], outcomes: Sequence[Outcome], tally: Counter[str]) -> None:
    for line, outcome in zip(load.lines, outcomes, strict=True):
        if outcome.status in ("rejected", "conflict") or outcome.flag:
            load.faults[line] = outcome.detail or outcome.status
        else:
            tally["late" if outcome.late_for else "left out" if outcome.left_out_of else outcome.status] += 1
