"""Half the squared error: the loss for even, Gaussian noise."""

from dataclasses import dataclass

from conefactor.kernels.runtime.simd import Vector, like
from conefactor.model.losses.beta import Beta


@dataclass(frozen=True)
class Frobenius(Beta):
    parameter: float = 2.0

    cost = 25
    quadratic = smooth = True

    def value(self, x: Vector, y: Vector) -> Vector:
        return (x - y) * (x - y) * 0.5

    def gradient_parts(self, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        return x, y

    def curvature(self, x: Vector, y: Vector) -> Vector:
        return like(y, 1)
