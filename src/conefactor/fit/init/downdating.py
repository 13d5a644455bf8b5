"""Greedy rank-one downdating (Biggs, Ghodsi and Vavasis 2008).

Find a block of rows and columns that is nearly rank one, take its leading singular pair as a
component, set the block to zero, and repeat. The block grows from the longest row by power steps,
each of which keeps the rows, or the columns, that the pair explains well enough. What is left stays
nonnegative and gets no denser, and one component is never revised for another.
"""

from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from conefactor.arrays import Array, Booleans, FloatType
from conefactor.matrix.storage.base import Matrix
from conefactor.model import Factors

Entries: TypeAlias = Array | csr_array

EXPLAINED = 0.25  # of its squares in the block, what a row or column needs to stay
STEPS = 20  # at most; the block usually settles in five


def _half_step(A: Entries, squares: Entries, v: Array) -> Array:
    u: Array = A @ v
    return u * (u * u > EXPLAINED * (squares @ (v > 0).astype(v.dtype)))


def _block(A: Entries, squares: Entries, row: int) -> tuple[Array, Array]:
    """u and v, zero outside the block, with v of length 1."""
    u: Array = np.zeros(A.shape[0])
    u[row] = 1
    for _ in range(STEPS):
        last = u / np.linalg.norm(u)
        v = _half_step(A.T, squares.T, last)
        v /= np.linalg.norm(v)
        u = _half_step(A, squares, v)
        if u @ last > (1 - 1e-6) * np.linalg.norm(u):
            break
    return u, v


def _clear(A: Entries, rows: Booleans, columns: Booleans) -> None:
    if isinstance(A, np.ndarray):
        A[rows] *= ~columns
    else:
        A.data[np.repeat(rows, np.diff(A.indptr)) & columns[A.indices]] = 0


def downdate(X: Matrix, k: int) -> tuple[Array, Array]:
    """Tall W and V with k columns; fewer if nothing is left of X before that."""
    A = X.entries()
    squares = A**2
    ones = np.ones(X.shape[1])
    W, V = (np.zeros((k, length)).T for length in X.shape)
    for c in range(k):
        lengths = squares @ ones
        if lengths.max() <= 1e-30 * X.squares:
            return W[:, :c], V[:, :c]
        W[:, c], V[:, c] = _block(A, squares, int(lengths.argmax()))
        for values in (A, squares):
            _clear(values, W[:, c] > 0, V[:, c] > 0)
    return W, V


def downdating(X: Matrix, k: int, dtype: FloatType, rng: np.random.Generator) -> Factors:
    """The start. Dense data is used up by a few blocks, and the rest are faint random ones."""
    W, V = downdate(X, k)
    balance = np.sqrt(np.linalg.norm(W, axis=0))
    pair = []
    for F in (W / balance, V * balance):
        rest = rng.random((len(F), k - F.shape[1])) * (F.mean() / 5)
        pair.append(X.device.xp.asarray(np.hstack((F, rest)), dtype))
    return Factors(*pair)
