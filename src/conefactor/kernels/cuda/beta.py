"""The formulas of ``model/losses/`` for GPU kernels, and what a pass over X takes and gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cupy import fmax, log
from numpy import float64, floating

from conefactor.arrays import Array
from conefactor.kernels.cpu.row_newton import FLOOR
from conefactor.kernels.cuda.language import Real, device_rawkernel
from conefactor.kernels.runtime.entry_loss import LEAST_CURVATURE

# What a pass is for. Each purpose is compiled apart, and pays only for what it needs.
PRODUCT = 0  # X V alone
GRADIENT = 1  # the numerators and denominators
MEASURE = 2  # and the divergence
NEWTON = 3  # and the strains and curvatures

OTHER = -1  # the kind of a beta that is not 0, 1 or 2
NEWTON_FLOOR = float64(FLOOR)

Term = Callable[..., floating]


class Job(NamedTuple):
    """What a pass is asked for."""

    purpose: int
    beta: float = 2
    outputs: int = 1  # how many products
    levels: Array | None = None  # for Newton's method, the size of each row's entries

    @property
    def kind(self) -> int:
        return int(self.beta) if self.beta in (0, 1, 2) else OTHER


class Pass(NamedTuple):
    """What a pass gives. The last axis of each array runs over X's rows, but for ``curvatures``.

    Attributes:
        products: k rows of ``numerator @ V``, then k of ``denominator @ V``, if asked for.
        losses: each row's divergence.
        strains: each row's sum of (x / y)², which soars when the model leaves an entry out.
        curvatures: the second derivative at each entry, laid out as the storage likes.
    """

    products: Array
    losses: Array
    strains: Array
    curvatures: Array


def formulas(real: Real, kind: int) -> tuple[Callable[..., tuple[floating, floating]], Term, Term]:
    """For one entry x and its model y: the gradient's parts, the loss, and the curvature."""
    least = float64(0 if kind == 1 else LEAST_CURVATURE)

    @device_rawkernel
    def gradient_parts(x: floating, y: floating, beta: float) -> tuple[floating, floating]:
        if kind == 2:
            return x, y
        elif kind == 1:  # noqa: RET505  (only the branch taken is compiled)
            return x / y, real(1)
        else:
            inverse = 1 / y
            if kind == 0:  # noqa: SIM108
                denominator = inverse
            else:
                denominator = y ** (beta - 1)
            return x * inverse * denominator, denominator

    @device_rawkernel
    def distance(x: float, y: float, numerator: float, denominator: float, beta: float) -> Any:
        if kind == 2:
            return (x - y) * (x - y) * 0.5
        if kind == 1:
            return x * log(numerator) + (y - x) if numerator > 0 else y
        if kind == 0:
            return numerator * y - 1 - log(numerator * y)
        power = x**beta if x > 0 else real(0)
        return (power + (denominator * (beta - 1) - numerator * beta) * y) / (beta * (beta - 1))

    @device_rawkernel
    def curvature(y: float, numerator: float, denominator: float, beta: float) -> Any:
        return fmax(numerator * (2 - beta) + denominator * (beta - 1), denominator * least) / y

    return gradient_parts, distance, curvature


@device_rawkernel
def floored(x: floating, y: floating, level: floating) -> Any:
    # The model as Newton's method takes it; ``level`` is the size of the row's entries.
    return fmax(y, NEWTON_FLOOR * (x if x > 0 else level))
