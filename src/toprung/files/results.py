"""From the rows of a file to results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import compress, repeat
from typing import Any

import msgspec

from toprung.files.cells import has_blanks, ids_in, is_blank, read_each
from toprung.files.columns import Wanted
from toprung.files.loads import Load, described
from toprung.files.match_ids import MatchIds
from toprung.files.numbers import Numbers
from toprung.files.sheets import Chunk, Sheet
from toprung.files.times import Times, in_iso_with_offsets
from toprung.model import parse
from toprung.model.boards import Board
from toprung.model.errors import Invalid, shown
from toprung.model.results import Result
from toprung.model.scores import Score

_SUMMARIES = {"total", "totals", "sum", "grand total", "total:"}
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


@dataclass(frozen=True)
class Reading:
    """What options say of a file."""

    source: str
    columns: dict[str, str | None]  # by role
    attributes: dict[str, str] = field(default_factory=dict)  # the column of each
    each: str | None = None  # the score of every row
    decimal_mark: str | None = None
    date_format: str | None = None
    rounds: bool = False

    def wanted(self, board: Board) -> Wanted:
        attributes = {f"attribute {name}": self.attributes.get(name) for name in (*board.segments, *self.attributes)}
        optional = ["match", "finished-at", *attributes, *_EXTRAS]
        return Wanted(
            ["player", *["score"] * (not self.each), *["subscore"] * bool(board.subscore)],
            optional,
            self.columns | attributes,
        )


class ResultReader:
    def __init__(self, sheet: Sheet, board: Board, reading: Reading) -> None:
        self._sheet, self._board, self._match_ids = sheet, board, MatchIds(reading.source)
        self._numbers = Numbers(board.decimals, reading.rounds, reading.decimal_mark, partial(self._column, "score"))
        decimals = board.subscore.decimals if board.subscore else 0
        self._subscores = Numbers(decimals, reading.rounds, reading.decimal_mark, partial(self._column, "subscore"))
        self._times = Times(board.timezone, reading.date_format, partial(self._column, "finished-at"))
        self._each = None if reading.each is None else Numbers(9, False, ".", list).read(reading.each)
        self._sum: Score = 0

    def _column(self, role: str) -> Iterator[object]:
        for chunk in self._sheet.chunks():
            if chunk.lines and (index := self._sheet.wanted.find(chunk.names).get(role)) is not None:
                yield from chunk.cells(index)

    def loads(self) -> Iterator[Load[Result]]:
        for chunk in self._sheet.chunks():
            roles = self._sheet.wanted.find(chunk.names) if chunk.names or not chunk.faults else {}
            faults = dict(chunk.faults)
            results, lines = self._results(chunk, roles, faults) if chunk.lines else ([], [])
            yield Load(results, lines, faults, chunk.done, described(chunk.names, roles))

    def _results(
        self, chunk: Chunk, roles: dict[str, int], faults: dict[int, str]
    ) -> tuple[list[Result], Sequence[int]]:
        lines, cells = chunk.lines, {role: chunk.cells(index) for role, index in roles.items()}

        def read(role: str, reader: Callable[[Any], Any]) -> list[Any]:
            return read_each(cells[role], reader, lines, faults) if role in cells else [None] * len(lines)

        self._numbers.is_european = self._subscores.is_european = chunk.separator == ";"
        players = ids_in("player", cells["player"], lines, faults)
        scores = [self._each] * len(lines) if self._each is not None else _integers(cells["score"])
        scores = scores or read("score", self._numbers.read)
        times = in_iso_with_offsets(cells.get("finished-at", ())) or read("finished-at", self._times.read)
        self._leave_out_totals(players, scores, lines, faults)
        extras = {role: read(role, reader) for role, reader in _EXTRAS.items() if role in cells and any(cells[role])}
        attributes = {role.removeprefix("attribute "): read(role, _attribute) for role in cells if " " in role}
        pairs = scores
        if "subscore" in cells:
            extras["subscore"] = read("subscore", self._subscores.read)
            pairs = list(zip(scores, extras["subscore"], strict=True))
        matches = self._matches(cells.get("match"), players, pairs, times, lines, faults)
        results = list(map(Result, players, matches, scores, repeat(self._board.id), times, [not it for it in times]))
        for name, values in extras.items():
            for result, value in zip(results, values, strict=True):
                setattr(result, name, result.timeless or value if name == "timeless" else value)
        for name, values in attributes.items():
            for result, value in zip(results, values, strict=True):
                if value is not None:
                    result.attributes = {**(result.attributes or {}), name: value}
        if not faults:
            return results, lines
        are_good = [line not in faults for line in lines]
        return list(compress(results, are_good)), list(compress(lines, are_good))

    def _matches(
        self, given: Sequence[Any] | None, players: Sequence[Any], scores: list[Any], times: list[Any],
        lines: Sequence[int], faults: dict[int, str],
    ) -> Sequence[Any]:  # fmt: skip
        if given and not has_blanks(given):
            return ids_in("match", given, lines, faults)
        rows: Iterable[tuple[Any, ...]] = zip(players, scores, times, strict=True)
        pairs = list(zip(given or repeat(None), lines, strict=False)) if given or faults else []
        rows = compress(rows, [line not in faults and is_blank(cell) for cell, line in pairs]) if pairs else rows
        made = self._match_ids.next_for(
            [f"{player}\n{score}\n{at.timestamp() if at else ''}" for player, score, at in rows]
        )
        if len(made) == len(lines):
            return made
        left = iter(made)
        filled = ["-" if line in faults else next(left) if is_blank(cell) else cell for cell, line in pairs]
        return ids_in("match", filled, lines, faults)

    def _leave_out_totals(
        self, players: Sequence[Any], scores: list[Any], lines: Sequence[int], faults: dict[int, str]
    ) -> None:
        """A spreadsheet's last row would otherwise lead the board."""
        self._sum += sum(filter(None, scores[:-1]))
        if players[-1] and players[-1].casefold() in _SUMMARIES and scores[-1] == self._sum:
            faults.setdefault(lines[-1], "it is the sum of the rows above, not a player")
        self._sum += scores[-1] or 0


def _integers(cells: Sequence[Any]) -> list[Any] | None:
    """The usual column, at a tenth of the cost."""
    if (kinds := set(map(type, cells))) == {int}:
        return list(cells)
    is_plain = kinds == {str} and "".join(cells).isdecimal() and all(0 < size < 20 for size in set(map(len, cells)))
    return list(map(int, cells)) if is_plain else None


def _attribute(cell: object) -> str | None:
    """`NA` is Namibia, so only an empty cell is none."""
    if isinstance(cell, dict | list):
        raise Invalid(f"an attribute must be text, not {shown(cell)}")
    return None if cell is None or cell == "" else str(cell)


def _yes(cell: object) -> bool:
    if (word := str(cell).casefold()) not in ("true", "yes", "1", "false", "no", "0") and not is_blank(cell):
        raise Invalid(f"timeless must be true or false, not {shown(cell)}")
    return word in ("true", "yes", "1")


def _json(name: str, kind: Any, cell: Any) -> Any:
    try:
        return None if is_blank(cell) else parse.convert(_decode(cell) if type(cell) is str else cell, kind)
    except (msgspec.DecodeError, RecursionError, Invalid) as error:
        raise Invalid(f"the {name} must be a JSON object: {error}") from None


def _replay(cell: Any) -> bytes | None:
    return None if is_blank(cell) else parse.convert(cell, bytes)


# The other fields of a result, as an export has them.
_EXTRAS: dict[str, Callable[[Any], Any]] = {
    "timeless": _yes,
    "attributes": partial(_json, "attributes", dict[str, str | int | None]),
    "metadata": partial(_json, "metadata", dict[str, Any]),
    "stats": partial(_json, "stats", dict[str, Score]),
    "replay": _replay,
    "replay_url": _attribute,
}
