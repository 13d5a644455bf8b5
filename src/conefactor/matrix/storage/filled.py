"""A matrix with gaps, completed by a rank-one estimate so that a start can multiply by it."""

from typing import Any, NamedTuple

import numpy as np

from conefactor.kernels.device import Device
from conefactor.matrix.storage.base import Matrix


class Filled(NamedTuple):
    """``weights * X + (1 - weights) * u vᵀ``, as an operator."""

    X: Matrix
    u: Any
    v: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def device(self) -> Device:
        return self.X.device

    @property
    def T(self) -> "Filled":
        return Filled(self.X.T, self.v, self.u)

    def matmul(self, V: Any) -> Any:
        u, v = self.u.astype(V.dtype), self.v.astype(V.dtype)
        return self.X.residual_product(u, v, V)[0] + u @ (v.T @ V)


def filled(X: Matrix, dtype: Any) -> Matrix | Filled:
    """X itself if it is complete; otherwise its gaps take the best rank-one fit's values."""
    if X.complete:
        return X
    xp = X.device.xp

    def best(A: Matrix, other: Any) -> Any:
        pulls, pushes, _ = A.gradient_parts(xp.ones((A.shape[0], 1), dtype), other, 2)
        return pulls / xp.maximum(pushes, np.finfo(dtype).tiny)

    u = best(X, xp.ones((X.shape[1], 1), dtype))
    return Filled(X, u, best(X.T, u))
