"""X @ V for a dense X in either memory order, scaled and converted as it is read.

BLAS would need X in V's dtype, packs it anew for each product, and reads it at half this speed
when k is small.
"""

from functools import lru_cache

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.kernels.cpu.tiles import GROUP, SPARE, multiply_add, read_tiles
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.jit import lean
from conefactor.kernels.runtime.memory import after, item, load, prefetch, release, scratch, store
from conefactor.kernels.runtime.simd import TILE_BYTES, lanes, zeros

DEPTH = 64  # tiles read at once: 16 kB, which stay in the first-level cache
FAR = 1 << 21  # more entries are not at hand in a cache, and prefetching saves a third
BAND = 2048  # columns read ahead at once: 512 kB, which stay in the second-level cache
FEW_ROWS = 2048  # with fewer, threads share out the columns and add up their products


@lean
def ask_for(Xt: Array, j: int, i: int, width: int, part: int, parts: int) -> None:
    """Prefetch one of several parts of ``Xt[j : j + DEPTH, i : i + width]``."""
    line = 64 // Xt.itemsize
    if Xt.strides[1] == Xt.itemsize:
        for p in range(DEPTH * part // parts, DEPTH * (part + 1) // parts):
            for q in range(0, width, line):
                prefetch(Xt, j + p, i + q)
    else:
        for q in range(width * part // parts, width * (part + 1) // parts):
            for p in range(0, DEPTH, line):
                prefetch(Xt, j + p, i + q)


@lean
def _stream_in(Xt: Array, start: int, stop: int, top: int, bottom: int) -> float:
    """Read one entry of each cache line of ``Xt[start:stop, top:bottom]``, in the order of memory.

    A tile that is to be transposed comes from 64 places, which the processor cannot foresee.
    Reading ahead like this, a row of X at a time, makes a large product 1.5x faster at small k.
    """
    seen = 0.0
    line = 64 // Xt.itemsize
    for i in range(top, bottom):
        for j in range(start, stop, line):
            seen += item(Xt, j, i)
    return seen


@BlockKernel
def _product(
    queue: Integers, Xt: Array, H: Array, scale: float, out: Array, rows: int, columns: int
) -> None:
    """``out = scale * H @ Xt``; with the columns of X in several parts, one such result each."""
    n, m = Xt.shape
    k = H.shape[0]
    zero = zeros(H, TILE_BYTES)
    width = lanes(zero)
    groups = (k + GROUP - 1) // GROUP
    row_blocks = (m + rows - 1) // rows
    tiles = scratch(zero, DEPTH + k + 2 * SPARE)
    sums = after(tiles, DEPTH + SPARE)
    # X is read in the order of its memory: a few columns of all rows, or all columns of a few.
    turned = Xt.strides[1] != Xt.itemsize
    far = m * n > FAR
    streamed = turned and far and k < 40  # with more to compute, prefetching hides the wait better
    run = BAND if streamed else columns if turned else DEPTH * min(1 + k // 24, 8)
    for block in claim(queue):
        part = block // row_blocks
        top = block % row_blocks * rows
        bottom = min(m, top + rows)
        left, right = part * columns, min(n, (part + 1) * columns)
        for start in range(left, right, run):
            stop = min(right, start + run)
            for i in range(top, bottom, width):
                if streamed:  # the sum goes to a spare tile, or the reads would be compiled away
                    tiles[DEPTH] = zero + _stream_in(Xt, start, stop, i, min(m, i + width))
                for c in range(groups * GROUP):
                    sums[c] = load(out, part * k + c, i, zero) if start > left and c < k else zero
                for j in range(start, stop, DEPTH):
                    depth = min(DEPTH, stop - j)
                    read_tiles(tiles, depth, Xt, j, i, scale)
                    next_j, next_i = j + DEPTH, i
                    if next_j >= stop:
                        next_j, next_i = (start, i + width) if i + width < bottom else (stop, top)
                    for c in range(0, k, GROUP):
                        if far and not streamed:
                            ask_for(Xt, next_j, next_i, width, c // GROUP, groups)
                        multiply_add(after(sums, c), min(GROUP, k - c), H, c, j, tiles, depth)
                for c in range(k):
                    store(out, part * k + c, i, sums[c])
    release(tiles)


@lru_cache(256)
def cut(m: int, n: int, work: float) -> tuple[int, int, int, int]:
    """Rows and columns to a block of a pass over m x n entries; the blocks; the column parts."""
    if m < min(n, FEW_ROWS) and (columns := block_size(n, work / 2, DEPTH)) < n:
        parts = -(-n // columns)
        return m, columns, parts, parts
    rows = block_size(m, work, 64)
    return rows, n, -(-m // rows), 1


def product(X: Array, scale: float, V: Array) -> Array:
    """``scale * X @ V``, column-major and in V's dtype."""
    m, n = X.shape
    k = V.shape[1]
    work = m * n * (k + 8)
    rows, columns, blocks, parts = cut(m, n, work)
    out = np.empty((parts * k, m), V.dtype)
    _product(blocks, work, X.T, V.T, scale, out, rows, columns)
    return (out if parts == 1 else out.reshape(parts, k, m).sum(axis=0)).T
