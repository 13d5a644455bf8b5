"""A CSR matrix as kernels take it, and the sum over a row that they share."""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.kernels.runtime.blocks import block_size
from conefactor.kernels.runtime.jit import inlined
from conefactor.kernels.runtime.memory import Pointer, load
from conefactor.kernels.runtime.simd import Vector

ROW_COST = 4  # a row costs about as much as this many entries


class Rows(NamedTuple):
    """Row i's entries are ``values[starts[i] : starts[i + 1]]``, in those ``columns``."""

    values: Array
    starts: Integers  # int64
    columns: Integers  # int32
    weights: Array  # one for each entry, or none at all

    @property
    def longest(self) -> int:
        """The most entries in a row."""
        return int((self.starts[1:] - self.starts[:-1]).max())

    def cuts(self, cost: float) -> tuple[Integers, float]:
        """Row numbers that part blocks of equal work, and the work, at this cost an entry."""
        m = len(self.starts) - 1
        entries = len(self.values)
        work = (entries + ROW_COST * m) * cost
        rows = block_size(m, work)
        if rows >= m:
            return np.array((0, m), np.int64), work
        # A cut after every so many rows and after every so many entries keeps both in bounds.
        heavy = np.searchsorted(self.starts, np.arange(0, entries, 2 * entries * rows // m + 1))
        return np.sort(np.concatenate((heavy, np.arange(0, m, 2 * rows), (m,)))), work


def vector_bytes(V: Array) -> int:
    """The width of the vectors that hold V's rows. Kernels are compiled for these few only."""
    size = V.shape[1] * V.itemsize
    return 64 if size <= 64 else 128 if size <= 128 else 256


@inlined
def sum_of_rows(
    factors: Pointer[float], columns: Pointer[int], count: int, V: Array, c: int, zero: Vector
) -> Vector:
    """``sum(factors[e] * V[columns[e], c:] for e < count)``, one vector of it."""
    s0 = s1 = s2 = s3 = zero  # four chains hide the latency of a multiply-add
    for e in range(0, count - 3, 4):
        s0 += factors[e] * load(V, columns[e], c, zero)
        s1 += factors[e + 1] * load(V, columns[e + 1], c, zero)
        s2 += factors[e + 2] * load(V, columns[e + 2], c, zero)
        s3 += factors[e + 3] * load(V, columns[e + 3], c, zero)
    for e in range(count & -4, count):
        s0 += factors[e] * load(V, columns[e], c, zero)
    return s0 + s1 + s2 + s3
