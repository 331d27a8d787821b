"""Memory that never moves, and typed views of it for compiled code.

A structure reserves all the address space it could ever need, and the system backs each page when it is first
written. Growth therefore copies nothing, addresses stay valid, and a kernel needs one integer to reach everything.
"""

import contextlib
import mmap
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import make_array, populate_array
from numpy.typing import DTypeLike, NDArray

Int64 = Annotated[int, "i8"]
Int32 = Annotated[int, "i4"]
Int16 = Annotated[int, "i2"]
UInt32 = Annotated[int, "u4"]
UInt8 = Annotated[int, "u1"]

CACHE_LINE = 64
_PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def reserve(dtype: DTypeLike, most: int) -> NDArray[Any]:
    """A zeroed array of `most` items, or of as many as the machine could hold, that costs only what is written."""
    size = np.dtype(dtype).itemsize
    area = mmap.mmap(-1, min(most, _PHYSICAL // size) * size, flags=mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # a kernel without huge pages is only slower
            area.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(area, dtype)


def address_of(array: NDArray[Any]) -> int:
    return array.ctypes.data


def _pointer(builder: Any, address: Any, kind: Any) -> Any:
    """An address as a pointer.

    LLVM may split `node + offset` and make the offset the pointer. Numba then optimises that code again inside its
    callers, where an offset of 0 looks like a null pointer and its branch is deleted, unless null is declared valid.
    """
    set.add(builder.function.attributes, "null_pointer_is_valid")  # llvmlite's own `add` does not know this one
    return builder.inttoptr(address, kind)


class Record:
    """A layout of packed fields. In compiled code, `Node(address).size` reads or writes that field in place."""

    dtype: ClassVar[np.dtype[np.void]]

    def __init__(self, address: int) -> None:
        raise TypeError("only compiled code can view a record")

    def __init_subclass__(cls) -> None:
        fields = get_type_hints(cls, include_extras=True)
        cls.dtype = np.dtype([(name, *hint.__metadata__) for name, hint in fields.items() if name != "dtype"])
        record = numba.from_dtype(cls.dtype)
        type_callable(cls)(lambda context: lambda address: record(types.int64))
        lower_builtin(cls, types.int64)(
            lambda context, builder, signature, args: _pointer(builder, args[0], context.get_value_type(record))
        )


def records_at[R: Record](layout: type[R]) -> Callable[[int, int], Sequence[R]]:
    """For compiled code: `pages = records_at(Page)` makes `pages(address, length)` an array over that memory."""
    return cast(Callable[[int, int], Sequence[R]], integers_at(layout.dtype))


def integers_at(dtype: DTypeLike) -> Callable[[int, int], list[int]]:
    """As `records_at`, for plain numbers."""
    kind, size = numba.from_dtype(np.dtype(dtype))[::1], np.dtype(dtype).itemsize

    def view(typing_context: Any, address: Any, length: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            array = make_array(kind)(context, builder)
            data, step = _pointer(builder, args[0], array.data.type), cgutils.intp_t(size)
            populate_array(array, data=data, shape=[args[1]], strides=[step], itemsize=step, meminfo=None)
            return array._getvalue()

        return kind(types.int64, types.int64), emit

    return cast(Callable[[int, int], list[int]], intrinsic(view))


def _prefetch(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, word = _pointer(builder, args[0], cgutils.voidptr_t), cgutils.int32_t
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(3), word(1)])  # read, keep close, data

    return types.void(types.int64), emit


def _copy(typing_context: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, source = (_pointer(builder, address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memmove(builder, target, source, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


# prefetch(address) starts loading a cache line and never faults. copy(target, source, size) is memmove.
prefetch = cast(Callable[[int], None], intrinsic(_prefetch))
copy = cast(Callable[[int, int, int], None], intrinsic(_copy))
