"""NNDSVD (Boutsidis and Gallopoulos 2008): the larger nonnegative half of each singular pair.

The variants fill its zeros: "a" with a typical entry, "ar" with small random ones. A typical entry
is the factor's mean, not X's as in the paper, so that the start does not depend on X's units.
"""

import numpy as np

from conefactor.arrays import ArrayModule, FloatType
from conefactor.fit.init.svd import truncated_svd
from conefactor.kernels.device import to_host
from conefactor.matrix.storage.base import Operator
from conefactor.model import Factors


def nndsvd(X: Operator, k: int, dtype: FloatType, rng: np.random.Generator) -> Factors:
    return larger_halves(Factors(*truncated_svd(X, k, dtype, rng)), X.device.xp)


def larger_halves(pair: Factors, xp: ArrayModule) -> Factors:
    """The start from singular pairs, in place. Its columns have equal norms."""
    squares = [[xp.einsum("ic,ic->c", half, half) for half in (xp.maximum(F, 0), F)] for F in pair]
    (u_up, u_all), (v_up, v_all) = to_host(xp.asarray(squares)).astype(np.float64)
    u_down, v_down = np.maximum(u_all - u_up, 0), np.maximum(v_all - v_up, 0)
    up = u_up * v_up >= u_down * v_down
    balance = np.sqrt(np.sqrt(np.where(up, (v_up, u_up), (v_down, u_down)) + 1e-300))
    factors = np.where(up, 1, -1) * np.minimum(balance / balance[::-1], 1e15)
    for F, factor in zip(pair, xp.asarray(factors, pair.W.dtype), strict=True):
        F *= factor
        xp.maximum(F, 0, out=F)
    return pair


def nndsvda(X: Operator, k: int, dtype: FloatType, rng: np.random.Generator) -> Factors:
    return Factors._make(X.device.xp.where(F > 0, F, F.mean()) for F in nndsvd(X, k, dtype, rng))


def nndsvdar(X: Operator, k: int, dtype: FloatType, rng: np.random.Generator) -> Factors:
    xp = X.device.xp
    return Factors._make(
        xp.where(F > 0, F, xp.asarray(rng.random(F.shape), dtype) * (F.mean() / 50))
        for F in nndsvd(X, k, dtype, rng)
    )
