"""Exact nonnegative least squares, row by row: minimise x G x / 2 - p·x over x >= 0.

x is optimal when the gradient G x - p is zero on its positive entries and nonnegative on the rest.
Coordinate descent guesses which entries are positive. A few bold rounds then solve on that set and
swap every entry that breaks the conditions (block principal pivoting; Júdice and Pires 1994). They
can cycle, so later rounds move one entry at a time and always descend (Lawson and Hanson).
"""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.kernels.cpu.lane_pivoting import BOLD_ROUNDS, ROUNDING, pivot_rows
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.jit import inlined, lean
from conefactor.kernels.runtime.memory import Pointer, after, item, numbers, release, scratch
from conefactor.kernels.runtime.simd import LANES, VECTOR_BYTES, Vector, zeros

BY_LANES = 32  # up to this k, rows are first tried eight at a time


class _System(NamedTuple):
    """One row's problem, and the room to solve it in."""

    G: Pointer[Vector]
    p: Pointer[float]
    x: Pointer[float]
    Gx: Pointer[Vector]
    z: Pointer[float]  # the solution on the chosen entries, in their order
    chosen: Pointer[int]


@lean
def row_vectors(k: int) -> int:
    """The vectors to a row of G, with room for one more column."""
    return k // LANES + 1


@lean
def work_vectors(k: int) -> int:
    """The vectors of scratch space that ``solve_row`` needs."""
    return (k + 5) * row_vectors(k)


@lean
def _solve_on(
    G: Pointer[Vector],
    p: Pointer[float],
    k: int,
    chosen: Pointer[int],
    size: int,
    work: Pointer[Vector],
) -> None:
    """Solve the chosen equations for the chosen unknowns, by L D Lᵀ, into ``work``'s first row."""
    width = row_vectors(k)
    stride = width * LANES
    z = numbers(work)
    pivots = numbers(after(work, width))
    factors = numbers(after(work, 2 * width))
    U = after(work, 3 * width)  # rows of D Lᵀ, with the right-hand side as one more column
    g, u = numbers(G), numbers(U)
    for a in range(size):
        row = after(u, a * stride)
        source = after(g, chosen[a] * stride)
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


@inlined
def _guess(s: _System, k: int, zero: Vector) -> int:
    """Coordinate descent from x. Chooses and counts the positive entries."""
    width = row_vectors(k)
    for v in range(width):
        s.Gx[v] = zero
    for sweep in range(1 + min(k // 6, 6)):
        size = 0
        for c in range(k):
            old = s.x[c] if sweep else 0.0
            curvature = numbers(s.G)[c * (width * LANES + 1)]
            new = max(0.0, old + (s.p[c] - numbers(s.Gx)[c]) / curvature) if sweep else s.x[c]
            s.x[c] = new if curvature > 0 else 0.0
            if s.x[c] != old:
                for v in range(width):
                    s.Gx[v] += (s.x[c] - old) * s.G[c * width + v]
            s.chosen[size] = c
            size += s.x[c] > 0
    return size


@inlined
def _ratio_test(s: _System, size: int) -> tuple[float, int]:
    """How far x can go toward z and stay nonnegative, and the entry that blocks it, or -1."""
    step = 1.0
    blocking = -1
    for a in range(size):
        c = s.chosen[a]
        if s.z[a] < 0 and s.x[c] < step * (s.x[c] - s.z[a]):
            step = s.x[c] / (s.x[c] - s.z[a])
            blocking = c
    return step, blocking


@inlined
def _move(
    s: _System, k: int, size: int, step: float, blocking: int, zero: Vector
) -> tuple[int, float]:
    """Move x toward z. Entries that reach zero leave, marked -1 so that they cannot enter at once.

    Gives how many entries stay, and x's squared size by G's diagonal.
    """
    width = row_vectors(k)
    for v in range(width):
        s.Gx[v] = zero
    kept = 0
    magnitude = 0.0
    for a in range(size):
        c = s.chosen[a]
        new = s.x[c] + step * (s.z[a] - s.x[c]) if blocking >= 0 else s.z[a]
        for v in range(width):
            s.Gx[v] += new * s.G[c * width + v]
        magnitude += new * new * numbers(s.G)[c * (width * LANES + 1)]
        s.x[c] = -1.0 if c == blocking or new <= 0 else new
        s.chosen[kept] = c
        kept += s.x[c] > 0
    return kept, magnitude


@inlined
def _admit(s: _System, k: int, size: int, magnitude: float, bold: bool) -> int:
    """Choose and count more zeros of x that want to grow: all if ``bold``, or the steepest."""
    diagonal = row_vectors(k) * LANES + 1
    count = 0
    steepest = 0.0
    for c in range(k):
        slope = s.p[c] - numbers(s.Gx)[c]
        curvature = numbers(s.G)[c * diagonal]
        wants = s.x[c] == 0 and slope > 0 and curvature > 0
        if wants and slope * slope > ROUNDING * ROUNDING * k * curvature * magnitude:
            if bold:
                s.chosen[size + count] = c
                count += 1
            elif slope * slope >= steepest * curvature:
                s.chosen[size] = c
                count = 1
                steepest = slope * slope / curvature
    return count


@lean
def solve_row(
    G: Pointer[Vector],
    p: Pointer[float],
    x: Pointer[float],
    k: int,
    work: Pointer[Vector],
    chosen: Pointer[int],
    zero: Vector,
) -> bool:
    """Make x optimal, starting from where it is; whether the optimality conditions then hold.

    G is k rows of ``row_vectors(k)`` vectors. ``work`` starts out as zeros; ``chosen`` is room for
    k integers.
    """
    solution = after(work, row_vectors(k))
    s = _System(G, p, x, work, numbers(solution), chosen)
    size = _guess(s, k, zero)
    newest = -1
    for turn in range(BOLD_ROUNDS + 30 * k):
        bold = turn < BOLD_ROUNDS
        _solve_on(G, p, k, chosen, size, solution)
        step, blocking = _ratio_test(s, 0 if bold else size)
        if blocking >= 0 and blocking == newest and step == 0:
            return True  # the entry that asked to enter did so by a rounding error
        kept, magnitude = _move(s, k, size, step, blocking, zero)
        entered = _admit(s, k, kept, magnitude, bold) if blocking < 0 else 0
        if kept == size and not entered:
            return True
        for c in range(k):
            x[c] = max(x[c], 0.0)
        newest = chosen[kept] if entered and not bold else -1
        size = kept + entered
    return False


@BlockKernel
def _solve_rows(
    queue: Integers, P: Array, G: Array, X: Array, failures: Integers, rows: int
) -> None:
    m, k = P.shape
    zero = zeros(G, VECTOR_BYTES)
    width = row_vectors(k)
    count = (k + 2) * width + work_vectors(k)
    gram = scratch(zero, count)
    chosen = scratch(k, k + 1)
    p, x = numbers(after(gram, k * width)), numbers(after(gram, (k + 1) * width))
    work = after(gram, (k + 2) * width)
    for v in range(count):
        gram[v] = zero
    for c in range(k):
        for d in range(k):
            numbers(gram)[c * width * LANES + d] = item(G, c, d)
    for block in claim(queue):
        for i in range(block * rows, min(m, (block + 1) * rows)):
            for c in range(k):
                p[c], x[c] = item(P, i, c), item(X, i, c)
            failures[block] += not solve_row(gram, p, x, k, work, chosen, zero)
            for c in range(k):
                X[i, c] = x[c]
    release(gram)
    release(chosen)


def _one_by_one(P: Array, G: Array, X: Array) -> tuple[Array, int]:
    m, k = P.shape
    work = m * (k * k * (k + 150.0) + 2000)
    rows = block_size(m, work)
    failures = np.zeros(-(-m // rows), np.int64)
    _solve_rows(len(failures), work, P, G, X, failures, rows)
    return X, sum(failures.tolist())


def solve_rows(P: Array, G: Array, start: Array | None = None) -> tuple[Array, int]:
    """The optimal row for each row of P, and how many failed the optimality conditions.

    P and G are float64, and G is positive definite. A ``start`` near the answer saves rounds.
    """
    X = np.zeros(P.shape) if start is None else np.array(start, np.float64, order="C")
    if len(G) > BY_LANES:
        return _one_by_one(P, G, X)
    failures = 0
    if len(hard := pivot_rows(P, G, X)):
        X[hard], failures = _one_by_one(P[hard], G, X[hard])
    return X, failures
