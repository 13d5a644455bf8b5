"""The negative binomial deviance: the loss for counts of variance y + y² / r.

The parameter is the size r, whose inverse is the dispersion. As it grows, the loss becomes KL.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from conefactor.arrays import Array
from conefactor.kernels.runtime.elementary import log1p
from conefactor.kernels.runtime.entry_loss import LEAST_CURVATURE
from conefactor.kernels.runtime.simd import Vector, maximum
from conefactor.model.loss import Loss

POISSON = 1e3  # times the largest model: a size at which no entry is overdispersed by over 0.1%
LEAST = 1e-2
STEPS = 8


class NegativeBinomial(Loss):
    cost = 60
    parameter_degree = 1
    multiplicative = estimable = True

    def value(self, x: Vector, y: Vector) -> Vector:
        size = self.parameter
        gap = (x - y) / (y + size)
        return x * log1p((x - y) / y * (size / (x + size))) - size * log1p(gap)

    def gradient_parts(self, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        return x * (1 / y), (x + self.parameter) * (1 / (y + self.parameter))

    def curvature(self, x: Vector, y: Vector) -> Vector:
        # With p = r / (y + r), it is p (x / y) (2 - p) / y - p / (y + r); at x = y, that is p / y.
        share = self.parameter * (1 / (y + self.parameter))
        exact = x * (1 / y) * (2 - share) - (1 - share)
        return share * maximum(exact, (1 - share) * LEAST_CURVATURE) * (1 / y)

    @property
    def degree(self) -> float:
        return 1

    def estimated(self, x: Array, y: Array, weights: Array, spent: float) -> Self:
        """From the squared errors' excess over y, each weighed by the inverse of its variance."""
        largest = float(y.max(initial=1))
        y, x = y / largest, x / largest
        excess = (x - y) ** 2 / (1 - spent) - y / largest
        dispersion = 1 / (self.parameter or 10.0)
        for _ in range(STEPS):
            trust = weights / (1 / largest + dispersion * y) ** 2
            dispersion = float(trust @ excess / (trust @ (y * y) or np.inf))
            dispersion = min(max(dispersion, 1 / (POISSON * largest)), 1 / LEAST)
        return replace(self, parameter=1 / dispersion)
