"""The pass of ``kernels/cpu/stats.py``, on the GPU."""

from typing import Any

import cupy
from cupy import fmax, fmin
from cupyx import jit
from numpy import float32, float64, inf, int32, int64

from conefactor.kernels.cpu.stats import DataStats, summarised
from conefactor.kernels.cuda.language import THREADS, blocks_for, kernel

MOST_BLOCKS = 2048
LEAST_EACH = 16  # values to a thread


@kernel
def _stats() -> Any:
    def data_stats(values: Any, copy: Any, scale: Any, endless: Any, found: Any) -> None:
        t = int32(jit.grid(1))
        high = float64(0)
        low = float64(0)
        least = endless
        total = float64(0)
        squares = float64(0)
        positives = int32(0)
        nans = int32(0)
        for e in range(int64(t), values.size, int64(found.shape[1])):
            x = float64(values[e])
            high = fmax(high, x)
            low = fmin(low, x)
            nans += int32(x != x)
            positives += int32(x > 0)
            x *= scale
            if copy.size > 0:
                copy[e] = x
            if x > 0:
                least = fmin(least, x)
                total += x
                squares += x * x
        found[0, t] = high
        found[1, t] = -low
        found[2, t] = -least
        found[3, t] = total
        found[4, t] = squares
        found[5, t] = positives
        found[6, t] = nans

    return data_stats


def data_stats(values: Any, copy: Any = None) -> tuple[DataStats, float]:
    """As on the CPU. The values are contiguous, and the copy is in the same order."""
    order = "C" if values.flags.c_contiguous else "F"
    flat = values.ravel(order)
    target = cupy.empty(0, float32) if copy is None else copy.ravel(order)
    blocks = min(blocks_for(flat.size // LEAST_EACH + 1), MOST_BLOCKS)
    found = cupy.empty((7, blocks * THREADS))

    def run(scale: float) -> list[float]:
        _stats()[blocks, THREADS](flat, target, float64(scale), float64(inf), found)
        return [*found[:3].max(axis=1).tolist(), *found[3:].sum(axis=1).tolist()]

    return summarised(run, values.itemsize)
