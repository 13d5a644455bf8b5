"""Kernels that threads run together, each taking the next block of work until none is left.

How work is cut into blocks depends on the shapes alone, and blocks' sums are added in order, so a
result has the same bits on any number of threads.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numpy.typing import NDArray

from conefactor.kernels.runtime import threads
from conefactor.kernels.runtime.entry_loss import EntryLoss, LossType, loss_type
from conefactor.kernels.runtime.fork_join import alone, fork_join_in
from conefactor.kernels.runtime.fork_join import claim as claim
from conefactor.kernels.runtime.jit import LEAN, cached, entry_point

# Work is counted in multiply-adds of a dense product: a core does about 1e11 a second.
WORTH_A_THREAD = 1.5e6  # less is lost again in moving the data between caches
BETWEEN_INTERRUPTS = 5e9  # Python sees Ctrl-C only between calls
BLOCKS = 48  # enough to balance a dozen threads


@lru_cache(256)
def block_size(length: int, work: float, unit: int = 1) -> int:
    """How many of ``length`` rows make a block of a job of this much work; a multiple of unit."""
    shared = 4 * (work / WORTH_A_THREAD) ** 0.5 if work >= WORTH_A_THREAD else 1
    blocks = max(min(shared, BLOCKS), work * 16 / BETWEEN_INTERRUPTS)
    return (int(max(length - 1, 0) / blocks) // unit + 1) * unit


def _type_of(argument: EntryLoss | NDArray[np.generic]) -> types.Type:
    if isinstance(argument, EntryLoss):
        return loss_type(type(argument))
    layout = "A" if argument.ndim == 2 else "C"
    return types.Array(numba.from_dtype(argument.dtype), argument.ndim, layout)


def run_together(
    compiled: Callable[..., None], blocks: range, helpers: int, arguments: Sequence[object]
) -> None:
    """Call a kernel on these blocks, with up to this many fork-join helpers."""
    fork_join_in(threads.pool).run(compiled, blocks, helpers, arguments)


class BlockKernel:
    """Decorates ``function(queue, a, b, ...)``, which does each ``block in claim(queue)``.

    It is compiled once for each pair of dtypes of ``a`` and ``b``, which must decide all other
    dtypes, and for each class of loss, if the argument after those is one. Arrays of two dimensions
    may have any strides; others are contiguous.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._parameters = inspect.signature(function).parameters.values()
        self._function = function
        self._dispatchers: list[Dispatcher] = []  # they own the compiled code
        self._compiled: dict[tuple[object, ...], Callable[..., None]] = {}

    def _compile(self, *arguments: Any) -> Callable[..., None]:
        scalars = {int: types.int64, float: types.float64, bool: types.boolean}
        signature = tuple(
            scalars.get(parameter.annotation) or _type_of(argument)
            for parameter, argument in zip(self._parameters, arguments, strict=True)
        )
        dispatcher = entry_point(self._function, LEAN)
        if all(kind.cacheable for kind in signature if isinstance(kind, LossType)):
            cached(dispatcher)
        self._dispatchers.append(dispatcher)
        compiled: Callable[..., None] = dispatcher.compile(signature)
        return compiled

    def __call__(self, blocks: int, work: float, *arguments: Any) -> None:
        """Run this many blocks, which together are this much work."""
        key = arguments[0].dtype, arguments[1].dtype, type(arguments[2])
        if (compiled := self._compiled.get(key)) is None:
            compiled = self._compiled[key] = self._compile(alone(blocks), *arguments)
        if work < WORTH_A_THREAD or blocks == 1:
            compiled(alone(blocks), *arguments)
            return
        count = min(threads.thread_count(), blocks, int(2 * work / WORTH_A_THREAD))
        wave = count * int(blocks * BETWEEN_INTERRUPTS / work + 1)
        for start in range(0, blocks, wave):
            threads.stop_if_abandoned()
            run_together(compiled, range(start, min(start + wave, blocks)), count - 1, arguments)
