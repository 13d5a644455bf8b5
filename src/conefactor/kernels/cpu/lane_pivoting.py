"""Block principal pivoting on eight rows at once, a row to each lane, for a small k.

A single row's few unknowns cannot fill a vector, and each of its steps waits for the one before.
Here every lane factors all of G, with a pivot's inverse of zero for each entry that it has not
chosen. A lane that is done repeats its answer, so no row depends on its neighbours.
"""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Booleans, Integers
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.jit import inlined
from conefactor.kernels.runtime.memory import Pointer, after, item, numbers, release, scratch
from conefactor.kernels.runtime.simd import (
    LANES,
    VECTOR_BYTES,
    Vector,
    greatest,
    maximum,
    where_above,
    zeros,
)

BOLD_ROUNDS = 8
ROUNDING = 4e-15  # relative to the terms of a sum, what counts as zero


class _Lanes(NamedTuple):
    """The rows' problems, and the room to solve them in. Each but L is k vectors."""

    p: Pointer[Vector]
    x: Pointer[Vector]
    chosen: Pointer[Vector]  # positive where an entry is
    inverses: Pointer[Vector]  # of the pivots
    row: Pointer[Vector]  # of L D
    L: Pointer[Vector]  # k x k


@inlined
def _slope(s: _Lanes, G: Array, c: int) -> Vector:
    slope = s.p[c]
    for d in range(len(G)):
        slope -= item(G, c, d) * s.x[d]
    return slope


@inlined
def _solve_on_chosen(s: _Lanes, G: Array, zero: Vector) -> None:
    """Solve the chosen equations for the chosen unknowns, by L D Lᵀ."""
    k = len(G)
    for a in range(k):
        own = after(s.L, a * k)
        pivot, right = zero + item(G, a, a), s.p[a]
        for b in range(a):
            rest = zero + item(G, a, b)
            for d in range(b):
                rest -= s.row[d] * s.L[b * k + d]
            s.row[b], own[b] = rest, rest * s.inverses[b]
            pivot -= rest * own[b]
            right -= own[b] * s.x[b]
        inverse = 1 / maximum(pivot, ROUNDING * item(G, a, a))
        s.inverses[a], s.x[a] = where_above(s.chosen[a], 0, inverse, 0), right
    for a in range(k - 1, -1, -1):
        x = s.x[a] * s.inverses[a]
        for b in range(k - 1, a, -1):
            x -= s.L[b * k + a] * s.x[b]
        s.x[a] = x


@inlined
def _swap(s: _Lanes, G: Array, zero: Vector) -> Vector:
    """Swap the entries that break the optimality conditions, and count them."""
    k = len(G)
    magnitude = broken = zero
    for c in range(k):
        magnitude += s.x[c] * s.x[c] * item(G, c, c)
    for c in range(k):
        slope = maximum(_slope(s, G, c), 0) if item(G, c, c) > 0 else zero
        noise = ROUNDING * ROUNDING * k * item(G, c, c) * magnitude
        enters = where_above(slope * slope, noise, 1, 0)
        stays = where_above(s.x[c], 0, 1, 0)
        broken += where_above(s.chosen[c], 0, 1 - stays, enters)
        s.chosen[c] = where_above(s.chosen[c], 0, stays, enters)
    return broken


@inlined
def _pivot(s: _Lanes, G: Array, zero: Vector) -> Vector:
    """Improve x from where it is, and keep it nonnegative. Gives zero in each optimal lane."""
    k = len(G)
    for _ in range(1 + k // 3):  # coordinate descent guesses which entries are positive
        for c in range(k):
            curvature = item(G, c, c)
            moved = s.x[c] + _slope(s, G, c) * (1 / curvature)
            s.chosen[c] = s.x[c] = maximum(moved, 0) if curvature > 0 else zero
    broken = zero
    for _ in range(BOLD_ROUNDS):
        _solve_on_chosen(s, G, zero)
        broken = _swap(s, G, zero)
        if greatest(broken) == 0:
            break
    for c in range(k):
        s.x[c] = maximum(s.x[c], 0)
    return broken


@BlockKernel
def _pivot_rows(
    queue: Integers, P: Array, G: Array, X: Array, unsolved: Booleans, rows: int
) -> None:
    m, k = P.shape
    zero = zeros(G, VECTOR_BYTES)
    p = scratch(zero, k * (k + 5))
    s = _Lanes(p, after(p, k), after(p, 2 * k), after(p, 3 * k), after(p, 4 * k), after(p, 5 * k))
    for block in claim(queue):
        for top in range(block * rows, min(m, (block + 1) * rows), LANES):
            for c in range(k):
                for lane in range(LANES):
                    i = min(top + lane, m - 1)  # the last row fills the spare lanes
                    numbers(s.p)[c * LANES + lane] = item(P, i, c)
                    numbers(s.x)[c * LANES + lane] = item(X, i, c)
            s.row[0] = _pivot(s, G, zero)
            for lane in range(min(LANES, m - top)):
                unsolved[top + lane] = numbers(s.row)[lane] != 0
                for c in range(k):
                    X[top + lane, c] = numbers(s.x)[c * LANES + lane]
    release(p)


def pivot_rows(P: Array, G: Array, X: Array) -> Integers:
    """Lower x G x / 2 - p·x over x >= 0 for each row of X, in place; the rows not yet optimal."""
    m, k = P.shape
    work = m * (k * k * (k + 30.0) + 600)
    rows = block_size(m, work, LANES)
    unsolved = np.empty(m, bool)
    _pivot_rows(-(-m // rows), work, P, G, X, unsolved, rows)
    return unsolved.nonzero()[0]
