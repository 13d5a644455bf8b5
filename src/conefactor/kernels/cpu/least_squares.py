"""Exact nonnegative least squares, row by row: minimise x G x / 2 - p·x over x >= 0.

x is optimal when the gradient G x - p is zero on its positive entries and nonnegative on the rest.
Coordinate descent guesses which entries are positive. A few bold rounds then solve on that set and
swap every entry that breaks the conditions (block principal pivoting; Júdice and Pires 1994). They
can cycle, so later rounds move one entry at a time and always descend (Lawson and Hanson).
"""

from typing import Any

import numpy as np

from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.jit import lean
from conefactor.kernels.runtime.memory import after, item, numbers, release, scratch
from conefactor.kernels.runtime.simd import zeros

LANES = 8  # G's rows are padded to whole vectors of this many float64
VECTOR_BYTES = 8 * LANES
BOLD_ROUNDS = 8
ROUNDING = 4e-15  # relative to the terms of a sum, what counts as zero


@lean
def row_vectors(k: int) -> int:
    """The vectors to a row of G, with room for one more column."""
    return k // LANES + 1


@lean
def work_vectors(k: int) -> int:
    """The vectors of scratch space that ``solve_row`` needs."""
    return (k + 5) * row_vectors(k)


@lean
def _solve_on(G: Any, p: Any, k: int, chosen: Any, size: int, work: Any) -> None:
    """Solve the chosen equations for the chosen unknowns, by L D Lᵀ, into ``work``'s first row."""
    width = row_vectors(k)
    stride = width * LANES
    z, pivots, factors = numbers(work), numbers(after(work, width)), numbers(after(work, 2 * width))
    U = after(work, 3 * width)  # rows of D Lᵀ, with the right-hand side as one more column
    g, u = numbers(G), numbers(U)
    for a in range(size):
        row, source = after(u, a * stride), after(g, chosen[a] * stride)
        for b in range(a, size):
            row[b] = source[chosen[b]]
        row[size] = p[chosen[a]]
    for a in range(size):
        least = ROUNDING * u[a * stride + a]
        for b in range(a):
            factors[b] = u[b * stride + a] * pivots[b]
        for v in range(a // LANES, size // LANES + 1):
            rest = U[a * width + v]
            for b in range(a):
                rest -= factors[b] * U[b * width + v]
            U[a * width + v] = rest
        pivots[a] = 1 / max(u[a * stride + a], least)
        z[a] = u[a * stride + size]
    for a in range(size - 1, -1, -1):
        z[a] *= pivots[a]
        for b in range(a):
            z[b] -= u[b * stride + a] * z[a]


@lean
def solve_row(G: Any, p: Any, x: Any, k: int, work: Any, chosen: Any, zero: Any) -> bool:
    """Make x optimal, starting from where it is; whether the optimality conditions then hold.

    G is k rows of ``row_vectors(k)`` vectors. ``work`` starts out as zeros; ``chosen`` is room for
    k integers.
    """
    width = row_vectors(k)
    g, diagonal = numbers(G), width * LANES + 1
    pulls, work = work, after(work, width)  # G x
    pull, z = numbers(pulls), numbers(work)
    for v in range(width):
        pulls[v] = zero
    size = 0
    for sweep in range(1 + min(k // 6, 6)):
        size = 0
        for c in range(k):
            old, curvature = x[c] if sweep else 0.0, g[c * diagonal]
            new = max(0.0, old + (p[c] - pull[c]) / curvature) if sweep else x[c]
            x[c] = new if curvature > 0 else 0.0
            if x[c] != old:
                for v in range(width):
                    pulls[v] += (x[c] - old) * G[c * width + v]
            chosen[size] = c
            size += x[c] > 0
    newest = -1
    for turn in range(BOLD_ROUNDS + 30 * k):
        _solve_on(G, p, k, chosen, size, work)
        bold, step, blocking = turn < BOLD_ROUNDS, 1.0, -1
        for a in range(size):
            c = chosen[a]
            if not bold and z[a] < 0 and x[c] < step * (x[c] - z[a]):
                step, blocking = x[c] / (x[c] - z[a]), c
        if blocking >= 0 and blocking == newest and step == 0:
            return True  # the entry that asked to enter did so by a rounding error
        for v in range(width):
            pulls[v] = zero
        kept, size, magnitude = size, 0, 0.0
        for a in range(kept):
            c = chosen[a]
            new = x[c] + step * (z[a] - x[c]) if blocking >= 0 else z[a]
            for v in range(width):
                pulls[v] += new * G[c * width + v]
            magnitude += new * new * g[c * diagonal]
            x[c] = -1.0 if c == blocking or new <= 0 else new  # -1: it may not enter again now
            chosen[size] = c
            size += x[c] > 0
        settled, newest, steepest = size == kept, -1, 0.0
        for c in range(k):
            slope, curvature = p[c] - pull[c], g[c * diagonal]
            wants = x[c] == 0 and slope > 0 and curvature > 0 and blocking < 0
            x[c] = max(x[c], 0.0)
            if wants and slope * slope > ROUNDING * ROUNDING * k * curvature * magnitude:
                settled = False
                if bold:
                    chosen[size] = c
                    size += 1
                elif slope * slope >= steepest * curvature:
                    newest, steepest = c, slope * slope / curvature
        if settled:
            return True
        if newest >= 0:
            chosen[size] = newest
            size += 1
    return False


@BlockKernel
def _solve_rows(queue: Any, P: Any, G: Any, X: Any, failures: Any, rows: int) -> None:
    m, k = P.shape
    zero, width = zeros(G, VECTOR_BYTES), row_vectors(k)
    count = (k + 2) * width + work_vectors(k)
    gram, chosen = scratch(zero, count), scratch(k, k + 1)
    p, x = numbers(after(gram, k * width)), numbers(after(gram, (k + 1) * width))
    for v in range(count):
        gram[v] = zero
    for c in range(k):
        for d in range(k):
            numbers(gram)[c * width * LANES + d] = item(G, c, d)
    for block in claim(queue):
        for i in range(block * rows, min(m, (block + 1) * rows)):
            for c in range(k):
                p[c], x[c] = item(P, i, c), item(X, i, c)
            failures[block] += not solve_row(
                gram, p, x, k, after(gram, (k + 2) * width), chosen, zero
            )
            for c in range(k):
                X[i, c] = x[c]
    release(gram)
    release(chosen)


def solve_rows(P: Any, G: Any, start: Any = None) -> tuple[Any, int]:
    """The optimal row for each row of P, and how many failed the optimality conditions.

    P and G are float64, and G is positive definite. A ``start`` near the answer saves rounds.
    """
    m, k = P.shape
    X = np.zeros((m, k)) if start is None else np.array(start, np.float64, order="C")
    work = m * (k * k * (k + 150.0) + 2000)
    rows = block_size(m, work)
    failures = np.zeros(-(-m // rows), np.int64)
    _solve_rows(len(failures), work, P, G, X, failures, rows)
    return X, sum(failures.tolist())
