"""Newton's method on every row of W: the kernels that hand each row's entries to ``row_newton``."""

from typing import Any, NamedTuple

import numpy as np

from conefactor.arrays import Array
from conefactor.kernels.cpu.csr import Rows
from conefactor.kernels.cpu.least_squares import LANES, VECTOR_BYTES
from conefactor.kernels.cpu.row_newton import Space, improve_row, make_space, release_space
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.entry_loss import EntryLoss
from conefactor.kernels.runtime.jit import lean
from conefactor.kernels.runtime.memory import first, item, numbers, release, scratch
from conefactor.kernels.runtime.simd import total, zeros


class RowProblem(NamedTuple):
    """Each row w lowers its loss + linear·w + ridge·w²/2, in at most so many steps.

    Attributes:
        steep: whether the loss soars as the model of a positive entry nears zero.
        linear: k columns; one row for all, or one for each.
        ridge: k numbers.
        fixed: this many entries at the start of each row stay as they are.
        damping: V's mean squares, for shorter steps toward the same minimum.
    """

    loss: EntryLoss
    steep: bool
    linear: Array
    ridge: Array
    steps: int
    fixed: int = 0
    damping: Array | float = 0.0

    def of(self, rows: slice) -> "RowProblem":
        """The problem of some rows."""
        return self if len(self.linear) == 1 else self._replace(linear=self.linear[rows])


@lean
def _place(s: Space, e: int, V: Any, j: int) -> None:
    """Make row j of V the e-th of the row's problem."""
    k = V.shape[1]
    start = e // LANES * LANES * k + e % LANES
    for c in range(k):
        numbers(s.v)[start + c * LANES] = item(V, j, c)


@BlockKernel
def _solve(
    queue: Any,
    X: Any,
    V: Any,
    loss: EntryLoss,
    scale: float,
    weights: Any,
    starts: Any,
    columns: Any,
    W: Any,
    steep: bool,
    linear: Any,
    ridge: Any,
    own_sums: bool,
    cold: bool,
    steps: int,
    fixed: int,
    cuts: Any,
    longest: int,
    failures: Any,
) -> None:
    """X and the weights are dense; or, given ``starts``, the stored entries in one long row."""
    k, zero, sparse = V.shape[1], zeros(V, VECTOR_BYTES), len(starts) > 0
    s, slopes = make_space(longest, k, zero), scratch(0.0, k)
    for j in range(0 if sparse else longest):
        _place(s, j, V, j)
    for block in claim(queue):
        for i in range(cuts[block], cuts[block + 1]):
            row, start, size = (
                (0, starts[i], starts[i + 1] - starts[i]) if sparse else (i, 0, longest)
            )
            count = (size + LANES - 1) // LANES
            s.u[size // LANES] = zero
            for e in range(size):
                numbers(s.x)[e] = item(X, row, start + e) * scale
                numbers(s.u)[e] = item(weights, row, start + e) if weights.size else 1.0
                if numbers(s.x)[e] != numbers(s.x)[e]:
                    numbers(s.u)[e] = 0.0
                if sparse:
                    _place(s, e, V, columns[start + e])
            for c in range(k):
                summed = zero
                for t in range(count * own_sums):
                    summed += s.u[t] * s.v[t * k + c]
                s.w[c] = item(W, i, c)
                slopes[c] = item(linear, i if len(linear) > 1 else 0, c) + total(summed)
            failures[block] += not improve_row(
                s, count, k, loss, steep, slopes, first(ridge), cold, steps, fixed, zero
            )
            for c in range(k):
                W[i, c] = s.w[c]
    release_space(s)
    release(slopes)


def _run(
    X: Any,
    scale: float,
    weights: Any,
    starts: Any,
    columns: Any,
    longest: int,
    cuts: Any,
    work: float,
    start: Any,
    V: Any,
    problem: RowProblem,
    complete: bool,
) -> tuple[Any, int]:
    W = (
        np.zeros((cuts[-1], V.shape[1]))
        if start is None
        else np.array(start, np.float64, order="C")
    )
    kl = problem.loss.unit_denominator
    linear = problem.linear + V.sum(axis=0) if kl and complete else problem.linear
    failures = np.zeros(len(cuts) - 1, np.int64)
    _solve(
        len(failures),
        work,
        X,
        V,
        problem.loss,
        scale,
        weights,
        starts,
        columns,
        W,
        problem.steep,
        linear,
        np.concatenate((problem.ridge, 0 * problem.ridge + problem.damping)),
        kl and not complete,
        start is None,
        problem.steps,
        problem.fixed,
        cuts,
        longest,
        failures,
    )
    return W, sum(failures.tolist())


def _cost(k: int, problem: RowProblem) -> float:
    return (k * (2 * k + 20) + 200.0) * (1 if problem.loss.quadratic else min(problem.steps, 8))


def solve_dense(
    X: Any, scale: float, weights: Any, complete: bool, start: Any, V: Any, problem: RowProblem
) -> tuple[Any, int]:
    """W in float64, and how many rows did not converge. V and any weights are float64."""
    m, n = X.shape
    work = m * (n + 50) * _cost(V.shape[1], problem)
    cuts = np.append(np.arange(0, m, block_size(m, work)), m)
    weights = np.empty((0, 0)) if weights is None else weights
    starts, columns = np.empty(0, np.int64), np.empty(0, np.int32)
    return _run(X, scale, weights, starts, columns, n, cuts, work, start, V, problem, complete)


def solve_sparse(
    X: Rows, complete: bool, start: Any, V: Any, problem: RowProblem
) -> tuple[Any, int]:
    """As ``solve_dense``, over the stored entries; for KL they may be the ``complete`` matrix."""
    cuts, work = X.cuts(2 * _cost(V.shape[1], problem))
    values, weights, V = X.values[None], X.weights[None], np.ascontiguousarray(V)
    return _run(
        values,
        1.0,
        weights,
        X.starts,
        X.columns,
        X.longest,
        cuts,
        work,
        start,
        V,
        problem,
        complete,
    )
