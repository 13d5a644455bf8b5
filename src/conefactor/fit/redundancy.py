"""Components that the data do not call for."""

import math
from typing import Any

import numpy as np
from scipy.linalg import lapack

from conefactor.matrix.storage.base import Matrix

MARGIN = 1.2  # over the edge of the noise's spectrum, in squared singular values
ROUNDING = 1e-11  # of the largest squared singular value


def even_grams(X: Matrix, W: Any, V: Any, beta: float) -> tuple[Any, Any]:
    """The factors' Gram matrices, with rows scaled so that this loss's noise is about even.

    An entry's variance goes as its mean to the power 2 - beta, and the mean is taken to be the
    product of its row's and its column's. Twice the loss is then the squared error.
    """
    rows, columns = W @ V.sum(axis=0), V @ W.sum(axis=0)
    rows /= float(rows.sum()) or 1.0
    of_W, of_V = (X.gram(F, (s + (s == 0)) ** (beta / 2 - 1)) for F, s in ((W, rows), (V, columns)))
    return of_W, of_V


def redundant_components(
    of_W: Any, of_V: Any, squared_error: float, shape: tuple[int, int], dead: list[int]
) -> list[int]:
    """As many live components as W Vᵀ has singular values that noise could explain.

    Noise of variance s² in an m x n matrix has singular values up to s (√m + √n), and the residual
    gives s. Those named are the ones that a linear combination of the others replaces best. The
    arguments are the factors' Gram matrices.
    """
    live = [c for c in range(len(of_W)) if c not in dead]
    if len(live) < 2:
        return []
    if dead:
        of_W, of_V = of_W[np.ix_(live, live)], of_V[np.ix_(live, live)]
    (m, n), k = shape, len(live)
    spare = (m - k) * (n - k) if k < min(m, n) else math.inf
    noise = MARGIN * squared_error / spare * (math.sqrt(m) + math.sqrt(n)) ** 2
    of_V = of_V.copy()
    of_V.flat[:: k + 1] *= 1 + ROUNDING / 100
    root = lapack.dpotrf(of_V)[0]
    squares = lapack.dsyev(root @ of_W @ root.T, compute_v=False)[0].tolist()
    surplus = min(k - 1, sum(square <= max(noise, ROUNDING * squares[-1]) for square in squares))
    if not surplus:
        return []
    inverse, sizes = np.linalg.inv(of_V), of_W.diagonal()
    named: list[int] = []
    for _ in range(surplus):
        # Removing component c, and refitting W, costs |W_c|² / inverse[c, c].
        gains = inverse.diagonal() / sizes
        gains[named] = -np.inf
        named.append(int(gains.argmax()))
        column = inverse[:, named[-1]]
        inverse = inverse - np.outer(column, column / column[named[-1]])
    return sorted(live[c] for c in named)
