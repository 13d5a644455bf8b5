"""A matrix cut down to what decides its nonnegative rank.

Zero rows and columns go. What is left falls into independent blocks, whose nonnegative ranks add
up. Within a block, a row that is a nonnegative mixture of others (a multiple of one, say) goes too:
it can be put back into any factorization of the rest. So can such a column.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from conefactor.exact.clock import Clock
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, equilibrate

Indices = NDArray[np.intp]
Array = NDArray[Any]  # of floats, or of ``fmpq``


@dataclass(frozen=True, eq=False)
class Block:
    """``X[rows][:, columns] = left @ core @ right.T``, where the core is a submatrix of it.

    ``left`` and ``right`` are nonnegative. They are exact if X is, and else floats. None stands
    for the identity.
    """

    rows: Indices
    columns: Indices
    core_rows: Indices
    core_columns: Indices
    core: Entries
    left: Array | None
    right: Array | None


def split(X: Entries, clock: Clock) -> list[Block]:
    """The blocks, smallest first. Out of time, it stops looking for mixtures."""
    m, support = X.shape[0], csr_array(X.floats > 0)
    labels = connected_components(block_array([[None, support], [support.T, None]]))[1]
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    groups = sorted((group for group in groups if len(group) > 1), key=len)
    return [_reduced(X, group[group < m], group[group >= m] - m, clock) for group in groups]


def _part(X: Entries, rows: Indices, columns: Indices) -> Entries:
    if (len(rows), len(columns)) == X.shape:
        return X
    exact = None if X.exact is None else rational.take(X.exact, rows, columns)
    return Entries(X.floats[np.ix_(rows, columns)], exact, X.tolerance)


def _reduced(X: Entries, rows: Indices, columns: Indices, clock: Clock) -> Block:
    block = _part(X, rows, columns)
    if block.rank == min(block.shape):  # its own rows or columns are the best factors
        return Block(rows, columns, rows, columns, block, None, None)
    kept_rows, left = _extreme_rows(block, block.rank, clock)
    part = _part(block, kept_rows, np.arange(len(columns)))
    flipped = None if part.exact is None else part.exact.transpose()
    kept_columns, right = _extreme_rows(
        Entries(part.floats.T, flipped, X.tolerance), block.rank, clock
    )
    core = _part(block, kept_rows, kept_columns)
    return Block(rows, columns, rows[kept_rows], columns[kept_columns], core, left, right)


def _extreme_rows(X: Entries, r: int, clock: Clock) -> tuple[Indices, Array | None]:
    """Some rows, and nonnegative weights that make all of X from them.

    Floats propose each mixture. If X is exact, a row stays unless rationals confirm one.
    """
    from scipy.optimize import nnls  # slow to import

    m = X.shape[0]
    if m == r:
        return np.arange(m), None
    Y, sizes, _ = equilibrate(X.floats)
    points = Y @ scipy.linalg.svd(Y, full_matrices=False)[2][:r].T
    basis = None if X.exact is None else rational.rank_factorization(X.exact)[0]

    def mixture(row: int, others: list[int]) -> dict[int, Any] | None:
        if not others or not clock.left:
            return None
        try:
            weights, gap = nnls(points[others].T, points[row])
        except RuntimeError:  # it did not converge
            return None
        if gap > (X.tolerance or 1e-9) * np.linalg.norm(points[row]):
            return None
        used = [others[i] for i in np.flatnonzero(weights > 1e-13)]
        if basis is None:
            return dict(zip(used, weights[weights > 1e-13] * sizes[row] / sizes[used], strict=True))
        known, wanted = (rational.take(basis, lines).transpose() for lines in (used, [row]))
        exact = rational.solve(known, wanted)
        if exact is None or not rational.is_nonnegative(exact):
            return None
        return dict(zip(used, exact.entries(), strict=True))

    # Far-out rows come first, so that most others meet only a short list of candidates.
    spread = np.linalg.qr(points / (points @ points.mean(axis=0))[:, None])[0]
    mixtures: dict[int, dict[int, Any]] = {}
    kept: list[int] = []
    for row in np.argsort(-np.linalg.norm(spread, axis=1), kind="stable").tolist():
        if found := mixture(row, kept):
            mixtures[row] = found
        else:
            kept.append(row)
    late = []
    for row in kept[::-1]:
        if found := mixture(row, [other for other in kept if other != row]):
            kept.remove(row)
            late.append((row, found))
    kept.sort()
    if len(kept) == m:
        return np.arange(m), None
    weights = np.zeros((m, len(kept)), dtype=float if basis is None else object)
    weights[kept, np.arange(len(kept))] = 1
    for row, found in [*late[::-1], *mixtures.items()]:
        weights[row] = sum(weights[other] * weight for other, weight in found.items())
    return np.array(kept), weights
