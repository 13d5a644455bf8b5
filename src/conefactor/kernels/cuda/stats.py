"""The pass of ``kernels/cpu/stats.py``, on the GPU."""

import cupy
from cupy import fmax, fmin
from cupyx import jit
from numpy import float32, float64, inf, int32, int64

from conefactor.arrays import Array, Order
from conefactor.kernels.cpu.stats import DataStats, summarised
from conefactor.kernels.cuda.language import THREADS, Body, blocks_for, kernel

MOST_BLOCKS = 2048
LEAST_EACH = 16  # values to a thread


@kernel
def _stats() -> Body:
    def data_stats(
        values: Array, copy: Array, scale: float64, endless: float64, stats: Array
    ) -> None:
        t = int32(jit.grid(1))
        high = float64(0)
        low = float64(0)
        least = endless
        total = float64(0)
        squares = float64(0)
        positives = int32(0)
        nans = int32(0)
        for e in range(int64(t), values.size, int64(stats.shape[1])):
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
        stats[0, t] = high
        stats[1, t] = -low
        stats[2, t] = -least
        stats[3, t] = total
        stats[4, t] = squares
        stats[5, t] = positives
        stats[6, t] = nans

    return data_stats


def data_stats(values: Array, copy: Array | None = None) -> tuple[DataStats, float]:
    """As on the CPU. The values are contiguous, and the copy is in the same order."""
    order: Order = "C" if values.flags.c_contiguous else "F"
    flat = values.ravel(order)
    target = cupy.empty(0, float32) if copy is None else copy.ravel(order)
    blocks = min(blocks_for(flat.size // LEAST_EACH + 1), MOST_BLOCKS)
    stats = cupy.empty((7, blocks * THREADS))

    def run(scale: float) -> list[float]:
        _stats().over(stats.shape[1])(flat, target, float64(scale), float64(inf), stats)
        return [*stats[:3].max(axis=1).tolist(), *stats[3:].sum(axis=1).tolist()]

    return summarised(run, values.itemsize)
