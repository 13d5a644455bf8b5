"""A CSR matrix as kernels take it: a check of its indices, and the sum over a row."""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.jit import inlined, lean
from conefactor.kernels.runtime.memory import Pointer, first_index, load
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

    def blocks(self, cost: float) -> tuple[int, float]:
        """How many blocks a pass is cut into, and its work, at this cost an entry."""
        m = len(self.starts) - 1
        work = (len(self.values) + ROW_COST * m) * cost
        return -(-m // block_size(m, work)), work


@BlockKernel
def _count_faults(
    queue: Integers, starts: Integers, columns: Integers, n: int, found: Integers, rows: int
) -> None:
    start, column = first_index(starts), first_index(columns)
    for block in claim(queue):
        top, bottom = block * rows, min(len(starts) - 1, (block + 1) * rows)
        begin, end = start[top], start[bottom]
        faults = int(begin < 0 or end > len(columns))
        for i in range(top, bottom):
            faults += start[i] > start[i + 1]
        if not faults:
            for e in range(begin + 1, end):
                faults += column[e] <= column[e - 1]
            for i in range(top, bottom):
                e, last = start[i], start[i + 1] - 1
                if e <= last:
                    faults += column[e] < 0 or column[last] >= n
                    faults -= e > begin and column[e] <= column[e - 1]  # a new row may fall
        found[block] = faults


def is_canonical(starts: Integers, columns: Integers, n: int) -> bool:
    """Whether the rows lie in order within the arrays, and their columns ascend and are below n."""
    m = len(starts) - 1
    work = (len(columns) + ROW_COST * m) * 20.0
    rows = block_size(m, work)
    found = np.empty(-(-m // rows), np.int64)
    arrays = np.ascontiguousarray(starts), np.ascontiguousarray(columns)
    _count_faults(len(found), work, *arrays, n, found, rows)
    return not any(found.tolist())


@lean
def first_row(starts: Integers, block: int, blocks: int) -> int:
    """Where a block begins, if all are to have equal work."""
    low, high = 0, len(starts) - 1
    start = first_index(starts)
    before = (start[high] + ROW_COST * high) * block // blocks
    while low < high:
        middle = (low + high) // 2
        if start[middle] + ROW_COST * middle < before:
            low = middle + 1
        else:
            high = middle
    return low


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
