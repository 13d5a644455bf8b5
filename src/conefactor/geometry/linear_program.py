"""The one wrapper of HiGHS: a linear program that can be changed and solved again.

A solve starts from the last one's basis, which is about ten times quicker than a fresh model.
HiGHS works to a tolerance and drops coefficients under 1e-12, so callers scale their rows and
columns, and take a status as a hint until they have checked it in rationals.
"""

import math
from typing import Literal, NamedTuple

import highspy
import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from conefactor.arrays import Floats

Status = Literal["optimal", "infeasible", "unbounded", "unknown"]

_STATUSES: dict[highspy.HighsModelStatus, Status] = {
    highspy.HighsModelStatus.kOptimal: "optimal",
    highspy.HighsModelStatus.kInfeasible: "infeasible",
    highspy.HighsModelStatus.kUnbounded: "unbounded",
}


class Solution(NamedTuple):
    """What a solve found. ``"unknown"`` means that time ran out or that HiGHS failed.

    Attributes:
        x: the optimal point; for other statuses, the last point if there is one, else empty.
        value: cost @ x.
        duals: one multiplier a row, >= 0 where its lower bound holds x back and <= 0 where its
            upper bound does.
    """

    status: Status
    x: Floats = np.empty(0)
    value: float = math.nan
    duals: Floats = np.empty(0)


class LinearProgram:
    """Minimise ``cost @ x`` with ``row_lower <= A @ x <= row_upper`` and ``lower <= x <= upper``.

    A is dense or sparse, with at least one column. Costs and bounds are numbers or arrays, and
    bounds may be infinite.

    >>> LinearProgram([[1.0, 2.0]], row_lower=4.0, cost=1.0).solve().x
    array([0., 2.])
    """

    def __init__(
        self,
        A: ArrayLike,
        row_lower: ArrayLike = -math.inf,
        row_upper: ArrayLike = math.inf,
        *,
        cost: ArrayLike = 0.0,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = math.inf,
        tolerance: float = 1e-9,
    ) -> None:
        self._highs = highspy.Highs()
        self._set(output_flag=False, small_matrix_value=1e-12)
        self._set(primal_feasibility_tolerance=tolerance, dual_feasibility_tolerance=tolerance)
        self._set(presolve="off", solver="simplex")  # these keep the basis
        n = np.shape(A)[1]
        cost, lower, upper = (np.full(n, values, np.float64) for values in (cost, lower, upper))
        _check(self._highs.addCols(n, cost, lower, upper, *_by_rows(np.empty((n, 0)))))
        self.add_rows(A, row_lower, row_upper)

    def add_rows(self, A: ArrayLike, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        m = np.shape(A)[0]
        lower, upper = np.full(m, lower, np.float64), np.full(m, upper, np.float64)
        _check(self._highs.addRows(m, lower, upper, *_by_rows(A)))

    def set_bounds(self, column: int, lower: float, upper: float) -> None:
        _check(self._highs.changeColBounds(column, lower, upper))

    def fix_rows(self, b: Floats) -> None:
        """Make the rows ``A @ x = b``."""
        for row, value in enumerate(b.tolist()):
            _check(self._highs.changeRowBounds(row, value, value))

    def solve(self, time_limit: float = math.inf) -> Solution:
        highs = self._highs
        self._set(time_limit=highs.getRunTime() + max(time_limit, 0.0))  # its clock never resets
        highs.run()
        status = _STATUSES.get(highs.getModelStatus(), "unknown")
        found = highs.getSolution()
        if not found.value_valid:
            return Solution(status)
        value = highs.getObjectiveValue()
        return Solution(status, np.array(found.col_value), value, np.array(found.row_dual))

    def _set(self, **options: float | str) -> None:
        for name, value in options.items():
            _check(self._highs.setOptionValue(name, value))


def _check(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused a model: its numbers must be finite and under 1e15.")


def _by_rows(A: ArrayLike) -> tuple[int, NDArray[np.int32], NDArray[np.int32], Floats]:
    if scipy.sparse.issparse(A):
        sparse = scipy.sparse.csr_array(A)
        starts, columns, values = sparse.indptr[:-1], sparse.indices, sparse.data
    else:  # by hand, as SciPy's conversion takes longer than a small solve
        dense = np.asarray(A)
        rows, columns = np.nonzero(dense)
        starts = np.searchsorted(rows, np.arange(len(dense)))
        values = dense[rows, columns]
    return len(values), starts.astype(np.int32), columns.astype(np.int32), values.astype(np.float64)
