"""A quick truncated SVD from a few of the matrix's own products (Halko et al. 2009).

Only the short side's basis is made orthonormal, by Cholesky, and all else is a small eigenproblem.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

EXTRA = 6  # directions beyond k, at least
POWER_STEPS = 2
WHOLE = 24  # a side up to this much longer than the sketch is taken whole, which is exact


def _gram(Y: Any, device: Any) -> Any:
    return device.to_host(Y.T @ Y).astype(np.float64, copy=False)


def _orthonormal(Y: Any, device: Any) -> Any:
    wide = Y.astype(np.float64, copy=False)
    G = _gram(wide, device)
    G.flat[:: len(G) + 1] = G.diagonal() * (1 + 1e-12) + 1e-200  # dependent columns fade to zero
    inverse = lapack.dtrtri(lapack.dpotrf(G, lower=True)[0], lower=True)[0]
    return (device.xp.asarray(inverse) @ wide.T).astype(Y.dtype, copy=False).T


def truncated_svd(X: Any, k: int, dtype: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """Tall U and V with U Vᵀ near X's best rank-k fit; their columns are orthogonal, largest first.

    X needs only ``shape``, ``device``, ``T`` and ``matmul``, and k is at most its shorter side.
    """
    m, n = X.shape
    if m > n:
        V, U = truncated_svd(X.T, k, dtype, rng)
        return U, V
    device, xp = X.device, X.device.xp
    size = k + EXTRA
    if m <= size + WHOLE:
        Q = xp.eye(m, dtype=dtype)
    else:
        Q = xp.asarray(rng.random((size, m), np.float32).T - np.float32(0.5), dtype)
        for _ in range(POWER_STEPS):
            Q = _orthonormal(X.matmul(X.T.matmul(Q)), device)
    B = X.T.matmul(Q)
    rotation = xp.asarray(np.linalg.eigh(_gram(B, device))[1].T[: -k - 1 : -1].astype(dtype))
    return (rotation @ Q.T).T, (rotation @ B.T).T
