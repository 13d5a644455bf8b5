"""X @ V for a CSR matrix. V is laid out a row to a vector, so an entry of X is one multiply-add."""

from functools import cache

import numpy as np

from conefactor.arrays import Array, FloatType, Integers
from conefactor.kernels.cpu.csr import Rows, first_row, sum_of_rows, vector_bytes
from conefactor.kernels.cpu.tiles import SPARE, read_tiles
from conefactor.kernels.runtime.blocks import (
    BETWEEN_INTERRUPTS,
    BLOCKS,
    BlockKernel,
    block_size,
    claim,
)
from conefactor.kernels.runtime.memory import (
    after,
    first,
    first_index,
    load,
    release,
    scratch,
    store,
)
from conefactor.kernels.runtime.simd import TILE_BYTES, lanes, zeros

LINE = 64  # bytes to a cache line
CACHE = 16 << 20  # bytes of a factor that stay at hand
SCATTERED = 100  # entries for each row of a block's own result, so that those take little room


@BlockKernel
def _copy(queue: Integers, A: Array, out: Array, rows: int) -> None:
    zero = zeros(out, TILE_BYTES)
    tiles = scratch(zero, 64 + SPARE)
    for block in claim(queue):
        stop = min(A.shape[0], (block + 1) * rows)
        for i in range(block * rows, stop, 64):
            for j in range(0, out.shape[1], lanes(zero)):
                read_tiles(tiles, min(64, stop - i), A, i, j, 1.0)
                for p in range(min(64, stop - i)):
                    store(out, i + p, j, tiles[p])
    release(tiles)


def aligned_rows(n: int, k: int, dtype: FloatType) -> Array:
    """An empty n x k array whose rows straddle no more cache lines than they must."""
    size = k * dtype.itemsize
    over = size % LINE  # a row that starts at a multiple of this ends within as many lines
    stride = size - over + (over and 1 << (over - 1).bit_length())
    raw = np.empty(n * stride + LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % LINE
    return np.ndarray((n, k), dtype, raw, start, (stride, dtype.itemsize))


def row_major(V: Array) -> Array:
    """V with contiguous rows: itself if it has them, or else a copy."""
    if V.strides[1] == V.itemsize or V.flags.c_contiguous:
        return V
    n, k = V.shape
    out = aligned_rows(n, k, V.dtype)
    work = n * (k + 16) * 50
    rows = block_size(n, work, 64)
    _copy(-(-n // rows), work, np.asfortranarray(V), out, rows)
    return out


@cache
def _product(width: int) -> BlockKernel:
    @BlockKernel
    def sparse_product(
        queue: Integers,
        values: Array,
        V: Array,
        starts: Integers,
        columns: Integers,
        out: Array,
        blocks: int,
    ) -> None:
        zero = zeros(V, width)
        for block in claim(queue):
            for i in range(first_row(starts, block, blocks), first_row(starts, block + 1, blocks)):
                e = starts[i]
                count = starts[i + 1] - starts[i]
                factors, where = after(first(values), e), after(first_index(columns), e)
                for c in range(0, V.shape[1], lanes(zero)):
                    store(out, i, c, sum_of_rows(factors, where, count, V, c, zero))

    return sparse_product


@cache
def _scatter(width: int) -> BlockKernel:
    @BlockKernel
    def sparse_scatter(
        queue: Integers,
        values: Array,
        W: Array,
        starts: Integers,
        columns: Integers,
        out: Array,
        blocks: int,
    ) -> None:
        zero = zeros(W, width)
        n = out.shape[0] // blocks
        sums = scratch(zero, n)
        value, column = first(values), first_index(columns)
        for block in claim(queue):
            for c in range(0, W.shape[1], lanes(zero)):
                for j in range(n):
                    sums[j] = zero
                for i in range(
                    first_row(starts, block, blocks), first_row(starts, block + 1, blocks)
                ):
                    w = load(W, i, c, zero)
                    for e in range(starts[i], starts[i + 1]):
                        sums[column[e]] += value[e] * w
                for j in range(n):
                    store(out, block * n + j, c, sums[j])
        release(sums)

    return sparse_scatter


def scatters_better(entries: int, n: int, W: Array) -> bool:
    """Whether ``transposed_product`` beats ``product`` on the transpose, for a result of n rows.

    It does once W has left the cache and the result has not: by 1.8x at 200,000 x 20,000.
    """
    return bool(len(W) * vector_bytes(W) > CACHE and len(W) > 2 * n and entries > 4 * SCATTERED * n)


def transposed_product(X: Rows, n: int, W: Array) -> Array:
    """``X.T @ W`` for X of n columns. Each block of rows adds into a result of its own."""
    entries = len(X.values)
    k = W.shape[1]
    work = entries * (k * 4 + 100)
    blocks = int(max(min(entries / (SCATTERED * n), BLOCKS), work / BETWEEN_INTERRUPTS / 4))
    out = np.empty((blocks * n, k), W.dtype)
    _scatter(vector_bytes(W))(
        blocks, work, X.values, row_major(W), X.starts, X.columns, out, blocks
    )
    return np.asarray(out.reshape(blocks, n, k).sum(axis=0))


def product(X: Rows, V: Array) -> Array:
    """``X @ V`` in V's dtype, row-major."""
    out = aligned_rows(len(X.starts) - 1, V.shape[1], V.dtype)
    blocks, work = X.blocks(V.shape[1] * 4 + 100)
    kernel = _product(vector_bytes(V))
    kernel(blocks, work, X.values, row_major(V), X.starts, X.columns, out, blocks)
    return out
