"""``kernels/cpu/least_squares.py`` on the GPU: one thread solves a row, by the same pivoting.

Symmetric matrices are packed, as their lower triangles row by row. An array has one column for
each row of the problem, so that the threads of a warp read neighbouring numbers.
"""

from collections.abc import Callable

import cupy
import numpy as np
from cupy import fmax
from cupyx import jit
from numpy import float64, int32

from conefactor.arrays import Array, Booleans, Integers
from conefactor.kernels.cpu.lane_pivoting import BOLD_ROUNDS, ROUNDING
from conefactor.kernels.cuda.language import (
    SCRATCH,
    Body,
    device_rawkernel,
    kernel,
    multiprocessors,
    padded,
)
from conefactor.kernels.cuda.registers import registers

TOLERANCE = float64(ROUNDING)
STACK = 5 * 8 + 4  # bytes that a thread keeps for each unknown: five float64 arrays and one int32
GIVEN_STACK = 1024  # bytes that CUDA reserves for every thread from the start


@device_rawkernel
def at(a: int, b: int) -> int:
    # The place of an entry in a packed matrix.
    return (a * (a + 1) >> 1) + b if a >= b else (b * (b + 1) >> 1) + a


def _row_solver(K: int) -> Callable[..., bool]:
    @device_rawkernel
    def solve_on(
        G: Array, own: int, p: Array, chosen: Integers, size: int32, L: Array, t: int, z: Array
    ) -> None:
        # The chosen equations for the chosen unknowns, by L D Lᵀ in column t of L.
        row = registers(float64, K)
        pivots = registers(float64, K)
        for a in range(size):
            curvature = G[at(chosen[a], chosen[a]), own]
            pivot = curvature
            z[a] = p[chosen[a]]
            for b in range(a):
                rest = G[at(chosen[a], chosen[b]), own]
                first = at(b, 0)
                for q in range(b):
                    rest -= row[q] * L[first + q, t]
                row[b] = rest
                factor = rest * pivots[b]
                L[at(a, b), t] = factor
                pivot -= rest * factor
                z[a] -= factor * z[b]
            pivots[a] = 1 / fmax(pivot, TOLERANCE * curvature)
        for a in range(size):
            z[a] *= pivots[a]
        for a in range(size - 1, 0, -1):
            for b in range(a):
                z[b] -= L[at(a, b), t] * z[a]

    @device_rawkernel
    def solve_row(G: Array, own: int, p: Array, x: Array, k: int, L: Array, t: int) -> bool:
        z = registers(float64, K)
        chosen = registers(int32, K)
        size = int32(0)
        for _ in range(1 + min(k // 6, 6)):
            size = int32(0)
            for c in range(k):
                slope = p[c]
                for d in range(k):
                    slope -= G[at(c, d), own] * x[d]
                curvature = G[at(c, c), own]
                x[c] = fmax(x[c] + slope / curvature, float64(0)) if curvature > 0 else float64(0)
                chosen[size] = c
                size += int32(x[c] > 0)
        newest = -1
        for turn in range(BOLD_ROUNDS + 30 * k):
            solve_on(G, own, p, chosen, size, L, t, z)
            bold = turn < BOLD_ROUNDS
            step = float64(1)
            blocking = -1
            for a in range(size):
                c = chosen[a]
                if not bold and z[a] < 0 and x[c] < step * (x[c] - z[a]):
                    step = x[c] / (x[c] - z[a])
                    blocking = c
            if blocking >= 0 and blocking == newest and step == 0:
                return True  # the entry that asked to enter did so by a rounding error
            magnitude = float64(0)
            for a in range(size):
                c = chosen[a]
                if blocking >= 0:
                    z[a] = x[c] + step * (z[a] - x[c])
                magnitude += z[a] * z[a] * G[at(c, c), own]
                x[c] = float64(-1) if c == blocking or z[a] <= 0 else z[a]  # -1: it stays out
            settled = True
            newest = -1
            steepest = float64(0)
            for c in range(k):
                curvature = G[at(c, c), own]
                if x[c] < 0:
                    settled = False
                elif x[c] == 0 and curvature > 0 and blocking < 0:
                    slope = p[c]
                    for a in range(size):
                        slope -= G[at(c, chosen[a]), own] * z[a]
                    gain = slope * slope / curvature
                    if slope > 0 and gain > TOLERANCE * TOLERANCE * k * magnitude:
                        settled = False
                        if bold:
                            x[c] = -2  # it enters
                        elif gain >= steepest:
                            newest = c
                            steepest = gain
            size = int32(0)
            for c in range(k):
                chosen[size] = c
                size += int32(x[c] > 0 or x[c] == -2 or c == newest)
                x[c] = fmax(x[c], float64(0))
            if settled:
                return True
        return False

    return solve_row


@kernel
def _solve_rows(K: int) -> Body:
    solve_row = _row_solver(K)

    def solve_rows(
        P: Array, G: Array, X: Array, unsolved: Booleans, relative: bool, L: Array
    ) -> None:
        k = int32(P.shape[0])
        t = int32(jit.grid(1))
        p = registers(float64, K)
        x = registers(float64, K)
        if t >= L.shape[1]:
            return
        for i in range(t, int32(P.shape[1]), int32(L.shape[1])):
            if unsolved[i]:
                own = i if G.shape[1] > 1 else 0
                for c in range(k):
                    x[c] = X[c, i]
                for c in range(k):
                    p[c] = P[c, i]
                    if relative:
                        for d in range(k):
                            p[c] += G[at(c, d), own] * x[d]
                        P[c, i] = p[c]
                unsolved[i] = not solve_row(G, own, p, x, k, L, t)
                for c in range(k):
                    X[c, i] = x[c]

    return solve_rows


def stack_bytes(k: int) -> int:
    """What a launch adds to the stacks that CUDA keeps for all the threads a GPU can hold."""
    count, threads = multiprocessors()
    return count * threads * max(STACK * padded(k) - GIVEN_STACK, 0)


def solve_columns(P: Array, G: Array, X: Array, unsolved: Booleans, relative: bool) -> None:
    """Make each ``unsolved`` column of X optimal, and clear its flag if that succeeds.

    G has one packed column for all, or one for each. If P is ``relative`` to the start, G X is
    first added to it in place. All arrays are contiguous.
    """
    k, m = P.shape
    L = cupy.empty((len(G), min(m, SCRATCH // (8 * len(G)))), float64)
    _solve_rows(padded(k)).spread_over(L.shape[1])(P, G, X, unsolved, relative, L)


def solve_rows(P: Array, G: Array, start: Array | None = None) -> tuple[Array, int]:
    """As on the CPU; G is on the host."""
    m, k = P.shape
    X = cupy.zeros((k, m)) if start is None else start.T.astype(float64, order="C")
    packed = cupy.asarray(G[np.tril_indices(k)][:, None])
    unsolved = cupy.ones(m, bool)
    solve_columns(cupy.ascontiguousarray(P.T), packed, X, unsolved, False)
    return X.T, int(unsolved.sum())
