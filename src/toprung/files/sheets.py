"""A file as columns of cells, a chunk at a time, with the line that each row is on."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

import msgspec

from toprung.files import exports
from toprung.files.columns import Wanted, plain
from toprung.model import limits
from toprung.model.errors import Invalid
lazy from toprung.files import parquet

Format = Literal["csv", "jsonl", "parquet"]
Fault = tuple[int, str]  # a line, and what is wrong with it

CHUNK_ROWS = 10_000
_BLOCK_CHARACTERS, _CHUNK_BLOCKS = 1 << 16, 64
_STEP = 100  # rows
_FIRST, _LINE_END = itemgetter(0), re.compile(r"\r\n?|\n")
_HEADER_WITHIN = 50  # lines
_FORMATS: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}


class Chunk(NamedTuple):
    names: Sequence[str]
    cells: Callable[[int], Sequence[Any]]  # of a column: text, or the values of a format that has types
    lines: Sequence[int]
    faults: list[Fault]  # of rows that are not among the cells
    done: float  # the share of the file that has been read
    separator: str = ""


class Sheet:
    """It can be read more than once, and at the same time."""

    def __init__(self, path: Path, wanted: Wanted, format: Format | None, encoding: str | None) -> None:
        self.path, self.wanted, self._encoding = path, wanted, encoding or "utf-8-sig"
        self.format = format or _FORMATS.get(path.suffix.lower(), "csv")
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz", ".zip"):
            raise Invalid(f"cannot read {path.suffix} files; save or unpack it as CSV")
        if not path.is_file():
            raise Invalid(f"{path} is not a file; a pipe will not do, as it may be read twice")

    def chunks(self) -> Iterator[Chunk]:
        if self.format == "parquet":
            yield from parquet.chunks(self.path)
            return
        with self._opened() as file:
            size, lines = self.path.stat().st_size or 1, _Lines(file)
            chunks = _objects(lines) if self.format == "jsonl" else _delimited(lines, self.wanted)
            for chunk in chunks:
                yield chunk._replace(done=file.buffer.tell() / size)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self._encoding, newline="") as file:
                yield file
        except UnicodeError:
            name = self._encoding.removesuffix("-sig")
            raise Invalid(f"{self.path} is not {name} text; name its --encoding, such as cp1252 or utf-16") from None
        except (OSError, LookupError) as error:
            raise Invalid(f"cannot read {self.path}: {error}") from None


class _Lines:
    """Refuses an endless line, and reads ahead by blocks, so that a chunk of long lines can end early."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.blocks = file, 0

    def __iter__(self) -> Iterator[str]:
        self._file.seek(0)
        return chain.from_iterable(io.StringIO(block, newline="") for block in iter(self._block, ""))

    def _block(self) -> str:
        start, rest = self._file.read(_BLOCK_CHARACTERS), self._file.readline(limits.LINE_CHARACTERS)
        if len(rest) == limits.LINE_CHARACTERS:
            raise Invalid(f"a line may have {limits.LINE_CHARACTERS:,} characters; is it one row a line?")
        self.blocks += 1
        return start + rest


# CSV and its kin


def _reader(lines: Iterator[str], separator: str) -> Any:
    csv.field_size_limit(limits.BODY_BYTES)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _header(top: list[str], wanted: Wanted) -> tuple[int, str, list[str]]:
    """The first row that has the wanted columns, under any separator: the lines before it, that and its names."""
    rows = []
    for separator in ",;\t|":
        for start in range(len(top)):
            with suppress(csv.Error):
                rows.append((start, separator, [cell.strip() for cell in next(_reader(iter(top[start:]), separator))]))

    def merit(row: tuple[int, str, list[str]]) -> tuple[float, ...]:
        likeness, width = wanted.likeness(row[2]), sum(map(bool, row[2]))
        return (likeness, -row[0], width) if likeness == 1 else (0, width, likeness, -row[0])

    return max(rows, key=merit, default=(0, ",", []))


def _delimited(lines: _Lines, wanted: Wanted) -> Iterator[Chunk]:
    skipped, separator, names = _header(list(islice(lines, _HEADER_WITHIN)), wanted)
    reader, width = _reader(islice(lines, skipped, None), separator), len(names)
    next(reader, None)
    tidy = exports.unguarded if names in exports.COLUMNS.values() else str.strip
    is_over = False
    while not is_over:
        rows, numbers, faults = list[list[str]](), list[int](), list[Fault]()
        lines.blocks = 0
        while not is_over and len(rows) + len(faults) < CHUNK_ROWS and lines.blocks < _CHUNK_BLOCKS:
            some, first, error = list[list[str]](), skipped + reader.line_num + 1, None
            try:
                some.extend(islice(reader, _STEP))
            except csv.Error as caught:
                error = caught
            last, is_over = skipped + reader.line_num, not (some or error)
            if last - first + 1 == len(some) and width and set(map(len, some)) == {width} and all(map(_FIRST, some)):
                rows += some
                numbers += range(first, last + 1)
                continue
            for row in some:
                if "".join(row[width:]).strip():
                    faults.append((first, f"it has {len(row)} cells and the header {width}; is a quote missing?"))
                elif "".join(row).strip():
                    rows.append((row + [""] * width)[:width])
                    numbers.append(first)
                first += 1 + len(_LINE_END.findall(" ".join(row)))
            if error:
                extent = f", so nothing up to line {last:,} was read" * (last > first)
                faults.append((first, f"a quote is out of place or not closed ({error}){extent}"))
        yield Chunk(names, partial(_column, rows, tidy), numbers, faults, 0, separator)


def _column(rows: list[list[str]], tidy: Callable[[str], str], index: int) -> list[str]:
    return list(map(tidy, map(itemgetter(index), rows)))


# JSON Lines


def _objects(lines: _Lines) -> Iterator[Chunk]:
    """The columns are the keys met so far. Two spellings of a key are one column."""
    decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
    keys: dict[str, Any] = {}
    numbered, is_over = enumerate(lines, 1), False
    while not is_over:
        rows, numbers, faults = list[dict[str, Any]](), list[int](), list[Fault]()
        lines.blocks = 0
        for number, line in numbered:
            try:
                rows.append(row := decode(line))
                numbers.append(number)
                keys |= row
            except (msgspec.DecodeError, RecursionError) as error:
                if not keys and line.lstrip()[:1] in ("[", "{") and line.strip()[-1] != "}":
                    raise Invalid("this is not one object a line; `jq -c '.[]'` turns a JSON array into that") from None
                faults += [(number, f"it is not a JSON object: {error}")] if line.strip() else []
            if len(keys) > limits.COLUMNS:
                raise Invalid(f"by line {number:,} there are over {limits.COLUMNS:,} different keys")
            if len(rows) + len(faults) == CHUNK_ROWS or lines.blocks >= _CHUNK_BLOCKS:
                break
        else:
            is_over = True
        spellings: dict[str, list[str]] = {}
        for key in keys:
            spellings.setdefault(plain(key), []).append(key)
        columns = list(spellings.values())
        yield Chunk([own[0] for own in columns], partial(_values, rows, columns), numbers, faults, 0)


def _values(rows: list[dict[str, Any]], columns: list[list[str]], index: int) -> list[Any]:
    first, *others = columns[index]
    values = [row.get(first) for row in rows]
    for key in others:
        values = [row.get(key) if value is None else value for value, row in zip(values, rows, strict=True)]
    return values
