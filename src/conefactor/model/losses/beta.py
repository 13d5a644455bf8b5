"""The beta-divergence, d(x, y) = (x^β + (β - 1) y^β - β x y^(β-1)) / (β (β - 1)).

Its derivative in y is y^(β-1) - x y^(β-2). The limits at β = 0 and 1 have their own classes.
"""

from conefactor.kernels.runtime.elementary import power_of
from conefactor.kernels.runtime.entry_loss import LEAST_CURVATURE
from conefactor.kernels.runtime.simd import Vector, maximum, where_above
from conefactor.model.loss import Loss


class Beta(Loss):
    """The parameter is β."""

    cost = 80
    multiplicative = True

    def value(self, x: Vector, y: Vector) -> Vector:
        beta = self.parameter
        numerator, denominator = self.gradient_parts(x, y)
        power = where_above(x, 0, power_of(x, beta), 0)
        return (power + (denominator * (beta - 1) - numerator * beta) * y) * (
            1 / (beta * (beta - 1))
        )

    def gradient_parts(self, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        denominator = power_of(y, self.parameter - 1)
        return x * (1 / y) * denominator, denominator

    def curvature(self, x: Vector, y: Vector) -> Vector:
        beta = self.parameter
        numerator, denominator = self.gradient_parts(x, y)
        exact = numerator * (2 - beta) + denominator * (beta - 1)
        return maximum(exact, denominator * LEAST_CURVATURE) / y

    @property
    def degree(self) -> float:
        return self.parameter

    @property
    def strictly_convex(self) -> bool:
        return 1 <= self.parameter <= 2

    def fits_float32(self, least_positive: float) -> bool:
        # Just beside the two limits, the terms of the value cancel.
        cancels = 0 < abs(self.parameter * (self.parameter - 1)) <= 0.05
        return super().fits_float32(least_positive) and not cancels
