"""Newton's method on every row of W: the kernels that hand each row's entries to ``row_newton``."""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Floats, Integers
from conefactor.kernels.cpu.csr import Rows, first_row
from conefactor.kernels.cpu.row_newton import Space, improve_row, make_space, release_space
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.entry_loss import EntryLoss
from conefactor.kernels.runtime.jit import lean
from conefactor.kernels.runtime.memory import first, item, numbers
from conefactor.kernels.runtime.simd import LANES, VECTOR_BYTES, total, zeros


class RowProblem(NamedTuple):
    """Each row w lowers its loss + linear·w + ridge·w²/2 + w (A + size C) wᵀ/2, in so many steps.

    Attributes:
        steep: whether the loss soars as the model of a positive entry nears zero.
        linear: k columns; one row for all, or one for each.
        ridge: k numbers.
        fixed: this many entries at the start of each row stay as they are.
        damping: V's mean squares, for shorter steps toward the same minimum.
        bends: A above C, each k x k; or nothing, if both are zero.
        sizes: one for all rows, or one for each.
    """

    loss: EntryLoss
    steep: bool
    linear: Array
    ridge: Array
    steps: int
    fixed: int = 0
    damping: Array | float = 0.0
    bends: Array = np.empty((0, 0))
    sizes: Array = np.zeros(1)

    def of(self, rows: slice) -> "RowProblem":
        """The problem of some rows."""
        linear, sizes = (A if len(A) == 1 else A[rows] for A in (self.linear, self.sizes))
        return self._replace(linear=linear, sizes=sizes)


@lean
def _place(s: Space, e: int, V: Array, j: int) -> None:
    """Make row j of V the e-th of the row's problem."""
    k = V.shape[1]
    start = e // LANES * LANES * k + e % LANES
    for c in range(k):
        numbers(s.v)[start + c * LANES] = item(V, j, c)


@BlockKernel
def _solve(
    queue: Integers,
    X: Array,
    V: Array,
    loss: EntryLoss,
    scale: float,
    weights: Array,
    starts: Integers,
    columns: Integers,
    W: Array,
    steep: bool,
    linear: Array,
    ridge: Array,
    bends: Array,
    sizes: Array,
    own_sums: bool,
    cold: bool,
    steps: int,
    fixed: int,
    longest: int,
    failures: Integers,
) -> None:
    """X and the weights are dense; or, given ``starts``, the stored entries in one long row."""
    k = V.shape[1]
    zero = zeros(V, VECTOR_BYTES)
    sparse = len(starts) > 0
    blocks = len(failures)
    s = make_space(longest, k, first(ridge), len(bends) > 0, zero)
    for j in range(0 if sparse else longest):
        _place(s, j, V, j)
    for block in claim(queue):
        top, bottom = len(W) * block // blocks, len(W) * (block + 1) // blocks
        if sparse:
            top, bottom = first_row(starts, block, blocks), first_row(starts, block + 1, blocks)
        for i in range(top, bottom):
            row, start = (0, starts[i]) if sparse else (i, 0)
            size = starts[i + 1] - start if sparse else longest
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
                s.linear[c] = item(linear, i if len(linear) > 1 else 0, c) + total(summed)
            for c in range(len(bends) // 2):
                for d in range(k):
                    own = item(bends, k + c, d) * sizes[min(i, len(sizes) - 1)]
                    s.bend[c * k + d] = item(bends, c, d) + own
            failures[block] += not improve_row(s, count, k, loss, steep, cold, steps, fixed, zero)
            for c in range(k):
                W[i, c] = s.w[c]
    release_space(s)


def _run(
    X: Rows, scale: float, complete: bool, start: Array | None, V: Array, problem: RowProblem
) -> tuple[Floats, int]:
    """X is sparse; or, if it has no ``starts``, its values and weights are dense matrices."""
    k = V.shape[1]
    cost = (k * (2 * k + 20) + 200.0) * (1 if problem.loss.quadratic else min(problem.steps, 8))
    if len(X.starts):
        blocks, work = X.blocks(2 * cost)
        m, longest = len(X.starts) - 1, X.longest
    else:
        m, longest = X.values.shape
        work = m * (longest + 50) * cost
        blocks = -(-m // block_size(m, work))
    cold = start is None
    W = np.zeros((m, k)) if cold else np.array(start, np.float64, order="C")
    unit = problem.loss.unit_denominator
    linear = problem.linear + V.sum(axis=0) if unit and complete else problem.linear
    ridge = np.concatenate((problem.ridge, 0 * problem.ridge + problem.damping))
    failures = np.zeros(blocks, np.int64)
    values, weights = np.atleast_2d(X.values, X.weights)
    data = values, V, problem.loss, scale, weights, X.starts, X.columns
    penalty = linear, ridge, problem.bends, problem.sizes
    terms = problem.steep, *penalty, unit and not complete, cold, problem.steps, problem.fixed
    _solve(blocks, work, *data, W, *terms, longest, failures)
    return W, sum(failures.tolist())


def solve_dense(
    X: Array,
    scale: float,
    weights: Array | None,
    complete: bool,
    start: Array | None,
    V: Array,
    problem: RowProblem,
) -> tuple[Floats, int]:
    """W in float64, and how many rows did not converge. V and any weights are float64."""
    weights = np.empty((0, 0)) if weights is None else weights
    dense = Rows(X, np.empty(0, np.int64), np.empty(0, np.int32), weights)
    return _run(dense, scale, complete, start, V, problem)


def solve_sparse(
    X: Rows, complete: bool, start: Array | None, V: Array, problem: RowProblem
) -> tuple[Floats, int]:
    """As ``solve_dense``, over the stored entries; for KL they may be the ``complete`` matrix."""
    return _run(X, 1.0, complete, start, np.ascontiguousarray(V), problem)
