"""One Newton step for each row of F, on that row's own observed entries and weights.

It costs k/2 times a multiplicative step, and is not slowed by gaps or uneven weights. See
``kernels/cpu/row_newton.py``.
"""

import numpy as np

from conefactor.fit.objective import Factor, Penalty
from conefactor.fit.rules import Rule
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.matrix.storage.base import Matrix, Parts


class Method(Rule):
    single_precision = False

    def parts(self, X: Matrix, F: Factor, other: Factor, measure: bool) -> Parts:
        divergence = X.divergence(F.values, other.values, self.beta) if measure else 0.0
        return Parts(X, other.values, divergence)

    def improve(
        self, F: Factor, parts: Parts, penalty: Penalty, fixed: int, momentum: float
    ) -> Factor:
        X, V, _ = parts
        ones = np.ones(V.shape[1])
        damping = np.square(V).mean(axis=0)
        problem = RowProblem(self.beta, penalty.l1 * ones, penalty.l2 * ones, 1, fixed, damping)
        best = X.solve_rows(F.values, V, problem)[0]
        # Outside least squares a zero can make the loss infinite, so overshooting at most halves.
        least = 0 if self.beta == 2 else best / 2
        return Factor(np.maximum(best + momentum * (best - F.values), least))
