"""The rank: the size of the largest nonsingular submatrix."""

from collections.abc import Iterator

import scipy.linalg

from conefactor.exact.rank.bounds import Evidence, Problem
from conefactor.geometry import rational

COST = 0
CHECKED_A_SECOND = 5e6  # the checker's pace, in units of the submatrix's side cubed


def find(problem: Problem) -> Iterator[Evidence]:
    X, Y = problem.entries.exact, problem.scaled
    r = int(min(problem.entries.rank, max(100, (problem.clock.left * CHECKED_A_SECOND) ** (1 / 3))))
    if X is None:  # pivoting keeps the submatrix far from singular, so rounding did not make it
        columns = scipy.linalg.qr(Y, mode="r", pivoting=True)[1][:r]
        rows = scipy.linalg.qr(Y[:, columns].T, mode="r", pivoting=True)[1][:r]
    else:
        rows, columns = rational.skeleton(X, r)
    yield {"kind": "rank", "rows": rows, "columns": columns}
