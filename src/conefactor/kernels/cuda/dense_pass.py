"""One fused pass over a dense X on the GPU. The model W Vᵀ exists one entry a thread at a time.

A thread keeps a row of W and its sums in registers. Its block moves along the rows a tile at a
time, staging X and V in shared memory, so X is read once and in order whichever way it is stored.
Where rows are too few to fill the GPU, as in Xᵀ, they are cut into parts whose sums are added.
"""

import cupy
import numpy as np
from cupyx import jit
from numpy import float64, int32

from conefactor.arrays import Array, Booleans
from conefactor.kernels.cuda.beta import MEASURE, NEWTON, PRODUCT, Job, Pass, floored, formulas
from conefactor.kernels.cuda.language import (
    THREADS,
    Body,
    Real,
    blocks_for,
    kernel,
    padded,
    unrolling,
)
from conefactor.kernels.cuda.registers import registers
from conefactor.kernels.runtime.entry_loss import model_floor

ENOUGH_BLOCKS = 1024  # several for each multiprocessor of a large GPU
LEAST_SPAN = 128  # columns to a part; a multiple of every tile's depth
PITCH = THREADS + 1  # odd, so that both a row and a column of the tile spread over all banks


@kernel
def _dense_pass(real: Real, K: int, kind: int, purpose: int, outputs: int) -> Body:
    gradient_parts, distance, curvature = formulas(real, kind)
    unroll = unrolling(K)
    DEPTH = (128 if K <= 128 else 64) // np.dtype(real).itemsize  # within 48 KB of shared memory
    floor = real(model_floor(np.dtype(real)))

    def dense_pass(
        X: Array,
        scale: float,
        across: bool,
        Wt: Array,
        V: Array,
        beta: float,
        levels: Array,
        reach: Booleans,
        span: int,
        products: Array,
        tallies: Array,
        curvatures: Array,
    ) -> None:
        m = int32(X.shape[0])
        k = int32(V.shape[1])
        t = int32(jit.threadIdx.x)
        top = int32(jit.blockIdx.x) * THREADS
        i = top + t
        part = int32(jit.blockIdx.y)
        right = min(int32(X.shape[1]), (part + 1) * span)
        xs = jit.shared_memory(real, DEPTH * PITCH)
        vs = jit.shared_memory(real, DEPTH * K, 16)
        w = registers(real, K)
        numerators = registers(real, K)
        denominators = registers(real, K)
        for c in jit.range(K, unroll=unroll):
            if purpose != PRODUCT:
                w[c] = Wt[c, i] if c < k and i < m else real(0)
            numerators[c] = 0
            denominators[c] = 0
        loss = float64(0)
        strain = float64(0)
        for left in range(part * span, right, DEPTH):
            depth = min(int32(DEPTH), right - left)
            for turn in jit.range(DEPTH, unroll=8):
                # Neighbouring threads read neighbouring entries: ``across`` a row, or down.
                r = turn * (THREADS // DEPTH) + t // DEPTH if across else t
                d = t % DEPTH if across else turn
                if top + r < m and d < depth:
                    xs[d * PITCH + r] = X[top + r, left + d] * scale
            for e in range(t, depth * K, THREADS):
                vs[e] = V[left + e // K, e % K] if e % K < k else real(0)
            jit.syncthreads()
            lost = real(0)
            for d in range(depth if i < m else 0):
                x = xs[d * PITCH + t]
                if purpose == PRODUCT:
                    numerator = x
                else:
                    y = floor
                    for c in jit.range(K, unroll=unroll):
                        y += w[c] * vs[d * K + c]
                    if purpose == NEWTON:
                        y = floored(x, y, levels[i])
                        if not reach[left + d]:  # V's row is zero, so let the entry be fitted
                            x = real(1)
                            y = real(1)
                    numerator, denominator = gradient_parts(x, y, beta)
                    if purpose >= MEASURE:
                        lost += distance(x, y, numerator, denominator, beta)
                    if purpose == NEWTON:
                        strain += (x / y) * (x / y)
                        curvatures[left + d, i] = curvature(y, numerator, denominator, beta)
                for c in jit.range(K, unroll=unroll):
                    if outputs > 0:
                        numerators[c] += numerator * vs[d * K + c]
                    if outputs > 1:
                        denominators[c] += denominator * vs[d * K + c]
            loss += lost
            jit.syncthreads()
        if i < m:
            for c in jit.range(K, unroll=unroll):
                if outputs > 0 and c < k:
                    products[part, c, i] = numerators[c]
                if outputs > 1 and c < k:
                    products[part, k + c, i] = denominators[c]
            if purpose >= MEASURE:
                tallies[part, 0, i] = loss
                tallies[part, 1, i] = strain

    return dense_pass


def dense_pass(X: Array, scale: float, W: Array | None, V: Array, job: Job) -> Pass:
    """A pass over ``scale * X`` in V's dtype. Its curvatures are transposed."""
    m, n = X.shape
    k = V.shape[1]
    real = V.dtype.type
    wanted = max(ENOUGH_BLOCKS // blocks_for(m), 1)
    span = -(-n // (wanted * LEAST_SPAN)) * LEAST_SPAN
    parts = -(-n // span)
    newton = job.purpose == NEWTON
    products = cupy.empty((parts, job.outputs * k, m), real)
    tallies = cupy.empty((parts, 2, m if job.purpose >= MEASURE else 0))
    curvatures = cupy.empty((n, m if newton else 0))
    V = cupy.ascontiguousarray(V)
    run = _dense_pass(real, padded(k), job.kind, job.purpose, job.outputs)
    run.over(m, parts)(
        X,
        np.promote_types(X.dtype, real).type(scale),
        abs(X.strides[1]) <= abs(X.strides[0]),
        V if W is None else cupy.ascontiguousarray(W.T, real),
        V,
        real(job.beta),
        job.levels if newton else False,
        V.any(axis=1) if newton else False,
        int32(span),
        products,
        tallies,
        curvatures,
    )
    products, tallies = (A[0] if parts == 1 else A.sum(axis=0) for A in (products, tallies))
    return Pass(products, tallies[0], tallies[1], curvatures)
