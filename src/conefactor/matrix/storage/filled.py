"""A matrix with gaps, completed by a rank-one estimate so that a start can multiply by it."""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, FloatType
from conefactor.kernels.device import Device
from conefactor.matrix.storage.base import Matrix, Operator
from conefactor.model import FROBENIUS


class Filled(NamedTuple):
    """``weights * X + (1 - weights) * u vᵀ``, as an operator."""

    X: Matrix
    u: Array
    v: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def device(self) -> Device:
        return self.X.device

    @property
    def T(self) -> "Filled":
        return Filled(self.X.T, self.v, self.u)

    def matmul(self, V: Array) -> Array:
        u, v = self.u.astype(V.dtype), self.v.astype(V.dtype)
        return self.X.residual_product(u, v, V, FROBENIUS)[0] + u @ (v.T @ V)


def filled(X: Matrix, dtype: FloatType) -> Operator:
    """X itself if it is complete; otherwise its gaps take the best rank-one fit's values."""
    if X.complete:
        return X
    xp = X.device.xp

    def best(A: Matrix, other: Array) -> Array:
        parts = A.gradient_parts(xp.ones((A.shape[0], 1), dtype), other, FROBENIUS)
        return parts.numerator / xp.maximum(parts.denominator, np.finfo(dtype).tiny)

    u = best(X, xp.ones((X.shape[1], 1), dtype))
    return Filled(X, u, best(X.T, u))
