"""The container of checkpoints and backups: a run of frames, each `length, its complement, checksum, bytes`.

Kernels trust what they load, so a frame is checked before it is used. Each checksum is seeded with the one
before it, which also catches a frame that is missing or out of place. The complement keeps a damaged
length from claiming gigabytes of memory.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, Protocol, Self

import msgspec
import xxhash
lazy import numpy as np
lazy from numpy.typing import NDArray

_HEAD = struct.Struct("<iiQ")
_FRAME_BYTES = 1 << 20
_SYNC_BYTES = 1 << 20  # the log's own syncs queue behind ours, so ours are small


class Damaged(Exception):
    """A checkpoint or backup cannot be trusted."""


class Sink(Protocol):
    def write(self, data: bytes | memoryview, /) -> object: ...


class Stream(Protocol):
    def readinto(self, target: bytearray, /) -> object: ...


class FrameWriter:
    def __init__(self, file: Sink, sync: Callable[[], None]) -> None:
        self._file, self._sync = file, sync
        self._unsynced = 0
        self.checksum = 0

    @classmethod
    def to_disk(cls, file: BinaryIO) -> Self:
        def sync() -> None:
            file.flush()
            os.fsync(file.fileno())

        return cls(file, sync)

    def write(self, data: bytes) -> None:
        self.checksum = xxhash.xxh3_64_intdigest(data, self.checksum)
        self._file.write(_HEAD.pack(len(data), ~len(data), self.checksum))
        self._put(data)

    def write_unframed(self, array: NDArray[Any]) -> None:
        """Write and sync an array's bare bytes, for a file that will be mapped."""
        raw = array.view("uint8").data
        for start in range(0, len(raw), _FRAME_BYTES):
            self._put(raw[start : start + _FRAME_BYTES])
        self.sync()

    def _put(self, data: bytes | memoryview) -> None:
        self._file.write(data)
        self._unsynced += len(data)
        if self._unsynced >= _SYNC_BYTES:
            self.sync()

    def write_value(self, value: object) -> None:
        self.write(msgspec.msgpack.encode(value))

    def write_array(self, array: NDArray[Any]) -> None:
        """Write in pieces and end with an empty frame. The array may change meanwhile: each piece is copied first."""
        step = _FRAME_BYTES // array.itemsize
        for start in range(0, len(array), step):
            self.write(array[start : start + step].view("uint8").tobytes())
        self.write(b"")

    def sync(self) -> None:
        self._sync()
        self._unsynced = 0


class FrameReader:
    def __init__(self, file: Stream, size: int) -> None:
        self._file, self._left = file, size
        self.checksum = 0

    def _take(self, length: int) -> bytearray:
        if length > self._left:
            raise Damaged("it is cut short")
        self._left -= length
        self._file.readinto(data := bytearray(length))
        return data

    def read(self) -> bytearray:
        length, complement, expected = _HEAD.unpack(self._take(_HEAD.size))
        if length != ~complement or length < 0:
            raise Damaged("a frame has no valid length")
        data = self._take(length)
        self.checksum = xxhash.xxh3_64_intdigest(data, self.checksum)
        if self.checksum != expected:
            raise Damaged("a checksum does not match")
        return data

    def read_value[T](self, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(self.read(), type=kind)
        except msgspec.DecodeError as error:
            raise Damaged(f"it has another format: {error}") from error

    def read_pieces(self, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
        while data := self.read():
            yield np.frombuffer(data, dtype)

    def read_array(self, target: NDArray[Any]) -> int:
        """Fill the start of `target` and return the number of items."""
        raw, size = target.view("uint8"), 0
        for piece in self.read_pieces(raw.dtype):
            raw[size : size + len(piece)] = piece
            size += len(piece)
        return size // target.itemsize
