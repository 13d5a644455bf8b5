"""A start for the exact weights under a loss such as KL.

Newton's method takes a row at a time, and makes a Hessian for each long step. Coordinate descent
takes sixteen rows at once in float32, and a few of its sweeps leave Newton one or two short steps.
With many components, multiplicative steps come first, since they run as fast as a matrix product.
Sparse rows gain nothing, since each sweep must gather their components anew.
"""

import numpy as np

from conefactor.arrays import Array
from conefactor.fit.rules.cd import CD
from conefactor.fit.rules.mu import MU
from conefactor.fit.rules.rule import Parts, Rule
from conefactor.matrix.prepare import Prepared
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.dense import Dense
from conefactor.model import Factor, FactorModel, Loss

MANY_ROWS = 32  # fewer leave the lanes and the threads idle
WORTH_IT = 20_000  # multiply-adds of a sweep, below which the calls cost more than they save
MOMENTUM = 0.8  # of the multiplicative steps
SWEEPS = 4


def rough_weights(data: Prepared, V: Array, loss: Loss, model: FactorModel) -> Array | None:
    """W near its optimum for V, whose entries are near 1; or None, where that would not help."""
    X, k = data.matrix, V.shape[1]
    one_optimum = loss.strictly_convex and model.plain and X.complete
    large = X.shape[0] >= MANY_ROWS and data.pass_size * k >= WORTH_IT
    readable = isinstance(X, Dense) and data.stats.readable_in_float32
    if loss.quadratic or not (one_optimum and large and readable and CD.takes(loss)):
        return None
    with np.errstate(all="ignore"):  # a penalty may be too large for float32
        W = Factor(np.outer(X.row_sums(1) / V.sum(), np.ones(k)).astype(np.float32))
        other = Factor(V.astype(np.float32))
        W = _stepped(X, W, other, MU(X.device, loss, model), k // 6, MOMENTUM)
        W = _stepped(X, W, other, CD(X.device, loss, model), SWEEPS, 0.0)
    return W.values if np.isfinite(W.values).all() else None


def _stepped(
    X: Matrix, W: Factor, V: Factor, rule: Rule[Parts], steps: int, momentum: float
) -> Factor:
    W = rule.begin(X, W.values) if steps else W
    for _ in range(steps):
        W = rule.improve(W, rule.parts(X, W, V, False), momentum)
    return W
