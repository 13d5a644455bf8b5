"""``kernels/cpu/sweep.py`` on the GPU: a thread keeps one row in its registers through all sweeps.

Registers take constant indices only. So the row turns by one place after each coordinate, and G's
rows come turned to match. (Unrolling the coordinates instead makes the compiler spill all of G.)
"""

import cupy
import numpy as np
from cupy import fmax
from cupyx import jit
from numpy import int32

from conefactor.arrays import Array, Floats
from conefactor.kernels.cpu.sweep import ENOUGH
from conefactor.kernels.cuda.language import (
    THREADS,
    UNROLLED,
    Body,
    Real,
    kernel,
    padded,
    unrolling,
)
from conefactor.kernels.cuda.registers import registers


@kernel
def _sweep(real: Real, K: int) -> Body:
    unroll = unrolling(K)

    def sweep(
        F: Array,
        P: Array,
        G: Array,
        l1: float,
        sweeps: int,
        momentum: float,
        out: Array,
        wide: Array,
    ) -> None:
        # Factors are transposed. G is flat: K rows of K, then a row of each coordinate's step size.
        k = int32(F.shape[0])
        i = int32(jit.grid(1))
        if K <= UNROLLED:
            g = jit.shared_memory(real, K * K + K, 16)
            for e in range(int32(jit.threadIdx.x), K * K + K, THREADS):
                g[e] = G[e]
            jit.syncthreads()
        else:
            g = G
        if i >= F.shape[1]:
            return
        f = registers(real, K)
        for c in jit.range(K, unroll=unroll):
            f[c] = F[c, i] if c < k else real(0)
        first_gain = real(0)
        left = sweeps
        while left > 0:
            gain = real(0)
            for c in jit.range(K, unroll=4):
                p = P[c, i] - l1 if c < k else real(0)
                old = f[0]
                gradient = g[c * K] * old
                for d in jit.range(1, K, unroll=unroll):
                    gradient += g[c * K + d] * f[d]
                    f[d - 1] = f[d]
                gradient -= p
                moved = fmax(old - gradient * g[K * K + c], real(0))
                gain -= (moved - old) * gradient
                f[K - 1] = moved
            if left == sweeps:
                first_gain = gain
            left = left - 1 if gain > ENOUGH * first_gain else 0
        cross = np.float64(0)
        for c in jit.range(K, unroll=unroll):
            if c < k:
                moved = fmax(f[c] + (f[c] - F[c, i]) * momentum, real(0))
                out[c, i] = moved
                wide[c, i] = moved
                cross += np.float64(moved) * P[c, i]
        wide[k, i] = cross
        wide[k + 1, i] = 1

    return sweep


def sweep(
    F: Array, P: Array, G: Array, l1: float, fixed: int, sweeps: int, momentum: float
) -> tuple[Array, Floats, float]:
    """One upload, one kernel, one product and one wait.

    The kernel also writes the result in float64, with a column of each row's share of the cross
    term and a column of ones. The Gram matrix of that holds all that the host needs.
    """
    m, k = F.shape
    real = F.dtype.type
    K = padded(k)
    table = np.zeros((K + 1, K), real)
    table[:k, :k] = G
    curvatures = table.diagonal()[fixed:k]
    np.divide(1, curvatures, out=table[K, fixed:k], where=curvatures >= np.finfo(real).tiny)
    rows = np.arange(K)[:, None]
    table[:K] = table[rows, (rows + rows.T) % K]
    out = cupy.empty((k, m), real)
    wide = cupy.empty((k + 2, m), np.float64)
    _sweep(real, K).over(m)(
        cupy.ascontiguousarray(F.T),
        cupy.ascontiguousarray(P.T, real),
        cupy.asarray(table.ravel()),
        real(l1),
        int32(sweeps),
        real(momentum),
        out,
        wide,
    )
    sums = (wide @ wide.T).get()
    return out.T, sums[:k, :k].copy(), float(sums[k, k + 1])
