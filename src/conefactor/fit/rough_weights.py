"""A start for the exact weights under a loss such as KL.

Newton's method takes a row at a time, and makes a Hessian for each long step. Coordinate descent
takes sixteen rows at once in float32, and a few of its sweeps leave Newton one or two short steps.
Sparse rows gain nothing, since each sweep must gather their components anew.
"""

import math

import numpy as np

from conefactor.arrays import Array
from conefactor.fit.rules.cd import CD
from conefactor.matrix.prepare import Prepared
from conefactor.matrix.storage.dense import Dense
from conefactor.model import Factor, FactorModel, Loss

MANY_ROWS = 32  # fewer leave the lanes and the threads idle
WORTH_IT = 20_000  # multiply-adds of a sweep, below which the calls cost more than they save
MODEST = 1e25  # X within this factor of 1 can be read in float32


def rough_weights(data: Prepared, V: Array, loss: Loss, model: FactorModel) -> Array | None:
    """W near its optimum for V; or None, where that would not help."""
    X, k = data.matrix, V.shape[1]
    one_optimum = loss.strictly_convex and model.plain and X.complete
    large = X.shape[0] >= MANY_ROWS and data.pass_size * k >= WORTH_IT
    readable = isinstance(X, Dense) and 1 / MODEST < data.stats.scale < MODEST
    if loss.quadratic or not (one_optimum and large and readable and CD.takes(loss)):
        return None
    size = V.max()
    with np.errstate(all="ignore"):  # a penalty may be too large for float32
        V = (V / size).astype(np.float32)
        W = np.outer(X.row_sums(1) / V.sum(), np.ones(k)).astype(np.float32)
        problem = CD(X.device, loss, model).row_problem(Factor(W), 1)
        problem = problem._replace(linear=problem.linear / size, ridge=problem.ridge / size**2)
        for _ in range(round(2.5 * math.sqrt(k))):
            W = X.descend(W, V, problem, False)[0]
        W = np.divide(W, size, dtype=np.float64)
    return W if np.isfinite(W).all() else None
