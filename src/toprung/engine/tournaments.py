"""Who may play in a tournament, and how often.

Admission goes by what the database says. The commit then checks the limits again as it counts the attempts, and is
tried afresh if another node got there first. Counts only rise, so a refusal is never premature.
"""

from collections import defaultdict
from collections.abc import Mapping

from toprung.engine import marks
from toprung.engine.live import LiveBoard
from toprung.log import entrants
from toprung.log.interface import Log, Stale
from toprung.log.records import Row
from toprung.log.trust import subjects
from toprung.model import calendar
from toprung.model.contests import Entrant, Tournament
from toprung.model.errors import Conflict, Invalid


def admit(log: Log, rows: list[Row], boards: Mapping[int, LiveBoard]) -> None:
    """Note the attempt that each row makes, or mark it as left out."""
    if not any(live.tournaments for live in boards.values()):
        return
    playing = defaultdict[tuple[int, str, Tournament], list[Row]](list)
    for row in rows:
        for season in () if row.timeless else (live := boards[row.board]).tournaments:
            period, (start, end) = season.latest(row.finished_at, live.board.timezone)
            if start <= row.finished_at < end and season.tournament:
                playing[row.board, period, season.tournament].append(row)
    for tournament, own in playing.items():
        _admit_to(log, *tournament, own)
    for row in rows:
        if row.annex and row.annex.left_out:
            row.attributes = marks.marked(row.attributes, list(row.annex.left_out))


def _admit_to(log: Log, board: int, period: str, rules: Tournament, rows: list[Row]) -> None:
    """Retries are looked for last, so that one whose first is stored meanwhile is not counted with it."""
    digests = [subjects.digest(log.seed, row.player_id) for row in rows]
    size, made = entrants.count(log.sql, board, period), entrants.attempts(log.sql, board, period, digests)
    stored, seen = log.stored_scores(rows), set[tuple[str, str]]()
    for i, (row, subject) in enumerate(zip(rows, digests, strict=True)):
        if i in stored or (subject, row.match_id) in seen:
            continue
        seen.add((subject, row.match_id))
        if subject not in made and rules.must_join:
            row.annexed().left_out[period] = f"the player has not joined {period}"
        elif subject not in made and size >= (rules.max_entrants or size + 1):
            row.annexed().left_out[period] = f"{period} is full"
        elif rules.max_attempts and made.get(subject, 0) >= rules.max_attempts:
            row.annexed().left_out[period] = f"the player has no attempts left in {period}"
        else:
            row.annexed().attempts[period] = rules
            size, made[subject] = size + (subject not in made), made.get(subject, 0) + 1


def join(log: Log, live: LiveBoard, period: str, player_id: str, now: int) -> None:
    rules, subject = _rules(live, period), subjects.digest(log.seed, player_id)
    if now >= calendar.span_of(live.board, period)[1]:
        raise Conflict(f"the tournament {period} has ended")
    try:
        with log.sql.atomically() as transaction:
            entrants.enter(transaction, live.number, period, rules, {subject: 0})
    except Stale:
        raise Conflict(f"the tournament {period} is full") from None


def entrant(log: Log, live: LiveBoard, period: str, player_id: str) -> Entrant:
    rules, subject = _rules(live, period), subjects.digest(log.seed, player_id)
    made = entrants.attempts(log.sql, live.number, period, [subject]).get(subject)
    size = entrants.count(log.sql, live.number, period)
    attempts_left = rules.max_attempts and max(rules.max_attempts - (made or 0), 0)
    places_left = rules.max_entrants and max(rules.max_entrants - size, 0)
    return Entrant(live.board.id, period, player_id, made is not None, made or 0, attempts_left, size, places_left)


def _rules(live: LiveBoard, period: str) -> Tournament:
    kind = period.partition("@")[0]
    if rules := next((season.tournament for season in live.tournaments if season.name == kind), None):
        return rules
    raise Invalid(f"{period} is not a tournament of {live.board.id!r}")
