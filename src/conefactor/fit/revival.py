"""Idle components: finding them, and a second life from the rows that the fit explains worst."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from conefactor.arrays import FLOAT64, Array, Floats
from conefactor.fit.rules.mu import factor_floor
from conefactor.kernels.device import CPU, gram
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.filled import filled
from conefactor.model import Factors, Model

CANDIDATES = 64  # of the smallest components are tried as the spare one, since each costs k³


def dead_components(factors: Factors) -> list[int]:
    """The components whose W or V is zero, or at the floor of multiplicative updates."""
    peaks = zip(*(F.max(axis=0).tolist() for F in factors), strict=True)
    floor = 4 * factor_floor(factors.W.dtype)
    return [c for c, pair in enumerate(peaks) if min(pair) <= floor]


class _Handover(NamedTuple):
    """Column ``spare`` of a factor, times ``move``, is added to that factor."""

    cost: float
    spare: int
    move: Array
    in_W: bool


def _handovers(
    G: Floats, other: Floats, allowance: float, fixed: int, in_W: bool
) -> Iterator[_Handover]:
    """If the factor with Gram matrix G lacks full rank, how mixes of its columns replace each."""
    root, failed = lapack.dpotrf(G)
    if not failed and (root.diagonal() ** 2 * other.diagonal()).min() > allowance:
        return
    sizes = (G.diagonal() * other.diagonal())[fixed:]
    tried = fixed + np.sort(np.argsort(sizes)[:CANDIDATES])
    # Row c asks for the mix nearest to column c, and makes that column itself useless.
    wishes = (G - np.diag(2 * G.diagonal()))[tried]
    moves = CPU.least_squares(wishes, G)[0] - np.eye(len(G))[tried]
    costs = np.vecdot(moves @ G, moves) * other.diagonal()[tried]
    for cost, c, move in zip(costs, tried.tolist(), moves, strict=True):
        yield _Handover(cost, c, move, in_W)


def without_spare(
    X: Matrix, factors: Factors, grams: tuple[Floats, Floats], allowance: float, model: Model
) -> tuple[Factors, list[int]]:
    """If W Vᵀ lacks full rank, hand one component's part to the others, and name it.

    A fit with error left and rank to spare is most often at a saddle or a poor local minimum. The
    component is the one that a nonnegative mix of the others replaces best, in W or in V, and the
    other factor takes up the difference. ``allowance`` is the squared error of an unused direction.
    """
    of_W, of_V = grams
    choices: list[_Handover] = []
    if not model.V.fixed:
        choices += _handovers(of_W, of_V, allowance, model.fixed, in_W=False)
    if not model.W.fixed:
        choices += _handovers(of_V, of_W, allowance, model.fixed, in_W=True)
    if not choices:
        return factors, []
    _, c, move, in_W = min(choices, key=lambda choice: choice.cost)
    F = factors.W if in_W else factors.V
    F = F + F[:, c : c + 1] * X.device.xp.asarray(move, F.dtype)
    return Factors(F, factors.V) if in_W else Factors(factors.W, F), [c]


def reseeded(X: Matrix, factors: Factors, dead: list[int], positive: bool) -> Factors:
    """Copies in which each dead component is what one badly fitted row has left over.

    Without penalties that lowers the squared error at once. If the rule needs a ``positive`` start,
    the other entries get a little too.
    """
    xp = X.device.xp
    W, V = (F.astype(np.float64) for F in factors)
    W[:, dead] = V[:, dead] = 0
    model = W @ xp.asarray(gram(V))
    errors = X.row_sums(2) + (W * (model - 2 * filled(X, FLOAT64).matmul(V))).sum(axis=1)
    worst = xp.argsort(-errors)[: len(dead)].tolist()
    left_over = xp.maximum(X.take_rows(worst) - W[worst] @ V.T, 0)
    for c, row, rest in zip(dead, worst, left_over, strict=False):
        size = float(xp.linalg.norm(rest)) ** 0.5 or 1.0
        W[row, c] = size
        V[:, c] = rest / size
        if positive:
            W[:, c] += size / len(W)
            V[:, c] += V[:, c].mean() / 100
    return Factors(W, V)
