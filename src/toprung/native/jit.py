"""The two ways a function gets compiled: `kernel` is called from Python, `inner` from other compiled code."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import numba
import numpy as np
import platformdirs
import xxhash
from numba import types
from numpy.typing import NDArray

Ints = Annotated[NDArray[np.int64], types.int64[::1]]
Buffer = Annotated[NDArray[np.uint8], types.uint8[::1]]

_PLAIN = {int: types.int64, bool: types.boolean, bytes: numba.typeof(b"")}


def records(layout: np.dtype[np.void]) -> Any:
    """The Numba type of an array of records, to annotate a kernel's argument with."""
    return numba.from_dtype(layout)[::1]


def _cache_directory() -> str:
    """Numba notices a change to a kernel's own file only, so key its cache by all files with compiled code."""
    digest = xxhash.xxh3_64(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "native" or b"toprung.native" in source:
            digest.update(source)
    return str(Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("toprung"), digest.hexdigest()))


_CACHE = _cache_directory()


def kernel[F: Callable[..., Any]](*, nogil: bool = False) -> Callable[[F], F]:
    """Compile for the annotated argument types alone, or load that from the cache.

    `nogil` lets other threads run meanwhile. It suits long calls only: getting the GIL back can take a millisecond.
    """

    def compile_now(function: F) -> F:
        hints = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
        signature = tuple(_PLAIN.get(hint) or hint.__metadata__[0] for hint in hints)
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
        try:
            compiler = numba.njit([signature], cache=True, nogil=nogil, error_model="numpy", no_cfunc_wrapper=True)
            return cast(F, compiler(function))
        finally:
            numba.config.CACHE_DIR = theirs

    return compile_now


def inner[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code, and only that, call `function`. It is compiled when a kernel first needs it.

    Integer arguments of any width arrive as int64. Numba would compile anew for each width and each constant.
    """
    dispatcher = numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(
        function
    )
    template_for = dispatcher.get_call_template

    def widened(args: tuple[Any, ...], keywords: Any) -> Any:
        kinds = tuple(types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind) for kind in args)
        return template_for(kinds, keywords)

    dispatcher.get_call_template = widened
    return cast(F, dispatcher)
