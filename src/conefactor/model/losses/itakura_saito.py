"""The Itakura-Saito divergence: the loss for power spectra, whose noise is a share of the mean."""

from conefactor.kernels.runtime.elementary import log
from conefactor.kernels.runtime.simd import Vector
from conefactor.model.losses.beta import Beta


class ItakuraSaito(Beta):
    cost = 25

    def value(self, x: Vector, y: Vector) -> Vector:
        ratio = x * (1 / y)
        return ratio - 1 - log(ratio)

    def gradient_parts(self, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        inverse = 1 / y
        return x * inverse * inverse, inverse
