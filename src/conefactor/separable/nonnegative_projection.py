"""Successive nonnegative projection (Gillis 2014): anchors that need not be independent.

Take the row furthest from the cone of the picks so far, not from their span. The paper projects on
the hull of the picks and the origin. The distance from their cone is convex too, so its maximum is
also at a vertex, and it is the least-squares problem that we solve everywhere else.
"""

import numpy as np

from conefactor.fit.init.projection import USED_UP, furthest, unit_sums
from conefactor.matrix.storage.base import Matrix


def nonnegative_projection(X: Matrix, k: int, rounding: float) -> list[int]:
    """Up to k row numbers; fewer if their cone holds every row."""
    scales, lengths = unit_sums(X)
    rounding = max(rounding, 10 * USED_UP)  # dependent picks cost a digit
    left = lengths.copy()
    picks: list[int] = []
    P = W = np.zeros((len(left), 0))
    while len(picks) < k and (pick := furthest(left, lengths, rounding)) is not None:
        picks.append(pick)
        if len(picks) == k:
            break
        products = X.matmul(X.take_rows([pick]).T * scales[pick]) * scales[:, None]
        P = np.hstack((P, products))
        W = np.hstack((W, np.zeros_like(products)))
        G = P[picks]
        # Only a row whose residual leans towards the new pick gets nearer to the cone.
        moved = np.flatnonzero((products[:, 0] > W @ G[-1]) & (left > rounding * lengths))
        p = P[moved]
        W[moved] = w = X.device.least_squares(p, (G + G.T) / 2, W[moved])[0]
        left[moved] = lengths[moved] + np.einsum("ic,ic->i", w @ G - 2 * p, w)
        left[pick] = 0
    return picks
