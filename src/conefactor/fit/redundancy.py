"""Components that the data do not call for.

Noise of variance s² in an m x n matrix has singular values up to s (√m + √n), and the residual
gives s. As many components are redundant as W Vᵀ has singular values under that edge.
"""

import math

import numpy as np
from scipy.linalg import lapack

from conefactor.arrays import Array, Floats
from conefactor.kernels.device import gram
from conefactor.matrix.prepare import Prepared
from conefactor.model import Factor, Factors, Loss

MARGIN = 1.2  # over the edge of the noise's spectrum, in squared singular values
FAINT = 1e-12  # of the largest row or column; fainter ones are scaled no further
ROUNDING = 1e-11  # of the largest squared singular value


def even_scales(factors: Factors, loss: Loss) -> tuple[Array, Array]:
    """Scales for X's rows and for its columns, under which the loss's noise is about even.

    An entry's variance goes as its mean to the power 2 - degree, and the mean is taken to be the
    product of its row's and its column's. Twice the loss is then the squared error.
    """
    W, V = factors
    rows, columns = (W @ V.sum(axis=0)).astype(float), (V @ W.sum(axis=0)).astype(float)
    rows /= float(rows.sum()) or 1.0
    power = max(loss.degree, 1) / 2 - 1  # a lower power would let the faintest lines decide all
    of_rows, of_columns = ((s + (FAINT * float(s.max()) or 1)) ** power for s in (rows, columns))
    return of_rows, of_columns


def even_grams(factors: Factors, loss: Loss) -> tuple[Floats, Floats]:
    """The factors' Gram matrices, under the even scales."""
    if loss.degree == 2:
        return gram(factors.W), gram(factors.V)
    rows, columns = even_scales(factors, loss)
    return gram(factors.W, rows), gram(factors.V, columns)


def _cosines(G: Floats) -> Floats:
    lengths: Floats = np.sqrt(G.diagonal())
    return G / lengths / lengths[:, None]


def _cheapest(of_W: Floats, of_V: Floats, count: int) -> list[int]:
    """The components that a linear combination of the others replaces best."""
    inverse = np.linalg.inv(of_V)
    named: list[int] = []
    for _ in range(count):
        # Removing component c, and refitting W, costs |W_c|² / inverse[c, c].
        gains = inverse.diagonal() / of_W.diagonal()
        gains[named] = -np.inf
        named.append(int(gains.argmax()))
        column = inverse[:, named[-1]]
        inverse = inverse - np.outer(column, column / column[named[-1]])
    return named


def redundant_components(
    data: Prepared, W: Factor, V: Factor, loss: Loss, divergence: float, dead: list[int]
) -> list[int]:
    """The live components that noise could explain."""
    live = [c for c in range(len(W.gram)) if c not in dead]
    k = len(live)
    if k < 2:
        return []
    of_W, of_V = W.gram, V.gram
    if loss.degree != 2:
        of_W, of_V = even_grams(Factors(W.values, V.values), loss)
    if dead:
        of_W, of_V = of_W[np.ix_(live, live)], of_V[np.ix_(live, live)]
    m, n = data.matrix.shape
    squared_error = 2 * divergence / data.coverage
    if loss.degree < 1:  # the noise is too uneven to have an edge, and a faint component counts
        of_W, of_V, squared_error = _cosines(of_W), _cosines(of_V), 0.0
    freedom = (m - k) * (n - k) if k < min(m, n) else math.inf
    edge = MARGIN * squared_error / freedom * (math.sqrt(m) + math.sqrt(n)) ** 2
    of_V = of_V.copy()
    of_V.flat[:: k + 1] *= 1 + ROUNDING / 100
    root = lapack.dpotrf(of_V)[0]
    squares = lapack.dsyev(root @ of_W @ root.T, compute_v=False)[0].tolist()
    surplus = min(k - 1, sum(square <= max(edge, ROUNDING * squares[-1]) for square in squares))
    return sorted(live[c] for c in _cheapest(of_W, of_V, surplus)) if surplus else []
