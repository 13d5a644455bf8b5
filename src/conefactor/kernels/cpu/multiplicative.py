"""The kernel of multiplicative updates, with momentum that keeps every entry positive.

    new = F (numerator / (denominator + l1 + l2 F))^power (1 + s)     where F rose from ``last``,
    new = F (numerator / (denominator + l1 + l2 F))^power / (1 - s)   where it fell,

with s = momentum (F - last) / F. Hien, Leplat and Gillis extrapolate rising entries only, and from
a second sequence; this heavy-ball form is as quick and keeps one array fewer.
"""

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.elementary import power_of
from conefactor.kernels.runtime.memory import item, load, store
from conefactor.kernels.runtime.simd import REGISTER_BYTES, lanes, maximum, where_above, zeros


@BlockKernel
def _multiply(
    queue: Integers,
    F: Array,
    out: Array,
    denominator: Array,
    l1: float,
    l2: float,
    power: float,
    floor: float,
    last: Array,
    momentum: float,
    rows: int,
) -> None:
    """Rows are contiguous. ``out`` comes in as the numerator; the denominator may be broadcast."""
    zero = zeros(F, REGISTER_BYTES)
    for block in claim(queue):
        for i in range(block * rows, min(F.shape[0], (block + 1) * rows)):
            row = i if denominator.shape[0] > 1 else 0
            for j in range(0, F.shape[1], lanes(zero)):
                if denominator.shape[1] > 1:
                    below = load(denominator, row, j, zero)
                else:
                    below = zero + item(denominator, row, 0)
                f = maximum(load(F, i, j, zero), floor)
                below += f * l2 + l1
                ratio = where_above(below, 0, load(out, i, j, zero) / below, 0)
                if power != 1:
                    ratio = power_of(ratio, power)
                step = (f - load(last, i, j, zero)) * momentum
                moved = where_above(step, 0, f + step, f * (f / (f - step)))
                store(out, i, j, maximum(moved * ratio, floor))


def multiply(
    F: Array,
    numerator: Array,
    denominator: Array,
    l1: float,
    l2: float,
    power: float,
    floor: float,
    last: Array,
    momentum: float,
) -> Array:
    """The new F, no entry of it below the floor, written over the numerator.

    The denominator has F's shape, or is one row that serves for all.
    """
    arrays = F, numerator, denominator, last
    if turned := not numerator.flags.c_contiguous:
        arrays = F.T, numerator.T, denominator.T, last.T
    f, out, below, before = map(np.ascontiguousarray, arrays)
    work = (f.size + 16 * len(f)) * 40
    rows = block_size(len(f), work)
    _multiply(-(-len(f) // rows), work, f, out, below, l1, l2, power, floor, before, momentum, rows)
    return out.T if turned else out
