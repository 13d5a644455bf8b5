"""``kernels/cpu/row_newton.py`` on the GPU: Newton's method on a slab of rows at once.

A turn is one fused pass at every row's trial point, which gives its objective, its gradient and the
curvature C at each entry. The Hessians are then one product, C (V ⊗ V), and the least-squares
kernel minimises each quadratic model. A row whose trial fails tries half the step in the next turn.

Arrays have one column for each row of W.
"""

from typing import TYPE_CHECKING, Any

import cupy
import numpy as np

from conefactor.kernels.cpu.row_newton import CLOSE, DAMPING, WARM_UP
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.cuda.beta import NEWTON, Pass
from conefactor.kernels.cuda.language import SCRATCH, WIDTHS
from conefactor.kernels.cuda.least_squares import solve_columns

if TYPE_CHECKING:
    from conefactor.matrix.storage.cuda.base import CudaMatrix

# A model that has collapsed at an entry only doubles with each step. So a trial fails if it raises
# the row's strain by more than this factor.
STRAIN = 30.0
SHORTEST = 1e-9  # no shorter step gains more than a rounding error


class _Objective:
    """What every row minimises. For KL, the sums of V's columns take the place of the pushes."""

    def __init__(self, V: Any, problem: RowProblem) -> None:
        self.V, self.beta = cupy.ascontiguousarray(V), problem.loss.degree
        self.linear, self.ridge = (
            cupy.asarray(a[:, None]) for a in (problem.linear[0], problem.ridge)
        )
        self.sums = V.sum(axis=0)[:, None]
        a, b = np.tril_indices(V.shape[1])
        self.pairs, self.diagonal = cupy.asarray([a, b]), cupy.asarray(np.flatnonzero(a == b))

    def _scan(self, X: "CudaMatrix", w: Any, levels: Any) -> tuple[Pass, Any, Any]:
        """A pass, its pulls, and its pushes with the penalties'."""
        k, kl = len(w), self.beta == 1
        done = X.scan(w.T, self.V, self.beta, NEWTON, 1 if kl else 2, levels)
        pushes = self.sums if kl else done.products[k:]
        return done, done.products[:k], pushes + self.linear + self.ridge * w

    def warmed_up(self, X: "CudaMatrix", w: Any, levels: Any) -> Any:
        """Multiplicative steps from a flat start, each far cheaper than Newton's."""
        for _ in range(WARM_UP):
            pulls, pushes = self._scan(X, w, levels)[1:]
            w = w * (pulls / cupy.where(pushes > 0, pushes, np.inf))
        return w

    def at(self, X: "CudaMatrix", w: Any, levels: Any) -> tuple[Any, Any, Any, Any]:
        """Each row's objective, strain, gradient and packed Hessian."""
        V, (done, pulls, pushes) = self.V, self._scan(X, w, levels)
        values = done.losses + (w * (self.linear + self.ridge * w / 2)).sum(axis=0)
        hessians = cupy.empty((self.pairs.shape[1], w.shape[1]))
        width = min(SCRATCH // (8 * len(V)) + 1, WIDTHS[-1])
        for first in range(0, len(hessians), width):
            a, b = self.pairs[:, first : first + width]
            hessians[first : first + width] = X.curved(done.curvatures, V[:, a] * V[:, b])
        hessians[self.diagonal] = (hessians[self.diagonal] + self.ridge) * (1 + DAMPING)
        return values, done.strains, pushes - pulls, hessians


def _descend(X: "CudaMatrix", goal: _Objective, w: Any, levels: Any, turns: int) -> tuple[Any, int]:
    """The minimum from w, and how many rows did not reach it."""
    best, rows, active, failures = w.copy(), cupy.arange(len(levels)), levels > 0, 0
    move, descent, step = cupy.zeros_like(w), cupy.zeros_like(levels), cupy.ones_like(levels)
    value = strain = cupy.full_like(levels, np.inf)
    for _ in range(turns):
        trial = cupy.ascontiguousarray(cupy.maximum(w + step * move, 0))
        new_value, new_strain, slopes, hessians = goal.at(X, trial, levels)
        good = (
            active & (new_value <= value - 1e-4 * step * descent) & (new_strain <= STRAIN * strain)
        )
        target, p, unsolved = trial.copy(), cupy.ascontiguousarray(-slopes), good.copy()
        solve_columns(p, hessians, target, unsolved, relative=True)
        w, move = cupy.where(good, trial, w), cupy.where(good, target - trial, move)
        value, strain = cupy.where(good, new_value, value), cupy.where(good, new_strain, strain)
        descent = cupy.where(good, -(move * slopes).sum(axis=0), descent)
        step = cupy.where(good, 1.0, step / 2)
        close = good & (descent <= CLOSE * ((p + slopes) * trial).sum(axis=0))
        w = cupy.where(close, target, w)
        active &= ~close & (step > SHORTEST)
        best[:, rows] = w
        left, failed = cupy.stack((active, close & unsolved)).sum(axis=1).tolist()
        failures += failed
        if not left:
            break
        if 2 * left <= len(rows):  # the rest go on alone
            kept = cupy.flatnonzero(active)
            state = w, move, value, strain, descent, step, levels, rows, active
            w, move, value, strain, descent, step, levels, rows, active = (
                A.take(kept, axis=-1) for A in state
            )
            X = X.part(kept)
    return best, failures + int(active.sum())


def solve_rows(X: "CudaMatrix", start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
    """As ``Matrix.solve_rows``, for the whole of each row: nothing is fixed or damped."""
    (m, n), k, goal = X.shape, V.shape[1], _Objective(V, problem)
    masses = X.matmul(V.any(axis=1, keepdims=True).astype(np.float64))[:, 0]  # within V's reach
    flat = max(float(V.sum()), 1e-300)
    W, failures = cupy.empty((k, m)), 0
    size = int(SCRATCH / (8 * max(X.row_length, k * k))) + 1
    for rows in (slice(i, i + size) for i in range(0, m, size)):
        part, mass = X.part(rows), masses[rows]
        if start is None:
            w = goal.warmed_up(part, cupy.ones((k, 1)) * (mass / flat), mass / n)
        else:
            w = start[rows].T * (mass > 0).astype(np.float64)
        W[:, rows], failed = _descend(part, goal, w, mass / n, 2 * problem.steps)
        failures += failed
    return W.T, failures
