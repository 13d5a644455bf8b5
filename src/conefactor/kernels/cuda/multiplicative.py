"""``kernels/cpu/multiplicative.py`` on the GPU: one thread for each entry of the factor."""

from typing import Any

import cupy
from cupy import fmax
from cupyx import jit
from numpy import int32

from conefactor.kernels.cuda.language import THREADS, blocks_for, kernel


@kernel
def _multiply(real: Any) -> Any:
    def multiply(
        F: Any,
        out: Any,
        denominator: Any,
        l1: Any,
        l2: Any,
        power: Any,
        floor: Any,
        last: Any,
        momentum: Any,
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
    F: Any,
    numerator: Any,
    denominator: Any,
    l1: float,
    l2: float,
    power: float,
    floor: float,
    last: Any,
    momentum: float,
) -> Any:
    """One kernel, and no wait. The result is column-major."""
    (m, k), real = F.shape, F.dtype.type
    f, out, below, before = (
        cupy.ascontiguousarray(A.T, real) for A in (F, numerator, denominator, last)
    )
    _multiply(real)[(blocks_for(m), k), THREADS](
        f, out, below, real(l1), real(l2), real(power), real(floor), before, real(momentum)
    )
    return out.T
