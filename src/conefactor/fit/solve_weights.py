"""The best W for given components, for all rows at once."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import lapack

from conefactor.errors import ConefactorWarning
from conefactor.fit import options
from conefactor.fit.objective import Penalty, Units
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.device import Device
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input.checks import surveyed_factor
from conefactor.matrix.prepare import prepare
from conefactor.matrix.storage.base import Matrix

# Where components are this close to dependent, many W are optimal. A ridge of this share of G's
# diagonal picks the least of them, so that the answer depends on neither the start nor the batch.
DEPENDENT = 1e-11
NEWTON_STEPS = 1000  # ten are usual; a non-convex row can take hundreds


def _independent(G: Any) -> bool:
    root, failed = lapack.dpotrf(G)
    return not failed and bool((root.diagonal() ** 2 >= 100 * DEPENDENT * G.diagonal()).all())


def least_squares(device: Device, P: Any, G: Any, start: Any = None) -> tuple[Any, int]:
    """Rows x >= 0 that minimise x G x / 2 - p·x, and how many failed the optimality conditions."""
    return device.solve_rows(
        P, G if _independent(G) else G + np.diag(DEPENDENT * G.diagonal()), start
    )


def best_weights(
    X: Matrix, V: Any, beta: float, penalty: Penalty, start: Any = None
) -> tuple[Any, float | None]:
    """The optimal W for V, both float64; and ⟨X, W Vᵀ⟩, if it came for free.

    A start only saves time, and is not used where it could change the answer.
    """
    cross = None
    if beta == 2 and X.complete:
        P, G = X.matmul(V), X.gram(V)
        ridged = G + penalty.l2 * np.eye(len(G)) if penalty.l2 else G
        W, failures = least_squares(X.device, P - penalty.l1 if penalty.l1 else P, ridged, start)
        cross = float(X.device.xp.einsum("ic,ic->", P, W))
    else:
        ones = np.ones(V.shape[1])
        problem = RowProblem(beta, penalty.l1 * ones, penalty.l2 * ones, NEWTON_STEPS)
        unique = start is not None and 1 <= beta < 2 and X.complete and _independent(X.gram(V))
        W, failures = X.solve_rows(start if unique else None, V, problem)
    if failures:
        warnings.warn(
            f"{failures:,} rows of W did not meet the conditions for a minimum; they hold the best "
            "weights found. Nearly equal components are the usual cause.",
            ConefactorWarning,
            stacklevel=3,
        )
    return W, cross


def solve_weights(
    X: Any,
    H: Any,
    *,
    loss: str | float = "frobenius",
    missing: str | None = None,
    weights: Any = None,
    l1: float = 0.0,
    l2: float = 0.0,
    device: str | None = None,
) -> Any:
    """The W >= 0 that fits X ≈ W H best, for components H that are given.

    Every row is solved until its optimality conditions hold, and apart from the others. For beta
    outside 1 to 2 the loss is not convex, and the answer is a local minimum.

    Args:
        X: samples x features, in any form that ``factorize`` takes.
        H: k x features.
        loss, missing, weights, device: as for ``factorize``.
        l1, l2: add ``l1 * W.sum() + l2 * (W**2).sum() / 2`` to the loss.

    Returns:
        W, samples x k; float32 if X is, and otherwise float64.

    Example:
        >>> solve_weights([[2.0, 3.0, 5.0]], [[1, 0, 1], [0, 1, 1]]).round(6)
        array([[2., 3.]])
    """
    beta, l1, l2 = options.beta_of(loss), options.amount(l1, "l1"), options.amount(l2, "l2")
    with all_cores():
        data = prepare(
            X,
            missing=missing,
            weights=weights,
            repeated=False,
            device=device,
            streamed=True,
            beta=beta,
        )
        options.check_zeros(data, beta)
        H, largest = surveyed_factor(H, "H", (None, data.matrix.shape[1]), data.column_names)
        options.count(len(H), "The number of rows of H", options.MAX_K)
        data.matrix.check_fit(len(H), beta)
        units, xp = Units.of(data, largest), data.matrix.device.xp
        if abs(units.V) < 30:  # float64 has the range to take H as it is, and a copy is saved
            units = units._replace(V=0)
        V = xp.asarray(np.ldexp(H, units.V, dtype=float) if units.V else H, np.float64).T
        W = best_weights(data.matrix, V, beta, units.penalty(l1, l2, beta, units.W))[0]
        return data.export(xp.ldexp(W, -units.W, out=W).astype(data.dtype, copy=False))
