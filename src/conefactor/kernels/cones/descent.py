"""One descent of the search: weighted coordinate descent with extrapolation.

It minimises sum_ij weights_ij (X - W H)_ij^2 over W, H >= 0, exactly in one row of H or column of
W at a time. After each half sweep the factor moves on by c / (c + 3) times its last change; c
grows by 1 a sweep and is divided by 4 when the error rises. Both factors are kept wide: U = W.T.
"""

import numpy as np

from conefactor.arrays import Floats
from conefactor.kernels.runtime.jit import kernel, subroutine


@subroutine
def _half_sweep(X: Floats, weights: Floats, U: Floats, H: Floats, work: Floats) -> float:
    """Improve each row of H in turn, and return the weighted squared error.

    Good factors are mostly zeros, whose rows of the residual are skipped.
    """
    m, n = X.shape
    R = work[:m]  # the residual
    step, curvature = work[m], work[m + 1]
    for i in range(m):
        for j in range(n):
            R[i, j] = X[i, j]
        for t in range(len(H)):
            u = U[t, i]
            if u > 0:
                for j in range(n):
                    R[i, j] -= u * H[t, j]
    for t in range(len(H)):
        for j in range(n):
            step[j] = 0.0
            curvature[j] = 1e-300
        for i in range(m):
            u = U[t, i]
            if u > 0:
                for j in range(n):
                    weighted = u * weights[i, j]
                    step[j] += weighted * R[i, j]
                    curvature[j] += weighted * u
        for j in range(n):
            step[j] = max(step[j] / curvature[j], -H[t, j])
            H[t, j] += step[j]
        for i in range(m):
            u = U[t, i]
            if u > 0:
                for j in range(n):
                    R[i, j] -= u * step[j]
    error = 0.0
    for i in range(m):
        for j in range(n):
            error += weights[i, j] * R[i, j] * R[i, j]
    return error


@subroutine
def _extrapolate(ahead: Floats, current: Floats, share: float) -> None:
    """Make `ahead` the current factor, then move it on by a share of that change."""
    for t in range(ahead.shape[0]):
        for j in range(ahead.shape[1]):
            new = ahead[t, j]
            ahead[t, j] = max(new + share * (new - current[t, j]), 0.0)
            current[t, j] = new


@kernel
def descend(
    X: Floats,
    XT: Floats,
    weights: Floats,
    weightsT: Floats,
    U: Floats,
    H: Floats,
    best: float,
    goal: float,
    sweeps: int,
) -> tuple[float, int]:
    """Improve U and H in place. Returns the weighted error (its root) and the sweeps used.

    It stops at `goal`, after `sweeps`, or on a stall: a stretch that gains under 2%, or under 20%
    while the error is more than twice `best`.
    """
    m, n = X.shape
    work, workT = np.empty((m + 2, n)), np.empty((n + 2, m))
    U_ahead, H_ahead = U.copy(), H.copy()
    momentum = 0.0
    error = mark = np.inf
    check = 20
    for sweep in range(1, sweeps + 1):
        share = momentum / (momentum + 3)
        _half_sweep(X, weights, U_ahead, H_ahead, work)
        _extrapolate(H_ahead, H, share)
        last, error = error, np.sqrt(_half_sweep(XT, weightsT, H_ahead, U_ahead, workT))
        if error < goal or sweep == sweeps:
            break
        if sweep == check:
            if error > (0.8 if error > 2 * best else 0.98) * mark:
                break
            mark = error
            check += 40 if sweep < 400 else 200
        _extrapolate(U_ahead, U, share)
        momentum = momentum / 4 if error > last else momentum + 1
    _extrapolate(U_ahead, U, 0.0)  # the error belongs to the pair that is ahead
    _extrapolate(H_ahead, H, 0.0)
    return error, sweep
