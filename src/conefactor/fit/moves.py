"""Moves out of a local minimum: one component is freed, and given new work.

The one freed is dead, or else the one that a nonnegative mix of the others replaces best; they take
over its part. It then becomes half of the component that gains most from being split in two, or
what the worst-fitted row has left over. Least squares chooses the moves, with X scaled so that the
loss's noise is about even, and the loop then judges them by the loss itself.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from conefactor.arrays import FLOAT64, Array, Floats
from conefactor.fit.redundancy import even_grams, even_scales
from conefactor.fit.rules.mu import factor_floor
from conefactor.kernels.device import CPU, gram, to_host
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.filled import filled
from conefactor.model import FROBENIUS, Factors, Model

POWER_STEPS = 2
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


def _handovers(G: Floats, other: Floats, fixed: int, in_W: bool) -> Iterator[_Handover]:
    """How mixes of the columns of the factor with Gram matrix G replace each of them."""
    sizes = (G.diagonal() * other.diagonal())[fixed:]
    tried = fixed + np.sort(np.argsort(sizes)[:CANDIDATES])
    # Row c asks for the mix nearest to column c, and makes that column itself useless.
    wishes = (G - np.diag(2 * G.diagonal()))[tried]
    moves = CPU.least_squares(wishes, G)[0] - np.eye(len(G))[tried]
    costs = np.vecdot(moves @ G, moves) * other.diagonal()[tried]
    for cost, c, move in zip(costs, tried.tolist(), moves, strict=True):
        yield _Handover(cost, c, move, in_W)


def lacks_rank(grams: tuple[Floats, Floats], allowance: float) -> bool:
    """Whether some direction of W Vᵀ explains no more than this squared error."""
    for G, other in grams, grams[::-1]:
        root, failed = lapack.dpotrf(G)
        if failed or (root.diagonal() ** 2 * other.diagonal()).min() <= allowance:
            return True
    return False


def freed(X: Matrix, factors: Factors, model: Model, skipped: int) -> tuple[Factors, int] | None:
    """Copies in which the others have taken over one component's part, and that component.

    It is the cheapest to free, after so many have been skipped. A mix in one factor replaces it,
    and the other factor takes up the difference.
    """
    of_W, of_V = even_grams(factors, model.loss)
    choices: list[_Handover] = []
    if not model.V.fixed:
        choices += _handovers(of_W, of_V, model.fixed, in_W=False)
    if not model.W.fixed:
        choices += _handovers(of_V, of_W, model.fixed, in_W=True)
    cheapest: dict[int, _Handover] = {}
    for choice in sorted(choices, key=lambda choice: choice.cost):
        cheapest.setdefault(choice.spare, choice)
    if len(cheapest) <= skipped:
        return None
    _, c, move, in_W = list(cheapest.values())[skipped]
    xp = X.device.xp
    F = factors.W if in_W else factors.V
    F = xp.maximum(F + F[:, c : c + 1] * xp.asarray(move, F.dtype), 0)
    return Factors(F, factors.V.copy()) if in_W else Factors(factors.W.copy(), F), c


class Splits:
    """How each component is best split in two, and their ``order`` by what that gains.

    The halves w (1 ± a) / 2 and v (1 ± t b) add t (w a)(v b)ᵀ to the model, and are nonnegative if
    a, b and t are at most 1 in size. Power steps on the residual find a and b for all at once.
    """

    def __init__(self, X: Matrix, factors: Factors, model: Model, rng: np.random.Generator) -> None:
        xp = self._xp = X.device.xp
        W, V = (xp.asarray(F, order="F") for F in factors)  # sums of columns are quicker so
        rows, columns = (
            xp.asarray((s / s.min()) ** 2, W.dtype)[:, None]
            for s in even_scales(Factors(W, V), model.loss)
        )
        self._b = xp.asarray(rng.random(V.shape[::-1], np.float32) - 0.5, V.dtype).T
        for _ in range(POWER_STEPS):
            self._a = self._bounded(rows * _residual(X, W, V, columns * V * self._b), W)
            slopes = columns * _residual(X.T, V, W, rows * W * self._a)
            self._b = self._bounded(slopes.copy(), V)
        gains = self._sums(slopes, V * self._b)
        sizes = self._sums(W * self._a, rows * W * self._a) * self._sums(
            V * self._b, columns * V * self._b
        )
        self._t = np.minimum(gains / (sizes + 1e-300), 1)
        gains = self._t * (gains - self._t * sizes / 2)
        self.order = [c for c in np.argsort(-gains).tolist() if c >= model.fixed]

    def _sums(self, A: Array, B: Array) -> Floats:
        return to_host(self._xp.einsum("ic,ic->c", A, B)).astype(np.float64)

    def _bounded(self, A: Array, F: Array) -> Array:
        """A's columns, centred and scaled with F's as weights, and held within ±1. A is used up."""
        xp, tiny = self._xp, np.finfo(F.dtype).tiny
        masses = F.sum(axis=0) + tiny
        A -= xp.einsum("ic,ic->c", A, F) / masses
        A /= (xp.einsum("ic,ic->c", A * A, F) / masses) ** 0.5 + 1e-18
        return xp.minimum(xp.maximum(A, -1, out=A), 1)

    def split(self, factors: Factors, whole: int, spare: int) -> Factors:
        """Split a component into itself and the spare one, in place."""
        W, V = factors
        a, b = self._a[:, whole], self._b[:, whole] * (0.9 * max(float(self._t[whole]), 0.3))
        W[:, spare], W[:, whole] = W[:, whole] * (1 - a) / 2, W[:, whole] * (1 + a) / 2
        V[:, spare], V[:, whole] = V[:, whole] * (1 - b), V[:, whole] * (1 + b)
        return factors


def _residual(X: Matrix, W: Array, V: Array, U: Array) -> Array:
    """``(X - W Vᵀ) @ U``, over the observed entries."""
    if not X.complete:
        return X.residual_product(W, V, U, FROBENIUS)[0]
    return X.device.xp.asarray(X.matmul(U), order="F") - ((U.T @ V) @ W.T).T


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
