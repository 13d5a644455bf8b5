"""The nearest point of a cone in floats, by Lawson and Hanson's active sets with an updated QR.

``solve_weights`` solves such problems from a Gram matrix, which suits a few independent components.
A cone may have thousands of dependent generators, and membership needs the digits that a Gram
matrix squares away, so here the generators in use are kept orthogonalised.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from conefactor.arrays import Floats, Integers
from conefactor.kernels.runtime.threads import parallel_map

BLOCK_WORK = 1 << 22  # multiply-adds to a thread's share


class Nearest(NamedTuple):
    """For each point: sparse weights >= 0, their error, and a normal that separates if it can."""

    weights: scipy.sparse.csr_array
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


def nearest(generators: Floats, points: Floats, skip: Integers | None = None) -> Nearest:
    """Project points on the cone of the generators; all are rows of length 1 or 0.

    ``skip`` names for each point one generator that it may not use.
    """
    from conefactor.kernels.cones.nearest import ROUNDING, project  # it loads Numba

    r, d = generators.shape
    m = len(points)
    most = min(r, d)
    used, x = np.zeros((m, most), np.int32), np.zeros((m, most))
    G = np.array(generators, order="C")
    rest = np.array(points, order="C")
    todo = np.arange(m)
    if skip is None and 0 < r <= d and m > r:  # one product settles those inside a simplex
        used[:], x = np.arange(r), np.maximum(points @ np.linalg.pinv(G), 0)
        rest -= x @ G
        todo = np.flatnonzero(np.einsum("ij,ij->i", rest, rest) > (100 * ROUNDING) ** 2)
    skipped = np.full(m, -1) if skip is None else np.asarray(skip, np.int64)

    def solve(rows: Integers) -> None:
        left = np.ascontiguousarray(points[rows])
        where, weights = used[rows], np.zeros((len(rows), most))
        Q, L = np.empty((most, d)), np.empty((most + 1, most))
        project(G, left, skipped[rows], where, weights, Q, L)
        rest[rows] = left
        used[rows], x[rows] = where, weights

    step = BLOCK_WORK // ((r + 4 * most + 50) * (most + 1) * (d + 1)) + 1
    parallel_map(solve, [todo[i : i + step] for i in range(0, len(todo), step)])
    weights = scipy.sparse.csr_array((x.ravel(), used.ravel(), most * np.arange(m + 1)), (m, r))
    weights.eliminate_zeros()
    return Nearest(weights, np.sqrt(np.einsum("ij,ij->i", rest, rest)), rest)
