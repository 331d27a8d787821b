"""Seeded hashing for compiled code. Stored receipts, identities and shards depend on these exact values."""

from collections.abc import Sequence

import numpy as np

from toprung.native.jit import Ints, inner, kernel

NEWLINE = 10
PLAYER_BITS = 34


@inner
def mix(state: int, word: int) -> int:
    """Stir `word` into `state`, with the constants of SplitMix64."""
    x = np.uint64(state ^ word)  # unsigned, as Numba assumes that signed products never overflow
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(x ^ (x >> np.uint64(31))))


@inner
def word_at(text: bytes, start: int, stop: int) -> int:
    """Up to eight bytes as a big-endian word, padded with zeros."""
    word = 0
    for i in range(start, start + 8):
        word = word << 8 | (text[i] if i < stop else 0)
    return word


@inner
def mix_text(state: int, text: bytes, start: int, stop: int) -> int:
    for i in range(start, stop, 8):
        state = mix(state, word_at(text, i, stop))
    return state


@inner
def line_end(text: bytes, start: int) -> int:
    while start < len(text) and text[start] != NEWLINE:
        start += 1
    return start


@kernel()
def _hash_lines(seed: int, text: bytes, shift: int, hashes: Ints) -> None:
    start = 0
    for i in range(len(hashes)):
        stop = line_end(text, start)
        hashes[i], start = mix_text(seed, text, start, stop) >> shift, stop + 1


def hash_texts(seed: int, texts: Sequence[str], bits: int = 64) -> Ints:
    """Signed hashes of texts that hold no newline."""
    hashes = np.empty(len(texts), np.int64)
    _hash_lines(seed, "\n".join(texts).encode(), 64 - bits, hashes)
    return hashes


def player_hashes(seed: int, player_ids: Sequence[str]) -> Ints:
    """Both PostgreSQL's index and Redis's shards go by this, so the database can pick out a shard's results."""
    return hash_texts(seed, player_ids, PLAYER_BITS)


@kernel()
def _link_repeats(keys: Ints, table: Ints, earlier: Ints) -> None:
    for i in range(len(keys)):
        slot = mix(0, keys[i]) & len(table) - 1
        while table[slot] and keys[table[slot] - 1] != keys[i]:
            slot = slot + 1 & len(table) - 1
        earlier[i] = table[slot] - 1
        table[slot] = i + 1


def earlier_repeats(keys: Ints) -> Ints:
    """For each key, the index of its last earlier occurrence, or -1. O(n)."""
    earlier = np.empty_like(keys)
    _link_repeats(keys, np.zeros(2 << len(keys).bit_length(), np.int64), earlier)
    return earlier
