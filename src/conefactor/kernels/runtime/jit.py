"""How kernels are compiled: serial, without the GIL, on first use, and cached on disk.

Numba's own threading layers are unsafe (OpenMP kills forked children, and workqueue aborts when
called from two threads), so kernels are serial and ``threads`` runs them side by side.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import TypeVar, cast

import numba
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable

from conefactor.kernels.runtime.linking import KernelCompiler, SubroutineCompiler

Function = TypeVar("Function", bound=Callable[..., object])

# Full fastmath would compile away tests for NaN, which marks a missing entry.
OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "pipeline_class": SubroutineCompiler,
}
# Code that makes no arrays needs no reference counts or rewrites, and compiles a fifth sooner.
LEAN = OPTIONS | {"_nrt": False, "no_rewrites": True}
INLINED = LEAN | {"forceinline": True}


@cache
def _sources(module: str) -> frozenset[str]:
    """The files of a module and of all ours that it takes code from, however indirectly."""
    names = vars(sys.modules[module])
    homes = {value.__module__ for value in names.values() if isinstance(value, FunctionType | type)}
    ours = (home for home in homes - {module} if home.startswith("conefactor."))
    return frozenset([names["__file__"]]).union(*map(_sources, ours))


@contextmanager
def _or_uncached(index: str) -> Iterator[None]:
    """Go on if the cache's disk is full or a file is damaged; the kernel is compiled instead.

    The index is removed, since it may be the damaged file or name one that was never written.
    """
    try:
        yield
    except Exception:  # unpickling a damaged file can raise anything
        with suppress(OSError):
            Path(index).unlink()


def source_stamp(module: str) -> list[int]:
    """Changes whenever the text of the module's functions, or of any that they call, does."""
    return [zlib.crc32(Path(file).read_bytes()) for file in sorted(_sources(module))]


def cached(dispatcher: Dispatcher) -> Dispatcher:
    """Keep a Numba function's code on disk, unless no cache folder is writable.

    Numba notices changes to the function's own file only, and would run stale code after an
    update to a subroutine elsewhere. So those files go into the cache's stamp too.
    """
    with suppress(RuntimeError, OSError, AttributeError):  # these names are private to Numba
        stamp = source_stamp(dispatcher.py_func.__module__)
        dispatcher.enable_caching()
        store = dispatcher._cache._cache_file
        store._source_stamp = stamp
        dispatcher._cache._guard_against_spurious_io_errors = partial(
            _or_uncached, store._index_path
        )
    return dispatcher


def entry_point(function: Callable[..., object], options: dict[str, object]) -> Dispatcher:
    """The Numba function of a kernel, not yet cached."""
    return numba.njit(**options | {"pipeline_class": KernelCompiler})(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, once for each set of argument types."""
    return cast(Function, cached(entry_point(function, OPTIONS)))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call; it is cached as part of them."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def lean(function: Function) -> Function:
    """A subroutine that makes no arrays, for a ``BlockKernel``."""
    return cast(Function, register_jitable(**LEAN)(function))


def inlined(function: Function) -> Function:
    """A lean subroutine for an inner loop, where vectors must stay in their registers."""
    return cast(Function, register_jitable(**INLINED)(function))
