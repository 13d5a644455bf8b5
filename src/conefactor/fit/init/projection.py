"""Successive projection (Araújo et al. 2001): rows of X that span a wide cone.

Scale the rows to sum 1, take the longest, project it out of the rest, and repeat. The projections
are never formed: one product with X for each pick keeps their lengths up to date.
"""

import numpy as np

from conefactor.arrays import Array
from conefactor.matrix.storage.base import Matrix, Operator

USED_UP = 1e-13  # of its squared length, what rounding leaves of a row in the span of the picks


def unit_sums(X: Matrix) -> tuple[Array, Array]:
    """The scales that make rows sum to 1 (0 for a zero row), and their squared lengths then."""
    sums = X.row_sums(1)
    scales = 1 / X.device.xp.where(sums > 1e-150, sums, np.inf)
    return scales, X.row_sums(2) * scales * scales


def furthest(left: Array, lengths: Array, rounding: float) -> int | None:
    """The row with the most of its squared length left; None if all are used up.

    Of rows that tie, the longest is a vertex and the others may not be. Equal rows give the first.
    """
    slack = rounding * lengths
    left = left * (left > slack)
    if not (most := left.max()):
        return None
    tied = lengths * ((left > 0) & (left >= most - slack))
    return int((tied >= tied.max() * (1 - rounding)).argmax())


def successive_projection(
    X: Matrix, k: int, filled: Operator | None = None, rounding: float = USED_UP
) -> list[int]:
    """Up to k row numbers; fewer if the rank is lower. X with gaps comes ``filled`` too."""
    xp = X.device.xp
    scales, lengths = unit_sums(X)
    left = lengths.copy()
    basis = xp.zeros((min(k, *X.shape), X.shape[1]))
    picks: list[int] = []
    for c in range(len(basis)):
        if (pick := furthest(left, lengths, rounding)) is None:
            break
        direction = X.take_rows([pick])[0]
        for _ in range(2):  # twice, or rounding errors build up
            direction -= (basis[:c] @ direction) @ basis[:c]
        basis[c] = direction / max(float(xp.linalg.norm(direction)), 1e-300)
        left -= ((filled or X).matmul(basis[c, :, None])[:, 0] * scales) ** 2
        left[pick] = 0
        picks.append(pick)
    return picks
