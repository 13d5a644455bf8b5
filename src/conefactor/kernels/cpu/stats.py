"""One pass over X's values that learns all that checking and scaling need, and may copy them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Floats, Integers
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.memory import store, stream
from conefactor.kernels.runtime.simd import (
    REGISTER_BYTES,
    greatest,
    lanes,
    maximum,
    total,
    where_above,
    zeros,
)

WIDTH = 2 * REGISTER_BYTES  # two registers to each sum hide its latency
# Within this range float32 holds the values, and float64 their squares, without scaling.
MODEST = 2.0**-20, 2.0**60


class DataStats(NamedTuple):
    """What the values hold, NaN left out. The sums are of the values' sizes times ``scale``."""

    scale: float  # the power of four that brings the largest value near 1
    largest: float
    lowest: float  # or zero, if none is negative
    least_positive: float  # times the scale; infinite if none is positive
    total: float
    squares: float
    positives: int
    nans: int
    clipped: int = 0  # negative values that were set to zero on request

    @property
    def readable_in_float32(self) -> bool:
        """Whether a kernel may round the values to float32 first, and scale them afterwards."""
        return 1e-25 < self.scale < 1e25


@BlockKernel
def _stats(
    queue: Integers, values: Array, copy: Array, scale: float, found: Floats, size: int
) -> None:
    zero = zeros(found, WIDTH)
    for block in claim(queue):
        high = low = sums = squares = positives = nans = zero
        least = zero - np.inf
        for j in range(block * size, min(values.shape[1], (block + 1) * size), lanes(zero)):
            x = stream(values, 0, j, zero)
            high, low = maximum(x, high), maximum(zero - x, low)
            nans += where_above(x, -1, 0, where_above(zero, x, 0, 1))
            positives += where_above(x, 0, 1, 0)
            x *= scale
            if copy.shape[1]:
                store(copy, 0, j, x)
            least = where_above(x, 0, maximum(zero - x, least), least)
            x = where_above(x, -np.inf, x, 0)
            sums += maximum(x, zero - x)
            squares += x * x
        found[block, 0] = greatest(high)
        found[block, 1] = greatest(low)
        found[block, 2] = greatest(least)
        found[block, 3] = total(sums)
        found[block, 4] = total(squares)
        found[block, 5] = total(positives)
        found[block, 6] = total(nans)


def data_stats(values: Array, copy: Array | None = None) -> tuple[DataStats, float]:
    """Measure a contiguous float array, and fill ``copy``, a float32 array like it, if given.

    Also returns the factor that the copy still needs, to be the values times the scale.
    """
    flat = values.ravel("K")[None]
    target = np.empty((1, 0), np.float32) if copy is None else copy.ravel("K")[None]
    work = flat.size * 40
    size = block_size(flat.size, work, 64)
    found = np.empty((max(1, -(-flat.size // size)), 7))

    def run(scale: float) -> list[float]:
        _stats(len(found), work, flat, target, scale, found, size)
        if len(found) == 1:
            return list(found[0].tolist())
        return [*found[:, :3].max(axis=0).tolist(), *found[:, 3:].sum(axis=0).tolist()]

    return summarised(run, values.itemsize)


def summarised(run: Callable[[float], list[float]], itemsize: int) -> tuple[DataStats, float]:
    """What ``data_stats`` gives, from a device's pass over the values times a scale."""
    high, low, least, sums, squares, positives, nans = run(1.0)
    size = max(high, low)
    limit = 63 if itemsize == 4 else 511
    rest = scale = 4.0 ** max(-limit, min(-(math.frexp(size)[1] // 2), limit))
    if 0 < size < math.inf and not MODEST[0] <= size <= MODEST[1]:
        least, sums, squares = run(scale)[2:5]
        rest = 1.0
    scaled = -least * rest, sums * rest, squares * rest**2
    return DataStats(scale, high, -low, *scaled, int(positives), int(nans)), rest
