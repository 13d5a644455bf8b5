"""The extreme rays among some rows, in floats, at a cost that grows with their number.

Successive projection (a pivoted QR) gives the rank and the first rays. A row outside the cone of
the rays so far is cut off by a hyperplane, and the row furthest beyond that is a new ray; a row
inside is done with. So each row meets only the rays, never all the other rows. Ties can let in a
row that is not extreme, which a last test of the rays against each other removes.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike

from conefactor.arrays import Floats, Integers
from conefactor.geometry.nearest import nearest, unit_rows

CHUNK = 4096  # rows that are projected before the rays grow
SCORES = 1 << 21  # entries of scratch space


class Span(NamedTuple):
    """Rows in an orthonormal basis of their span, and the rows that gave that basis."""

    coordinates: Floats
    pivots: Integers


def tolerance_for(dtype: DTypeLike) -> float:
    """The distance, as a share of a row's length, that rounding to this type can explain."""
    return max(1e-9, 30 * float(np.finfo(dtype).eps)) if np.dtype(dtype).kind == "f" else 1e-9


def span(rows: Floats, tol: float) -> Span:
    """No row is further from the span than ``tol`` times the longest."""
    R, order = scipy.linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)
    sizes = np.abs(R.diagonal())
    rank = int(np.count_nonzero(sizes > tol * sizes[0]))
    coordinates = np.empty((len(rows), rank))
    coordinates[order] = R[:rank].T
    return Span(coordinates, order[:rank].astype(np.intp))


def first_alike(units: Floats, tol: float) -> Integers:
    """For each row of length 1, the first row that points the same way."""
    keys = units @ np.random.default_rng(0).standard_normal(units.shape[1])
    order = np.argsort(keys)
    close = np.flatnonzero(np.diff(keys[order]) <= 10 * tol)
    gaps = np.linalg.norm(units[order[close + 1]] - units[order[close]], axis=1)
    begins = np.ones(len(units), bool)
    begins[close[gaps <= tol] + 1] = False
    first = np.empty_like(order)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(begins))[np.cumsum(begins) - 1]
    return first


def _plainly_extreme(Z: Floats, tol: float, most: float) -> Integers:
    """Rows that lead all others in their own direction, once the rows are whitened.

    With noise in many dimensions nearly every row does, and one product then replaces a
    projection on thousands of rays. The rows must lie in a plane that misses the origin.
    """
    U, R = scipy.linalg.qr(Z, mode="economic", check_finite=False)
    plane = U.sum(axis=0)
    if np.abs(U @ plane - 1).max() > 1e-6:
        return np.empty(0, np.intp)
    U = U / (U @ plane)[:, None]
    order = np.argsort(-np.einsum("ij,ij->i", U, U))
    found: list[int] = []
    step = max(8, min(SCORES // len(Z), 128))
    for start in range(0, len(Z), step):
        rows = order[start : start + step]
        scores = U[rows] @ U.T
        scores[np.arange(len(rows)), rows] = -np.inf
        normals = U[rows] - scores.max(axis=1)[:, None] * plane  # at most 0 on the other rows
        lengths = np.linalg.norm(scipy.linalg.solve_triangular(R, normals.T), axis=0)
        clear = np.vecdot(normals, U[rows]) > 2 * tol * lengths * np.linalg.norm(Z[rows], axis=1)
        found += rows[clear].tolist()
        if 4 * clear.sum() < len(rows) or len(found) > most:
            break
    return np.array(found, np.intp)


def _pruned(units: Floats, rays: Integers, sure: Integers, tol: float) -> Integers:
    doubtful = np.flatnonzero(~np.isin(rays, sure))
    inside = nearest(units[rays], units[rays[doubtful]], doubtful).distances <= tol
    for ray in rays[doubtful[inside]][::-1]:  # one by one, since two may hide each other
        others = rays[rays != ray]
        if nearest(units[others], units[[ray]]).distances[0] <= tol:
            rays = others
    return rays


def extreme_rays(rows: Span, tol: float, *, lp: bool = False, most: float = math.inf) -> Integers:
    """The numbers of the extreme rows, rising; of rows that point one way, the first.

    No row is zero, and rows that are nonnegative come scaled to sum 1. With ``lp``, each row gets
    a linear program. The search gives up, with what it has, on finding more than ``most``.
    """
    Z = rows.coordinates
    rank = len(rows.pivots)
    units = unit_rows(Z)[0]
    first = first_alike(units, tol)
    distinct = np.flatnonzero(first == np.arange(len(Z)))
    if len(distinct) == rank:
        return distinct
    if lp:
        from conefactor.geometry.cone_program import ConeProgram

        whitened = unit_rows(np.linalg.qr(units[distinct])[0])[0]  # same rays, sounder programs
        kept = distinct[ConeProgram(whitened).outside_the_rest(tol)]
        return _pruned(units, kept, kept[:0], tol)  # HiGHS's verdict is only a hint near a face

    rays = np.unique(first[rows.pivots])
    sure = None
    pending = np.setdiff1d(distinct, rays, assume_unique=True)
    while len(pending) and len(rays) <= most:
        chunk = pending[: CHUNK if sure is not None else 64]
        _, distances, normals = nearest(units[rays], units[chunk])
        outside = np.flatnonzero(distances > tol)
        pending = np.concatenate((chunk[outside], pending[len(chunk) :]))
        if sure is None:
            sure = new = rays[:0]
            if 2 * len(outside) > len(chunk):
                sure = new = distinct[_plainly_extreme(Z[distinct], tol, most)]
        elif len(outside):
            cuts = normals[outside[:: len(outside) // len(rays) + 1]]
            step = SCORES // len(pending) + 1
            candidates = Z[pending].T
            blocks = (cuts[i : i + step] @ candidates for i in range(0, len(cuts), step))
            new = pending[np.concatenate([scores.argmax(axis=1) for scores in blocks])]
        else:
            continue
        rays = np.union1d(rays, new)
        pending = pending[~np.isin(pending, new)]
    if sure is None or len(rays) == rank or len(rays) > most:
        return rays
    return _pruned(units, rays, sure, tol)
