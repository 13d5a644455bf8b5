"""``kernels/cpu/multiplicative.py`` on the GPU: one thread for each entry of the factor."""

import cupy
from cupy import fmax
from cupyx import jit
from numpy import int32

from conefactor.arrays import Array
from conefactor.kernels.cuda.language import Body, Real, kernel


@kernel
def _multiply(real: Real) -> Body:
    def multiply(
        F: Array,
        out: Array,
        denominator: Array,
        l1: float,
        l2: float,
        power: float,
        floor: float,
        last: Array,
        momentum: float,
    ) -> None:
        # Factors are transposed, and ``out`` comes in as the numerator.
        i = int32(jit.grid(1))
        c = int32(jit.blockIdx.y)
        if i < F.shape[1]:
            f = fmax(F[c, i], floor)
            below = denominator[c, i if denominator.shape[1] > 1 else 0] + f * l2 + l1
            ratio = out[c, i] / below if below > 0 else real(0)
            if power != 1:
                ratio = ratio**power
            step = (f - last[c, i]) * momentum
            moved = f + step if step > 0 else f * (f / (f - step))
            out[c, i] = fmax(moved * ratio, floor)

    return multiply


def multiply(
    F: Array,
    numerator: Array,
    denominator: Array,
    l1: float,
    l2: float,
    power: float,
    floor: float,
    last: Array,
    momentum: float,
) -> Array:
    """One kernel, and no wait. The result is column-major."""
    m, k = F.shape
    real = F.dtype.type
    F, denominator, last = (cupy.ascontiguousarray(A.T, real) for A in (F, denominator, last))
    out: Array = cupy.ascontiguousarray(numerator.T, real)
    _multiply(real).over(m, k)(
        F, out, denominator, real(l1), real(l2), real(power), real(floor), last, real(momentum)
    )
    return out.T
