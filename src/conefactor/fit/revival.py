"""Idle components: finding them, and a second life from the rows that the fit explains worst."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from conefactor.fit.rules.mu import factor_floor
from conefactor.fit.solve_weights import least_squares
from conefactor.kernels.device import CPU
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.filled import filled

CANDIDATES = 64  # of the smallest components are tried as the spare one, since each costs k³


def dead_components(X: Matrix, W: Any, V: Any) -> list[int]:
    """The components whose W or V is zero, or at the floor of multiplicative updates."""
    least = X.device.xp.minimum(W.max(axis=0), V.max(axis=0)).tolist()
    floor = 4 * factor_floor(W.dtype)
    return [c for c, largest in enumerate(least) if largest <= floor]


def without_spare(
    X: Matrix, pair: list[Any], grams: tuple[Any, Any], allowance: float, fixed: int
) -> list[int]:
    """If W Vᵀ lacks full rank, hand one component's part to the others, and name it.

    A fit with error left and rank to spare is most often at a saddle or a poor local minimum. The
    component is the one that a nonnegative mix of the others replaces best, in W or in V, and the
    pair's other factor is replaced. ``allowance`` is the squared error of an unused direction.
    """
    choices: list[tuple[float, int, int, Any]] = []
    for side in (1,) if fixed else (0, 1):  # a mix in W would change V's fixed columns
        G, other = grams[side], grams[1 - side]
        root, failed = lapack.dpotrf(G)
        if failed or (root.diagonal() ** 2 * other.diagonal()).min() <= allowance:
            sizes = (G.diagonal() * other.diagonal())[fixed:]
            tried = fixed + np.sort(np.argsort(sizes)[:CANDIDATES])
            # Row c asks for the mix nearest to column c, and makes that column itself useless.
            wishes = (G - np.diag(2 * G.diagonal()))[tried]
            moves = least_squares(CPU, wishes, G)[0] - np.eye(len(G))[tried]
            costs = np.vecdot(moves @ G, moves) * other.diagonal()[tried]
            choices += zip(costs, tried.tolist(), [side] * len(tried), moves, strict=True)
    if not choices:
        return []
    _, c, side, move = min(choices, key=lambda choice: choice[0])
    F = pair[1 - side]
    pair[1 - side] = F + F[:, c : c + 1] * X.device.xp.asarray(move, F.dtype)
    return [c]


def reseeded(X: Matrix, W: Any, V: Any, dead: list[int], positive: bool) -> list[Any]:
    """Copies in which each dead component is what one badly fitted row has left over.

    Without penalties that lowers the squared error at once. If the rule needs a ``positive`` start,
    the other entries get a little too.
    """
    xp = X.device.xp
    W, V = W.astype(np.float64), V.astype(np.float64)
    W[:, dead] = V[:, dead] = 0
    model = W @ xp.asarray(X.gram(V))
    errors = X.row_sums(2) + (W * (model - 2 * filled(X, W.dtype).matmul(V))).sum(axis=1)
    worst = xp.argsort(-errors)[: len(dead)].tolist()
    left_over = xp.maximum(X.take_rows(worst) - W[worst] @ V.T, 0)
    for c, row, rest in zip(dead, worst, left_over, strict=False):
        size = float(xp.linalg.norm(rest)) ** 0.5 or 1.0
        W[row, c], V[:, c] = size, rest / size
        if positive:
            W[:, c] += size / len(W)
            V[:, c] += V[:, c].mean() / 100
    return [W, V]
