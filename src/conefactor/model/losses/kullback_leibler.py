"""The generalised Kullback-Leibler divergence: the loss for Poisson counts."""

from dataclasses import dataclass

from conefactor.kernels.runtime.elementary import log
from conefactor.kernels.runtime.simd import Vector, like
from conefactor.model.losses.beta import Beta


@dataclass(frozen=True)
class KullbackLeibler(Beta):
    parameter: float = 1.0

    cost = 25
    unit_denominator = True

    def value(self, x: Vector, y: Vector) -> Vector:
        return x * log(x * (1 / y)) + (y - x)

    def gradient_parts(self, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        return x * (1 / y), like(y, 1)

    def curvature(self, x: Vector, y: Vector) -> Vector:
        return x * (1 / y) / y
