"""A matrix cut down to what decides its nonnegative rank.

Zero rows and columns go. What is left falls into independent blocks, whose nonnegative ranks add
up. Within a block, a row that is a nonnegative mixture of others (a multiple of one, say) goes too:
it can be put back into any factorization of the rest. So can such a column.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from flint import fmpq
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from conefactor.arrays import Integers
from conefactor.clock import Clock
from conefactor.exact.result import Factors
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, equilibrate
from conefactor.geometry.rational import Numbers


@dataclass(frozen=True, eq=False)
class Block:
    """``X[rows][:, columns] = left @ core @ right.T``, where the core is a submatrix of it.

    ``left`` and ``right`` are nonnegative. They are exact if X is, and else floats. None stands
    for the identity.
    """

    rows: Integers
    columns: Integers
    core_rows: Integers
    core_columns: Integers
    core: Entries
    left: Numbers | None
    right: Numbers | None

    def expanded(self, factors: Factors, dtype: type) -> Factors:
        """The core's factors as ``float`` or ``object``, with the dropped lines put back."""
        W = _mixed(self.left, factors.W.astype(dtype))
        return Factors(W, _mixed(self.right, factors.H.T.astype(dtype)).T, factors.reason)


def _mixed(weights: Numbers | None, F: Numbers) -> Numbers:
    if weights is not None and F.dtype == object:
        return rational.product(weights, F)
    return F if weights is None else weights.astype(np.float64) @ F


def split(X: Entries, clock: Clock) -> list[Block]:
    """The blocks, smallest first. Out of time, it stops looking for mixtures."""
    m = X.shape[0]
    live = np.outer(X.floats.any(axis=1), X.floats.any(axis=0))
    support = csr_array((X.floats > 0) | (X.gaps & live))
    labels = connected_components(block_array([[None, support], [support.T, None]]))[1]
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    groups = sorted((group for group in groups if len(group) > 1), key=len)
    return [_reduced(X, group[group < m], group[group >= m] - m, clock) for group in groups]


def _reduced(X: Entries, rows: Integers, columns: Integers, clock: Clock) -> Block:
    block = X.take(rows, columns)
    # At full rank, its own lines are the best factors. Mixtures are confirmed only in rationals.
    if block.rank == min(block.shape) or block.cells is not None:
        return Block(rows, columns, rows, columns, block, None, None)
    kept_rows, left = _extreme_rows(block, block.rank, clock)
    part = block.take(kept_rows, np.arange(len(columns)))
    kept_columns, right = _extreme_rows(part.T, block.rank, clock)
    core = block.take(kept_rows, kept_columns)
    return Block(rows, columns, rows[kept_rows], columns[kept_columns], core, left, right)


class _Mixtures:
    """X's rows as points in r dimensions. Floats propose a mixture, and rationals confirm it.

    ``Cone`` is quicker on many rows, but loads Numba and cannot stop at a deadline.
    """

    def __init__(self, X: Entries, r: int, clock: Clock) -> None:
        Y, self._sizes, _ = equilibrate(X.floats)
        self.points = Y @ scipy.linalg.svd(Y, full_matrices=False)[2][:r].T
        self._basis = None if X.exact is None else rational.rank_factorization(X.exact)[0]
        self._tolerance = X.tolerance or 1e-9
        self._clock = clock

    def find(self, row: int, others: list[int]) -> Mapping[int, float | fmpq] | None:
        """Nonnegative weights that make the row from some of the others."""
        from scipy.optimize import nnls  # slow to import

        if not others or not self._clock.left:
            return None
        try:
            weights, gap = nnls(self.points[others].T, self.points[row])
        except RuntimeError:  # it did not converge
            return None
        if gap > self._tolerance * np.linalg.norm(self.points[row]):
            return None
        used = [others[i] for i in np.flatnonzero(weights > 1e-13)]
        if self._basis is None:
            shares = weights[weights > 1e-13] * self._sizes[row] / self._sizes[used]
            return dict(zip(used, shares, strict=True))
        known, wanted = (rational.take(self._basis, lines).transpose() for lines in (used, [row]))
        exact = rational.solve(known, wanted)
        if exact is None or not rational.is_nonnegative(exact):
            return None
        return dict(zip(used, exact.entries(), strict=True))


def _extreme_rows(X: Entries, r: int, clock: Clock) -> tuple[Integers, Numbers | None]:
    """Some rows, and nonnegative weights that make all of X from them."""
    m = X.shape[0]
    if m == r:
        return np.arange(m), None
    mixtures = _Mixtures(X, r, clock)
    points = mixtures.points
    # Far-out rows come first, so that most others meet only a short list of candidates.
    spread = np.linalg.qr(points / (points @ points.mean(axis=0))[:, None])[0]
    dropped = []
    kept: list[int] = []
    for row in np.argsort(-np.linalg.norm(spread, axis=1), kind="stable").tolist():
        if found := mixtures.find(row, kept):
            dropped.append((row, found))
        else:
            kept.append(row)
    for row in kept[::-1]:
        if found := mixtures.find(row, [other for other in kept if other != row]):
            kept.remove(row)
            dropped.append((row, found))
    kept.sort()
    if not dropped:
        return np.arange(m), None
    weights = np.zeros((m, len(kept)), dtype=float if X.exact is None else object)
    weights[kept, np.arange(len(kept))] = 1
    for row, found in reversed(dropped):  # a mixture uses only rows that were dropped after it
        weights[row] = sum(weights[other] * weight for other, weight in found.items())
    return np.array(kept), weights
