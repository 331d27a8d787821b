"""The compiled id dictionary: a chained hash table that grows by linear hashing.

    buckets   [ 7 | 0 | 3 | ... ]      the first player of each chain, plus one
    players   [ high low form next ]   by player number; `next` continues the chain
    spill     the bytes of LONG ids

There is one bucket a player. Each new player adds a bucket and splits one old chain into it, so the table
never pauses to rehash.
"""

import numpy as np

from toprung.native.hashing import NEWLINE, line_end, mix
from toprung.native.jit import Buffer, Ints, inner, kernel
from toprung.native.memory import Int32, Int64, Record, UInt8, integers_at, prefetch, records_at
from toprung.roster.packing import LONG, pack, packed_byte

NOBODY = -1


class Player(Record):
    high: Int64
    low: Int64
    form: UInt8
    next: Int32


class Header(Record):
    seed: Int64
    count: Int64
    mask: Int64  # the smallest run of one bits that covers `count`
    players: Int64
    buckets: Int64
    spill: Int64
    spilled: Int64


_players, _buckets, _bytes = records_at(Player), integers_at(np.int32), integers_at(np.uint8)
_PLAYER_BYTES = Player.dtype.itemsize
_AHEAD = 8


@inner
def _player(roster: int, number: int) -> Player:
    return _players(Header(roster).players, Header(roster).count)[number]


@inner
def _prefetch_player(roster: int, number: int) -> None:
    prefetch(Header(roster).players + number * _PLAYER_BYTES)
    prefetch(Header(roster).players + (number + 1) * _PLAYER_BYTES - 1)


@inner
def _chains(roster: int) -> list[int]:
    return _buckets(Header(roster).buckets, Header(roster).count + 1)


@inner
def _bucket(roster: int, high: int, low: int, form: int) -> int:
    head = Header(roster)
    bucket = mix(mix(head.seed, high), 0 if form == LONG else low) & head.mask
    return bucket if bucket <= head.count else bucket & head.mask >> 1  # else it is not split off yet


@inner
def _link(roster: int, number: int) -> None:
    player, chains = _player(roster, number), _chains(roster)
    bucket = _bucket(roster, player.high, player.low, player.form)
    player.next = chains[bucket] - 1
    chains[bucket] = number + 1


@inner
def _byte(roster: int, player: Player, i: int) -> int:
    """Byte `i` of a player's id, or 0 past its end."""
    if player.form != LONG:
        return packed_byte(player.high, player.low, player.form, i)
    spill = _bytes(Header(roster).spill, Header(roster).spilled)
    return spill[(player.low >> 8) + i] if i < player.low & 255 else 0


@inner
def id_precedes(roster: int, one: int, other: int) -> bool:
    """Whether one player's id sorts before another's by UTF-8 bytes. No id precedes NOBODY."""
    if other in (NOBODY, one):
        return False
    a, b = _player(roster, one), _player(roster, other)
    if a.form == b.form != LONG:
        return bool(np.uint64(a.high) < np.uint64(b.high) if a.high != b.high else np.uint64(a.low) < np.uint64(b.low))
    i = 0
    while _byte(roster, a, i) == _byte(roster, b, i):
        i += 1
    return _byte(roster, a, i) < _byte(roster, b, i)


@inner
def _search(roster: int, text: bytes, high: int, low: int, form: int) -> int:
    number = _chains(roster)[_bucket(roster, high, low, form)] - 1
    while number != NOBODY:
        player = _player(roster, number)
        if player.high == high and player.form == form:
            if form != LONG and player.low == low:
                break
            if form == LONG and player.low & 255 == low & 255:
                i = 0
                while i < low & 255 and _byte(roster, player, i) == text[(low >> 8) + i]:
                    i += 1
                if i == low & 255:
                    break
        number = player.next
    return number


@inner
def _add(roster: int, text: bytes, high: int, low: int, form: int) -> int:
    head = Header(roster)
    if form == LONG:
        start, length = low >> 8, low & 255
        low = head.spilled << 8 | length
        head.spilled += length
        for i in range(length):
            _bytes(head.spill, head.spilled)[(low >> 8) + i] = text[start + i]
    number = head.count
    head.count += 1
    head.mask |= head.count
    player = _player(roster, number)
    player.high, player.low, player.form = high, low, form

    chains, split = _chains(roster), head.count & head.mask >> 1
    _prefetch_player(roster, chains[min(split + _AHEAD, head.count)] - 1)
    player.next = chains[split] - 1
    chains[split] = 0
    moving = number
    while moving != NOBODY:
        following = _player(roster, moving).next
        _link(roster, moving)
        moving = following
    return number


@inner
def find_id(roster: int, text: bytes) -> int:
    high, low, form = pack(text, 0, len(text), Header(roster).seed)
    return _search(roster, text, high, low, form) if len(text) < 256 else NOBODY


@kernel()
def find(roster: int, text: bytes) -> int:
    return find_id(roster, text)


@kernel()
def find_lines(roster: int, text: bytes, add: bool, work: Ints, numbers: Ints) -> None:
    """Number each line of `text`, adding the unknown if asked. `work` has four words for each line."""
    head, start, count = Header(roster), 0, len(numbers)
    for i in range(count):
        stop = line_end(text, start)
        high, low, form = pack(text, start, min(stop, start + 255), head.seed)
        work[4 * i], work[4 * i + 1], work[4 * i + 2] = high, low, form
        work[4 * i + 3] = _bucket(roster, high, low, form)
        start = stop + 1
    for i in range(min(count, 3 * _AHEAD)):
        prefetch(head.buckets + 4 * work[4 * i + 3])
    for i in range(count):
        # Three steps of later searches are under way at once: the bucket, its first player and its second.
        prefetch(head.buckets + 4 * work[4 * min(i + 3 * _AHEAD, count - 1) + 3])
        _prefetch_player(roster, _chains(roster)[work[4 * min(i + 2 * _AHEAD, count - 1) + 3]] - 1)
        first = _chains(roster)[work[4 * min(i + _AHEAD, count - 1) + 3]] - 1
        if first != NOBODY:
            _prefetch_player(roster, _player(roster, first).next)
        numbers[i] = _search(roster, text, work[4 * i], work[4 * i + 1], work[4 * i + 2])
        if add and numbers[i] == NOBODY:
            numbers[i] = _add(roster, text, work[4 * i], work[4 * i + 1], work[4 * i + 2])


@kernel()
def rename(roster: int, number: int, text: bytes) -> None:
    """Give a player an id of up to 16 bytes, and leave nothing of the one they had."""
    head, player, chains = Header(roster), _player(roster, number), _chains(roster)
    bucket = _bucket(roster, player.high, player.low, player.form)
    if chains[bucket] == number + 1:
        chains[bucket] = player.next + 1
    else:
        before = chains[bucket] - 1
        while _player(roster, before).next != number:
            before = _player(roster, before).next
        _player(roster, before).next = player.next
    for i in range(player.low & 255 if player.form == LONG else 0):
        _bytes(head.spill, head.spilled)[(player.low >> 8) + i] = 0
    player.high, player.low, player.form = pack(text, 0, len(text), head.seed)
    _link(roster, number)


@inner
def spell_ids(roster: int, numbers: Ints, out: Buffer) -> int:
    """Write the players' ids to `out`, one a line, and return their size."""
    for number in numbers:
        _prefetch_player(roster, number)
    size = 0
    for number in numbers:
        player = _player(roster, number)
        high, low, form = player.high, player.low, player.form
        for i in range(256):
            byte = _byte(roster, player, i) if form == LONG else packed_byte(high, low, form, i)
            out[size] = byte or NEWLINE
            size += 1
            if not byte:
                break
    return max(size - 1, 0)


@kernel()
def spell(roster: int, numbers: Ints, out: Buffer) -> int:
    return spell_ids(roster, numbers, out)


@kernel(nogil=True)
def link_all(roster: int) -> None:
    """Build the chains of players that were loaded without them."""
    head = Header(roster)
    for number in range(head.count):
        later = _player(roster, min(number + 2 * _AHEAD, head.count - 1))
        prefetch(head.buckets + 4 * _bucket(roster, later.high, later.low, later.form))
        _link(roster, number)
