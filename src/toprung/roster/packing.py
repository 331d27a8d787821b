"""Player ids in two words and a form byte, so that the usual ones cost 17 bytes.

    form            id                                           high, low
    SHORT           up to 16 bytes                               the bytes, big-endian, zero-padded
    17 to 32        that many hex digits, as in a Steam id       one nibble a digit, from the top
    36              a UUID with its four dashes                  the same
    UPPER + 17..36  the same two, with capital letters           the same
    LONG            anything else                                a hash; where the bytes lie, and how many

Two ids of one form other than LONG compare by their words as they do by their bytes.
"""

import numpy as np

from toprung.native.hashing import mix_text, word_at
from toprung.native.jit import inner

SHORT, UUID, UPPER, LONG = 0, 36, 64, 255
_DASH = ord("-")

# Each byte's value as a hex digit, beside a bit that says what kind of character it is.
_SMALL, _CAPITAL, _OTHER = 16, 32, 64
_HEX = np.full(256, _OTHER, np.uint8)
_HEX[list(b"0123456789")] = np.arange(10)
_HEX[list(b"abcdef")] = np.arange(10, 16) | _SMALL
_HEX[list(b"ABCDEF")] = np.arange(10, 16) | _CAPITAL

# Where a UUID has its 32 digits, and which digit each of its 36 characters is (-1 for a dash).
_UUID_PLACES = np.array([place for place in range(UUID) if place not in (8, 13, 18, 23)], np.int8)
_UUID_DIGITS = np.full(UUID, -1, np.int8)
_UUID_DIGITS[_UUID_PLACES] = np.arange(32)


@inner
def pack(text: bytes, start: int, stop: int, seed: int) -> tuple[int, int, int]:
    """(high, low, form) of text[start:stop]. For LONG, low is `start << 8 | length`."""
    length = stop - start
    if length == 0 or (length <= 16 and text[stop - 1] != 0):  # a final NUL would pass for padding
        return word_at(text, start, stop), word_at(text, start + 8, stop), SHORT
    dashed = length == UUID and text[start + 8] == text[start + 13] == text[start + 18] == text[start + 23] == _DASH
    if dashed or length <= 32:
        high = low = kinds = 0
        for i in range(32):
            place = _UUID_PLACES[i] if dashed else i
            digit = _HEX[text[start + place]] if place < length else 0
            kinds |= digit
            high, low = high << 4 | low >> 60 & 15, low << 4 | digit & 15
        if kinds < _SMALL + _CAPITAL:
            return high, low, length + (UPPER if kinds & _CAPITAL else 0)
    return mix_text(seed, text, start, stop), start << 8 | length, LONG


@inner
def packed_byte(high: int, low: int, form: int, i: int) -> int:
    """Byte `i` of an id of any form but LONG, or 0 past its end."""
    if form == SHORT:
        return (high if i < 8 else low) >> 56 - 8 * (i & 7) & 255 if i < 16 else 0
    length = form & UPPER - 1
    if i >= length:
        return 0
    digit = int(_UUID_DIGITS[i]) if length == UUID else i
    if digit < 0:
        return _DASH
    value = (high if digit < 16 else low) >> 60 - 4 * (digit & 15) & 15
    return value + (48 if value < 10 else 55 if form & UPPER else 87)  # from "0", "A" or "a"
