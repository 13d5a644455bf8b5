"""The volume of a factor's columns.

The log-determinant is concave in Fᵀ F, so its tangent bounds it (Fu et al. 2016).
"""

from dataclasses import dataclass

import numpy as np

from conefactor.model.factor import Factor
from conefactor.model.penalty import Penalty, Quadratic


@dataclass(frozen=True)
class LogDet(Penalty):
    """weight/2 log det(I + Fᵀ F / delta)."""

    weight: float
    delta: float

    def value(self, F: Factor) -> float:
        grown = np.eye(len(F.gram)) + F.gram / self.delta
        return self.weight / 2 * float(np.linalg.slogdet(grown)[1])

    def bound(self, F: Factor) -> Quadratic:
        ridged = F.gram + self.delta * np.eye(len(F.gram))
        return Quadratic(A=self.weight * np.linalg.inv(ridged))
