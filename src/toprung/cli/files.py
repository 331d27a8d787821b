"""Commands that bring a studio's data in and take it out."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from toprung.cli.api import connect
from toprung.cli.options import DEFAULT_DATA, BoardId, Data, Revision, Url, app, option
from toprung.cli.reads import FriendsOf, Period, Segment, Teams
from toprung.model.errors import Invalid
lazy from toprung.cli.importer import Importer
lazy from toprung.files import elsewhere
lazy from toprung.files.columns import Wanted
lazy from toprung.files.results import Reading
lazy from toprung.files.sheets import Sheet
lazy from toprung.files.sorted_set import loads

Kind = Literal["results", "friends", "profiles"]


def _column(name: str, help: str) -> object:
    return option(name, help, metavar="COLUMN")


@app.command("import")
def import_(
    file: Annotated[str, typer.Argument(help="CSV, TSV, JSON Lines or Parquet; or a redis:// URL, with --sorted-set.")],
    board: Annotated[str | None, option("--board", "The leaderboard that gets the results.")] = None,
    kind: Annotated[Kind, option("--as", "What the rows are.")] = "results",
    player: Annotated[str | None, _column("--player", "Players' ids. Columns with usual names need no option.")] = None,
    score: Annotated[str | None, _column("--score", "Numbers, or durations such as 1:23.456.")] = None,
    subscore: Annotated[str | None, _column("--subscore", "On a leaderboard that has one.")] = None,
    match: Annotated[str | None, _column("--match", "Match ids; or none, to make them from the rows.")] = None,
    finished_at: Annotated[str | None, _column("--finished-at", "Times; or none, to count for all time only.")] = None,
    attribute: Annotated[list[str] | None, _column("--attribute", "COLUMN or NAME=COLUMN; repeatable.")] = None,
    friend: Annotated[str | None, _column("--friend", "With --as friends.")] = None,
    name: Annotated[str | None, _column("--name", "With --as profiles.")] = None,
    mutual: Annotated[bool, option("--mutual", "Each friendship goes both ways.")] = False,
    each: Annotated[str | None, option("--each", "The score of every row, in a file that has none.")] = None,
    source: Annotated[str | None, option("--source", "Goes into made match ids; by default, the file's name.")] = None,
    sorted_set: Annotated[str | None, option("--sorted-set", "The key to read from Redis.")] = None,
    format: Annotated[Literal["csv", "jsonl", "parquet"] | None, option("--format", "If its name misleads.")] = None,
    encoding: Annotated[str | None, option("--encoding", "If not UTF-8: cp1252, say, or utf-16.")] = None,
    decimal_mark: Annotated[Literal[".", ","] | None, option("--decimal-mark", "Settles what 1,234 means.")] = None,
    date_format: Annotated[
        str | None, option("--date-format", "day-first, month-first, unix, unix-ms, excel, or a pattern: %d/%m/%y.")
    ] = None,
    rounds: Annotated[bool, option("--round", "Round scores to the leaderboard's decimals.")] = False,
    dry_run: Annotated[bool, option("--dry-run", "Check every row, and store nothing.")] = False,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Bring in results, friends or profiles. Importing the same again changes nothing. Exits with 1 on a bad row."""
    is_redis = file.startswith(("redis://", "rediss://"))
    if (kind == "results") != (board is not None):
        raise Invalid("results need a --board, and friends and profiles take none")
    if is_redis != (sorted_set is not None) or (is_redis and kind != "results"):
        raise Invalid("results come from Redis by a redis:// URL together with --sorted-set KEY")
    if each is not None and score is not None:
        raise Invalid("give --score or --each, not both")
    columns = {"player": player, "score": score, "subscore": subscore, "match": match, "finished-at": finished_at}
    attributes = {it.partition("=")[0]: it.partition("=")[2] or it for it in attribute or ()}
    reading = Reading(
        source or sorted_set or Path(file).name, columns, attributes, each, decimal_mark, date_format, rounds
    )
    with connect(url, data, create=True, retries=8) as api:
        importer = Importer(api, dry_run, unit="member" if is_redis else "line")
        if board is None:
            role, column = ("friend", friend) if kind == "friends" else ("name", name)
            wanted = Wanted(["player", role], [], {"player": player, role: column})
            importer.people(Sheet(Path(file), wanted, format, encoding), role, mutual)
        elif sorted_set is None:
            settings = api.client.board(board)
            sheet = Sheet(Path(file), reading.wanted(settings), format, encoding)
            importer.results(board, elsewhere.loads(sheet, settings, reading))
        else:
            importer.results(board, loads(file, sorted_set, api.client.board(board), reading.source, rounds))
    raise typer.Exit(importer.tally["bad"] > 0)


@app.command()
def export(
    board: BoardId,
    results: Annotated[bool, option("--results", "The results that count, in place of the ranking.")] = False,
    period: Period = None,
    segment: Segment = None,
    friends_of: FriendsOf = None,
    teams: Teams = False,
    revision: Revision = None,
    format: Annotated[
        Literal["csv", "jsonl"] | None, option("--format", "By default, as the file's name or csv.")
    ] = None,
    output: Annotated[Path | None, option("--output", "A file, which appears only once it is whole.", "-o")] = None,
    url: Url = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Write a whole ranking, or a leaderboard's results, as it all stood at one moment."""
    if results and (segment or friends_of or revision or teams):
        raise Invalid("--results takes --period, but no --segment, --friends-of, --teams or --revision")
    format = format or ("jsonl" if output and output.suffix.lower() in (".jsonl", ".ndjson") else "csv")
    with connect(url, data) as api:
        ranking = api.client.ranking(
            board, period=period, segment=segment, friends_of=friends_of, revision=revision, teams=teams
        )
        pieces = api.client.export_results(board, period=period, format=format) if results else ranking.export(format)
        with closing(pieces):
            _write(pieces, output)


def _write(pieces: Iterator[bytes], output: Path | None) -> None:
    try:
        if output is None:
            for piece in pieces:
                sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
        elif output.exists() and not output.is_file():  # a pipe or a device
            with output.open("wb") as file:
                file.writelines(pieces)
        else:
            with tempfile.TemporaryDirectory(prefix=".toprung-", dir=output.resolve().parent) as folder:
                with (draft := Path(folder, "draft")).open("wb") as file:
                    file.writelines(pieces)
                draft.replace(output.resolve())
    except BrokenPipeError:
        raise  # Typer ends quietly, as after `| head`
    except OSError as error:
        raise Invalid(f"cannot write {output or 'the export'}: {error.strerror}") from None
