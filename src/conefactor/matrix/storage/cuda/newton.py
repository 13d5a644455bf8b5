"""``kernels/cpu/row_newton.py`` on the GPU: Newton's method on a slab of rows at once.

A turn is one fused pass at every row's trial point, which gives its objective, its gradient and the
curvature C at each entry. The Hessians are then one product, C (V ⊗ V), and the least-squares
kernel minimises each quadratic model. A row whose trial fails tries half the step in the next turn.

Arrays have one column for each row of W.
"""

import cupy
import numpy as np

from conefactor.arrays import Array, Booleans, Integers
from conefactor.kernels.cpu.row_newton import CLOSE, DAMPING, SHORTEST, SUFFICIENT, WARM_UP
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.cuda.beta import NEWTON, Job, Pass
from conefactor.kernels.cuda.language import SCRATCH, WIDTHS
from conefactor.kernels.cuda.least_squares import solve_columns
from conefactor.matrix.storage.cuda.base import CudaMatrix, slabs

# A model that has collapsed at an entry only doubles with each step. So a trial fails if it raises
# the row's strain by more than this factor.
STRAIN = 30.0


class _Objective:
    """What every row minimises."""

    def __init__(self, V: Array, problem: RowProblem) -> None:
        self.V = cupy.ascontiguousarray(V)
        self.beta = problem.loss.parameter  # a GPU serves only the beta losses
        self.linear = cupy.asarray(problem.linear[0][:, None])
        self.ridge = cupy.asarray(problem.ridge[:, None])
        a, b = np.tril_indices(V.shape[1])
        self.pairs = cupy.asarray([a, b])
        self.diagonal = cupy.asarray(np.flatnonzero(a == b))

    def _parts(self, X: CudaMatrix, w: Array, levels: Array) -> tuple[Array, Array, Pass]:
        """``gradient_pass``, with the penalties' gradient in the denominator."""
        job = Job(NEWTON, self.beta, levels=levels)
        numerator, denominator, done = X.gradient_pass(w.T, self.V, job)
        return numerator, denominator + self.linear + self.ridge * w, done

    def warmed_up(self, X: CudaMatrix, w: Array, levels: Array) -> Array:
        """Multiplicative steps from a flat start, each far cheaper than Newton's."""
        for _ in range(WARM_UP):
            numerator, denominator = self._parts(X, w, levels)[:2]
            w = w * (numerator / cupy.where(denominator > 0, denominator, np.inf))
        return w

    def at(self, X: CudaMatrix, w: Array, levels: Array) -> tuple[Array, Array, Array, Array]:
        """Each row's objective, strain, gradient and packed Hessian."""
        V = self.V
        numerator, denominator, done = self._parts(X, w, levels)
        values = done.losses + (w * (self.linear + self.ridge * w / 2)).sum(axis=0)
        hessians = cupy.empty((self.pairs.shape[1], w.shape[1]))
        width = min(SCRATCH // (8 * len(V)) + 1, WIDTHS[-1])
        for first in range(0, len(hessians), width):
            a, b = self.pairs[:, first : first + width]
            hessians[first : first + width] = X.product_with(done.curvatures, V[:, a] * V[:, b])
        hessians[self.diagonal] = (hessians[self.diagonal] + self.ridge) * (1 + DAMPING)
        return values, done.strains, denominator - numerator, hessians


class _LineSearch:
    """Each row's search, from its last good point w to the trial point ``w + step * move``."""

    def __init__(self, w: Array, levels: Array) -> None:
        self.rows = cupy.arange(len(levels))  # their numbers in the slab
        self.levels = levels
        self.active = levels > 0
        self.w = w
        self.value = cupy.full_like(levels, np.inf)
        self.strain = cupy.full_like(levels, np.inf)
        self.move = cupy.zeros_like(w)
        self.descent = cupy.zeros_like(levels)  # what the slope at w promises for the whole move
        self.step = cupy.ones_like(levels)

    def turn(self, X: CudaMatrix, objective: _Objective) -> Booleans:
        """Take or refuse each trial point. Gives the rows that ended on an unsolved model."""
        trial = cupy.ascontiguousarray(cupy.maximum(self.w + self.step * self.move, 0))
        value, strain, slopes, hessians = objective.at(X, trial, self.levels)
        lower = value <= self.value - SUFFICIENT * self.step * self.descent
        good = self.active & lower & (strain <= STRAIN * self.strain)
        target = trial.copy()
        p = cupy.ascontiguousarray(-slopes)
        unsolved: Booleans = good.copy()
        solve_columns(p, hessians, target, unsolved, relative=True)
        self.value = cupy.where(good, value, self.value)
        self.strain = cupy.where(good, strain, self.strain)
        self.move = cupy.where(good, target - trial, self.move)
        self.descent = cupy.where(good, -(self.move * slopes).sum(axis=0), self.descent)
        self.step = cupy.where(good, 1.0, self.step / 2)
        close: Booleans = good & (self.descent <= CLOSE * ((p + slopes) * trial).sum(axis=0))
        self.w = cupy.where(close, target, cupy.where(good, trial, self.w))
        self.active &= ~close & (self.step > SHORTEST)
        return close & unsolved

    def keep(self, rows: Integers) -> None:
        """Drop all other rows from every array."""
        for name, array in vars(self).items():
            setattr(self, name, array.take(rows, axis=-1))


def _descend(
    X: CudaMatrix, objective: _Objective, search: _LineSearch, turns: int
) -> tuple[Array, int]:
    """The minimum from where the search stands, and how many rows did not reach it."""
    best = search.w.copy()
    failures = 0
    for _ in range(turns):
        unsolved = search.turn(X, objective)
        best[:, search.rows] = search.w
        left, failed = cupy.stack((search.active, unsolved)).sum(axis=1).tolist()
        failures += failed
        if not left:
            break
        if 2 * left <= len(search.rows):  # the rest go on alone
            kept = cupy.flatnonzero(search.active)
            search.keep(kept)
            X = X.part(kept)
    return best, failures + int(search.active.sum())


def solve_rows(
    X: CudaMatrix, start: Array | None, V: Array, problem: RowProblem
) -> tuple[Array, int]:
    """As ``Matrix.solve_rows``, for the whole of each row: nothing is fixed or damped."""
    m, n = X.shape
    k = V.shape[1]
    objective = _Objective(V, problem)
    reach = cupy.asarray(V.any(axis=1, keepdims=True), np.float64)
    masses = X.matmul(reach)[:, 0]
    flat = max(float(V.sum()), 1e-300)
    W = cupy.empty((k, m))
    failures = 0
    for rows in slabs(m, max(X.row_length, k * k)):
        part = X.part(rows)
        mass = masses[rows]
        if start is None:
            w = objective.warmed_up(part, cupy.ones((k, 1)) * (mass / flat), mass / n)
        else:
            w = start[rows].T * (mass > 0).astype(np.float64)
        W[:, rows], failed = _descend(part, objective, _LineSearch(w, mass / n), 2 * problem.steps)
        failures += failed
    return W.T, failures
