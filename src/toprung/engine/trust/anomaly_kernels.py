"""The compiled half of anomalies.py.

A score is judged by its *level*: a logarithm, signed so that higher is better. A player's `Form` is two running means
of it. Three quantities are watched, and each board learns for itself how large they honestly get:

    SPIKE      the level, less the player's usual one
    JUMP       the mean of their last few results, less their usual level
    NEWCOMER   the level itself, for a player with few results

A `Tail` is four nested means: of all values, of their excess over that mean, of the excess over both, and so on. Where
the tail is exponential, as that of the logarithm of any power law is, each further `gap` of the last size is e times
as rare. The limit lies so many gaps out that one honest value in 30,000 passes it, or fewer in a lighter tail.
"""

import math
from typing import Annotated

from toprung.native.hashing import mix
from toprung.native.jit import Ints, inner, kernel
from toprung.native.memory import Int16, Int32, Int64, Record, UInt8, prefetch

Float32 = Annotated[float, "f4"]

NOTHING, STRANGER, SPIKE, JUMP, NEWCOMER, RATE = range(6)
FORM_BITS = 20
FEW, ENOUGH = 5, 16  # results: a newcomer has fewer than the first, and a jump takes the second
RECENT = 5  # about how many results the short mean covers

_USUAL = 32  # and the long one
_SOFT = 10.0  # units; below this, ratios mean little, as between one goal and three
_FIRST_GAP, _FIRST_WEIGHT, _LEAST_GAP, _MEMORY = 0.35, 10, 0.04, 20_000
_ALARM, _JUMP_ALARM, _HIGH, _CLIP = 8.0, 5.8, 4.5, 2.0  # gaps past the third mean; a jump's tail is light
_KNOWN_BOARD = 30  # results


class Form(Record):
    tag: Int32
    minute: Int32
    usual: Float32
    recent: Float32
    in_minute: Int16
    count: UInt8
    is_recalled: UInt8  # whether it began with the player's stored history


class Tail(Record):
    gaps: Annotated[list[float], "f4", 4]
    counts: Annotated[list[int], "i4", 4]


class Norm(Record):
    """A board's settings, followed by its three tails."""

    number: Int64
    sign: Int32
    most_in_minute: Int32


_FORM_BYTES, _TAIL_BYTES, _HEAD_BYTES = Form.dtype.itemsize, Tail.dtype.itemsize, Norm.dtype.itemsize
NORM_BYTES = _HEAD_BYTES + 3 * _TAIL_BYTES


@inner
def _tail(norm: int, kind: int) -> int:
    return norm + _HEAD_BYTES + (kind - SPIKE) * _TAIL_BYTES


@inner
def _gap(tail: int, i: int) -> float:
    """Until a board has seen some values, it leans on a guess."""
    count = Tail(tail).counts[i]
    return (Tail(tail).gaps[i] * count + _FIRST_GAP * _FIRST_WEIGHT) / (count + _FIRST_WEIGHT)


@inner
def _limit(tail: int, gaps: float) -> float:
    return Tail(tail).gaps[0] + _gap(tail, 1) + _gap(tail, 2) + gaps * max(_gap(tail, 3), _LEAST_GAP)


@inner
def _learn(norm: int, kind: int, value: float) -> None:
    """A cheat's value is cut short, so that it teaches little; the more so while a few values make the last mean."""
    tail, excess = _tail(norm, kind), value
    gaps, counts = Tail(tail).gaps, Tail(tail).counts
    if _is_past(norm, kind, value, _ALARM):
        excess = _limit(tail, _ALARM if counts[3] >= _KNOWN_BOARD else _CLIP)
    for i in range(4):
        counts[i] = min(counts[i] + 1, _MEMORY >> i)
        gaps[i] += (excess - gaps[i]) / counts[i]
        excess -= gaps[i]
        if excess <= 0:
            break


@inner
def _level(norm: int, score: int) -> float:
    return Norm(norm).sign * math.copysign(math.log1p(abs(float(score)) / _SOFT), float(score))


@inner
def _units(norm: int, level: float) -> int:
    return round(math.copysign(min(math.expm1(abs(level)) * _SOFT, 9e18), level) * Norm(norm).sign)


@inner
def _place(forms: int, hashed: int) -> int:
    return forms + (hashed & (1 << FORM_BITS) - 1) * _FORM_BYTES


@inner
def _claim(forms: int, norm: int, player: int, is_anew: bool) -> int:
    """The player's form. It takes the place of whoever had that slot."""
    hashed = mix(player, Norm(norm).number)
    form = Form(_place(forms, hashed))
    if is_anew or form.tag != hashed >> 32:
        form.tag, form.count, form.is_recalled, form.minute, form.in_minute = hashed >> 32, 0, 0, 0, 0
    return _place(forms, hashed)


@inner
def _note(norm: int, address: int, score: int, time: int) -> None:
    """A zero is a match but no level: players who often score nothing would have no usual one."""
    form, minute = Form(address), time // 60_000_000 & 0x7FFFFFFF
    form.in_minute = min(form.in_minute + 1, 30_000) if form.minute == minute else 1
    form.minute = minute
    if score:
        level, reach = _level(norm, score), _limit(_tail(norm, SPIKE), _CLIP)
        if form.count >= FEW:  # one result may move the means only so far
            level = min(max(level, form.usual - reach), form.usual + reach)
        form.count = min(form.count + 1, 255)
        form.usual += (level - form.usual) / min(form.count, _USUAL)
        form.recent += (level - form.recent) / min(form.count, RECENT)


@inner
def _is_past(norm: int, kind: int, value: float, gaps: float) -> bool:
    tail = _tail(norm, kind)
    return value > _limit(tail, gaps) and (kind != NEWCOMER or Tail(tail).counts[0] >= _KNOWN_BOARD)


@inner
def _judge(norm: int, address: int, score: int, time: int, told: Ints) -> int:
    form, level, finding = Form(address), _level(norm, score), NOTHING
    count, usual = form.count, form.usual
    _note(norm, address, score, time)
    if score:
        kind, value, base = (NEWCOMER, level, 0.0) if count < FEW else (SPIKE, level - usual, float(usual))
        if _is_past(norm, kind, value, _ALARM):
            finding = kind
            told[1], told[2] = count, _units(norm, usual if kind == SPIKE else Tail(_tail(norm, kind)).gaps[0])
            told[3] = _units(norm, base + _limit(_tail(norm, kind), _ALARM))
        if count >= FEW:
            _learn(norm, SPIKE, value)
        _learn(norm, NEWCOMER, level)
    if score and count >= ENOUGH:
        lead = 2 * (form.recent - form.usual)  # a mean varies less, and this suits it to the same first guess
        if not finding and _is_past(norm, JUMP, lead, _JUMP_ALARM):
            finding, told[1], told[2], told[3] = JUMP, count, _units(norm, form.usual), _units(norm, form.recent)
            form.usual = form.recent
        _learn(norm, JUMP, lead)
    return RATE if not finding and form.in_minute == Norm(norm).most_in_minute + 1 else finding


@kernel()
def watch(
    forms: int, norms: Ints, players: Ints, scores: Ints, times: Ints, start: int, curious: bool, told: Ints
) -> int:
    """Judge results from `start` on, up to the first finding, and return its index or else the end.

    `told` gets the finding, the player's count of results, a usual score and another to compare with. A STRANGER has
    not been judged: their history is wanted first. That is so for any if `curious`, and otherwise for a high score.
    """
    for i in range(start, len(scores)):
        later, norm = min(i + 8, len(scores) - 1), norms[i]
        prefetch(_place(forms, mix(players[later], Norm(norms[later]).number)))
        address = _claim(forms, norm, players[i], False)
        is_stranger = not Form(address).is_recalled and Form(address).count < FEW
        if is_stranger and (curious or (scores[i] != 0 and _is_past(norm, NEWCOMER, _level(norm, scores[i]), _HIGH))):
            told[0] = STRANGER
        else:
            told[0] = _judge(norm, address, scores[i], times[i], told)
        if told[0]:
            return i
    return len(scores)


@kernel()
def recall(forms: int, norm: int, player: int, scores: Ints, times: Ints) -> None:
    """Make a player's form from their history, oldest first."""
    address = _claim(forms, norm, player, True)
    Form(address).is_recalled = 1
    for i in range(len(scores)):
        _note(norm, address, scores[i], times[i])
