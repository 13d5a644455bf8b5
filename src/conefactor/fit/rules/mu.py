"""Multiplicative updates (Lee and Seung 2001), for any beta, with extrapolation.

Each entry of F is multiplied by the ratio of the two parts of its gradient. The objective is sure
not to rise if that ratio has the power of Févotte and Idier (2011), which is below 1 outside
1 <= beta <= 2. We use that power for steps without momentum, and otherwise a bolder one: the loop
takes back any step that fails.
"""

from typing import Any

from conefactor.fit.objective import Factor, Penalty
from conefactor.fit.rules import Rule
from conefactor.matrix.storage.base import Matrix, Parts


def factor_floor(dtype: Any) -> float:
    """The least entry of a factor. Products of two stay clear of the slow denormal numbers."""
    return 1e-16 if dtype.itemsize == 4 else 1e-40


def safe_power(beta: float, l2: float) -> float:
    """The power that makes a multiplicative step the minimum of a bound on the objective."""
    return 1 / (max(beta, 2 if l2 else 1) - min(beta - 1, 1))


class Method(Rule):
    needs_positive_start = True

    def begin(self, X: Matrix, F: Any) -> Factor:
        return Factor(self.device.xp.asarray(F, order=X.order))

    def parts(self, X: Matrix, F: Factor, other: Factor, measure: bool) -> Parts:
        W, V = F.values, other.values
        if self.beta != 2 or not X.complete:
            return X.gradient_parts(W, V, self.beta, measure)
        pulls, pushes = X.matmul(V), W @ self.device.xp.asarray(X.gram(V), W.dtype)
        lost = (
            float((W * (pushes / 2 - pulls)).sum(dtype=float)) + X.squares / 2 if measure else 0.0
        )
        return Parts(pulls, pushes, lost)

    def improve(
        self, F: Factor, parts: Parts, penalty: Penalty, fixed: int, momentum: float
    ) -> Factor:
        if momentum and self.beta <= 2:
            power = 2 / (2 - min(self.beta, 0))  # at over twice the safe power, every step can fail
        else:
            power = safe_power(self.beta, penalty.l2)
        floor, last = factor_floor(F.values.dtype), F.values if F.last is None else F.last
        values = self.device.multiply(
            F.values,
            parts.first,
            parts.second,
            penalty.l1,
            penalty.l2,
            power,
            floor,
            last,
            momentum,
        )
        if fixed:
            values[:, :fixed] = F.values[:, :fixed]
        return Factor(values, last=F.values)
