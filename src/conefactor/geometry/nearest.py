"""The nearest point of a cone in floats, by Lawson and Hanson's active sets with an updated QR.

``fit.weights`` solves such problems from a Gram matrix, which suits a few independent components.
A cone may have thousands of dependent generators, and membership needs the digits that a Gram
matrix squares away, so here the generators in use are kept orthogonalised.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from conefactor.geometry.rational import Floats
from conefactor.kernels.runtime.jit import kernel, subroutine
from conefactor.kernels.runtime.threads import parallel_map

ROUNDING = 1e-14  # an angle or a distance under this is none, among vectors of length 1
BLOCK_WORK = 1 << 22  # multiply-adds to a thread's share


class Nearest(NamedTuple):
    """For each point: sparse weights >= 0, their error, and a normal that separates if it can."""

    weights: Any
    distances: Floats
    normals: Floats


def unit_rows(A: Floats) -> tuple[Floats, Floats]:
    """A's rows at length 1, and their lengths. A zero row counts as having length 1."""
    largest = np.maximum(A.max(axis=1), -A.min(axis=1))  # squares could overflow
    largest[largest == 0] = 1
    units = np.divide(A, largest[:, None], order="C")
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", units, units)), 1)
    units /= lengths[:, None]
    return units, largest * lengths


@subroutine
def _dot(A: Any, a: int, B: Any, b: int) -> float:
    total = 0.0
    for j in range(A.shape[1]):
        total += A[a, j] * B[b, j]
    return total


@subroutine
def _take_out(Q: Any, size: int, A: Any, a: int, shares: Any, s: int) -> None:
    """Make row a of A orthogonal to Q's first rows, and add what it loses to row s of shares."""
    for b in range(size):
        share = _dot(Q, b, A, a)
        shares[s, b] += share
        for j in range(A.shape[1]):
            A[a, j] -= share * Q[b, j]


@subroutine
def _drop(Q: Any, L: Any, size: int, place: int) -> None:
    """Delete a row of the triangle L, and mend L Q by rotations. L's last row is the point's."""
    for a in range(place, size - 1):
        for b in range(a + 2):
            L[a, b] = L[a + 1, b]
    for a in range(place, size - 1):
        length = (L[a, a] ** 2 + L[a, a + 1] ** 2) ** 0.5
        cos, sin = L[a, a] / length, L[a, a + 1] / length
        for row in range(a, size):
            b = row if row < size - 1 else len(L) - 1
            L[b, a], L[b, a + 1] = (
                cos * L[b, a] + sin * L[b, a + 1],
                cos * L[b, a + 1] - sin * L[b, a],
            )
        for j in range(Q.shape[1]):
            Q[a, j], Q[a + 1, j] = (
                cos * Q[a, j] + sin * Q[a + 1, j],
                cos * Q[a + 1, j] - sin * Q[a, j],
            )


@kernel
def _project(G: Any, rest: Any, skip: Any, used: Any, x: Any, Q: Any, L: Any, z: Any) -> None:
    """``rest`` comes in as the points and leaves as what the weights x on ``used`` leave over.

    The generators in use are L Q, with Q orthonormal and L lower triangular.
    """
    most, d = Q.shape
    for i in range(len(rest)):
        size = 0
        for _ in range(100 + 20 * most):
            distance = _dot(rest, i, rest, i) ** 0.5
            newest, steepest = -1, ROUNDING * distance
            for g in range(len(G) if size < most and distance > ROUNDING else 0):
                slope = _dot(G, g, rest, i)
                if slope > steepest and g != skip[i]:
                    newest, steepest = g, slope
            if newest < 0:
                break
            for j in range(d):
                Q[size, j] = G[newest, j]
            for b in range(size):
                L[size, b] = 0
            for _ in range(2):  # twice, or rounding errors build up
                _take_out(Q, size, Q, size, L, size)
            L[size, size] = _dot(Q, size, Q, size) ** 0.5
            for j in range(d):
                Q[size, j] /= L[size, size]
            used[i, size], x[i, size], L[most, size] = newest, 0, 0
            size += 1
            _take_out(Q, size, rest, i, L, most)
            while True:
                step, blocking = 1.0, -1
                for a in range(size - 1, -1, -1):
                    total = L[most, a]
                    for b in range(a + 1, size):
                        total -= z[b] * L[b, a]
                    z[a] = total / L[a, a]
                    if z[a] < 0 and x[i, a] <= step * (x[i, a] - z[a]):
                        step, blocking = x[i, a] / (x[i, a] - z[a]), a
                for a in range(size):
                    x[i, a] = max(0.0, x[i, a] + step * (z[a] - x[i, a]))
                if blocking < 0:
                    break
                _drop(Q, L, size, blocking)
                size -= 1
                for a in range(blocking, size):
                    used[i, a], x[i, a] = used[i, a + 1], x[i, a + 1]
                x[i, size] = 0
                for j in range(d):
                    rest[i, j] += L[most, size] * Q[size, j]
            _take_out(Q, size, rest, i, L, most)


def nearest(generators: Floats, points: Floats, skip: Any = None) -> Nearest:
    """Project points on the cone of the generators; all are rows of length 1 or 0.

    ``skip`` names for each point one generator that it may not use.
    """
    (r, d), m = generators.shape, len(points)
    most = min(r, d)
    used, x = np.zeros((m, most), np.int32), np.zeros((m, most))
    G, rest = np.array(generators, order="C"), np.array(points, order="C")
    todo = np.arange(m)
    if skip is None and 0 < r <= d and m > r:  # one product settles those inside a simplex
        used[:], x = np.arange(r), np.maximum(points @ np.linalg.pinv(G), 0)
        rest -= x @ G
        todo = np.flatnonzero(np.einsum("ij,ij->i", rest, rest) > (100 * ROUNDING) ** 2)
    skipped = np.full(m, -1) if skip is None else np.asarray(skip, np.int64)

    def solve(rows: Any) -> None:
        left, where = np.ascontiguousarray(points[rows]), used[rows]
        weights = np.zeros((len(rows), most))
        work = np.empty((most, d)), np.empty((most + 1, most)), np.empty(most)
        _project(G, left, skipped[rows], where, weights, *work)
        rest[rows], used[rows], x[rows] = left, where, weights

    step = BLOCK_WORK // ((r + 4 * most + 50) * (most + 1) * (d + 1)) + 1
    parallel_map(solve, [todo[i : i + step] for i in range(0, len(todo), step)])
    weights = scipy.sparse.csr_array((x.ravel(), used.ravel(), most * np.arange(m + 1)), (m, r))
    weights.eliminate_zeros()
    return Nearest(weights, np.sqrt(np.einsum("ij,ij->i", rest, rest)), rest)
