"""X's rows in a few dimensions: those that hold the signal, or all that they span."""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.errors import InputError
from conefactor.fit.init.svd import truncated_svd
from conefactor.geometry.rays import Span, span
from conefactor.matrix.storage.base import Matrix

FIRST_SKETCH, LAST_SKETCH = 16, 1024  # random directions
SPARE = 4  # with this many directions unused, a sketch has caught the whole span
MAX_RANK = LAST_SKETCH - SPARE


class Subspace(NamedTuple):
    """X in its k leading singular directions, and what lies outside them.

    Attributes:
        coordinates: m x k.
        weakest: the square of the k-th singular value.
        strongest_outside: the square of the next, or 0 if there is none.
        outside: each row's squared distance from the subspace.
    """

    coordinates: Array
    weakest: float
    strongest_outside: float
    outside: Array

    @property
    def noise_ratio(self) -> float:
        """The first singular value outside, over the last inside: from 0 to 1."""
        return float(min(self.strongest_outside / (self.weakest + 1e-300), 1) ** 0.5)

    @property
    def noise(self) -> Array:
        """Each row's noise along one direction, taken to be as strong as the first one outside."""
        share = self.strongest_outside / (self.outside.sum() + 1e-300)
        return np.sqrt(self.outside * min(share, 1))


def subspace(X: Matrix, k: int) -> Subspace:
    """A k above X's shorter side counts as that side."""
    size = min(k + 1, *X.shape)
    V = truncated_svd(X, size, np.dtype(np.float64), np.random.default_rng(0))[1]
    Z = X.matmul(np.linalg.qr(V)[0])
    energies = np.einsum("ic,ic->c", Z, Z)
    Z = np.ascontiguousarray(Z[:, :k])
    outside = np.maximum(X.row_sums(2) - np.einsum("ic,ic->i", Z, Z), 0)
    return Subspace(Z, float(energies[:k][-1]), float(energies[k:].sum()), outside)


def whole_span(X: Matrix, rows: Integers, sums: Array, tol: float) -> Span:
    """Some rows, each over its sum, under a map that is one to one on their span.

    Such a map keeps extreme rays extreme. A random one needs hardly more directions than the rank.
    """
    n = X.shape[1]
    rng = np.random.default_rng(0)
    size = FIRST_SKETCH
    while True:
        if n <= min(3 * size, LAST_SKETCH):
            return span(X.take_rows(rows) / sums, tol)
        sketch = X.matmul(rng.standard_normal((n, size)))[rows] / sums
        # A few mixtures of the rows tell a sketch that is too small at a fraction of the cost.
        mixed = rng.standard_normal((size, len(rows))) @ sketch if len(rows) > size else sketch
        if len(span(mixed, 100 * tol).pivots) <= size - SPARE:
            spanned = span(sketch, tol)
            if len(spanned.pivots) <= size - SPARE:
                return spanned
        if size == LAST_SKETCH:
            raise InputError(
                f"X has a rank above {MAX_RANK:,}, so noise makes nearly every row an anchor. "
                "Give k, the number of anchors that you want."
            )
        size *= 4
