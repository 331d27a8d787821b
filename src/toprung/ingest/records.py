"""From a Kafka record to a result, and the records that could not be counted."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from toprung.log import set_aside
from toprung.log.interface import Sql
from toprung.log.set_aside import Refused
from toprung.model import limits, parse
from toprung.model.errors import TooLarge, ToprungError
from toprung.model.results import Result, Submission, Verdict
from toprung.model.status import Retried, SetAsideRecord
from toprung.model.text import as_text
from toprung.model.times import LATEST, from_micros

_RETRY_STEP = 200


class _Named(Struct):
    player_id: str | int


def result_in(value: bytes, published_at: int) -> Result | ToprungError:
    """The record's own time stands in for a missing `finished_at`, so that a replay gives the same result."""
    try:
        if len(value) > limits.BODY_BYTES:
            raise TooLarge(f"a record may be {limits.BODY_BYTES:,} bytes long")
        result = parse.decode(value, Result)
    except ToprungError as error:
        return error.detached()
    if result.finished_at is None and published_at > 0:
        result.finished_at = from_micros(min(published_at, LATEST))
    return result


def shown(record: Refused) -> SetAsideRecord:
    at, text = from_micros(max(min(record.published_at, LATEST), 0)), record.value.decode(errors="backslashreplace")
    return SetAsideRecord(record.topic, record.part, record.record, at, record.reason, text)


def reason_in(error: ToprungError) -> str:
    return str(error).replace("\0", "\\x00")  # it may quote the record, and PostgreSQL's text cannot hold that


def naming(sql: Sql, player_id: str) -> list[Refused]:
    """The set-aside records of a player. Of those that are not JSON, any with the id as a whole word."""
    mention = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(player_id.encode()))

    def is_theirs(value: bytes) -> bool:
        try:
            return as_text(parse.decode(value, _Named).player_id) == player_id
        except ToprungError:
            return bool(mention.search(value))

    return [record for page in _pages(sql) for record in page if is_theirs(record.value)]


def retry(sql: Sql, record: Callable[[Submission], Sequence[Verdict]]) -> Retried:
    """Submit every set-aside record again, and keep those that are still refused."""
    counted = refused = 0
    for page in ([it for it in every if it.reason != set_aside.ERASED] for every in _pages(sql)):
        verdicts = record(Submission([result_in(it.value, it.published_at) for it in page], wait=True))
        pairs = list(zip(page, verdicts, strict=True))
        kept = [it._replace(reason=reason_in(verdict)) for it, verdict in pairs if isinstance(verdict, ToprungError)]
        set_aside.put(sql, kept)
        set_aside.remove(sql, [it for it, verdict in pairs if not isinstance(verdict, ToprungError)])
        counted, refused = counted + len(page) - len(kept), refused + len(kept)
    return Retried(counted, refused)


def _pages(sql: Sql) -> Iterator[list[Refused]]:
    page: list[Refused] = []
    while page := set_aside.page(sql, page[-1][:4] if page else None, _RETRY_STEP):
        yield page
