"""``kernels/cpu/beta.py`` for GPU kernels, and what a pass over X gives."""

from typing import Any, NamedTuple

from cupy import fmax, log
from numpy import float64

from conefactor.kernels.cpu.row_newton import FLOOR
from conefactor.kernels.cuda.language import subroutine

# What a pass is for. Each purpose is compiled apart, and pays only for what it needs.
PRODUCT = 0  # X V alone
GRADIENT = 1  # the pulls and pushes
MEASURE = 2  # and the divergence
NEWTON = 3  # and the strains and curvatures

OTHER = -1  # the kind of a beta that is not 0, 1 or 2


class Pass(NamedTuple):
    """What a pass gives. The last axis of each array runs over X's rows, but for ``curvatures``.

    Attributes:
        products: k rows of ``pull @ V``, then k of ``push @ V``, as far as they were asked for.
        losses: each row's divergence.
        strains: each row's sum of (x / y)², which soars when the model leaves an entry out.
        curvatures: the second derivative at each entry, laid out as the storage likes.
    """

    products: Any
    losses: Any
    strains: Any
    curvatures: Any


def kind_of(beta: float) -> int:
    return int(beta) if beta in (0, 1, 2) else OTHER


@subroutine
def pull_and_push(real: Any, kind: int) -> Any:
    def pull_and_push(x: Any, y: Any, beta: Any) -> Any:
        if kind == 2:
            return x, y
        elif kind == 1:  # noqa: RET505  (only the branch taken is compiled)
            return x / y, real(1)
        else:
            inverse = 1 / y
            if kind == 0:  # noqa: SIM108
                push = inverse
            else:
                push = y ** (beta - 1)
            return x * inverse * push, push

    return pull_and_push


@subroutine
def distance(real: Any, kind: int) -> Any:
    def distance(x: Any, y: Any, pull: Any, push: Any, beta: Any) -> Any:
        if kind == 2:
            return (x - y) * (x - y) * 0.5
        if kind == 1:
            return x * log(pull) + (y - x) if pull > 0 else y
        if kind == 0:
            return pull * y - 1 - log(pull * y)
        power = x**beta if x > 0 else real(0)
        return (power + (push * (beta - 1) - pull * beta) * y) / (beta * (beta - 1))

    return distance


@subroutine
def floored() -> Any:
    """The model as Newton's method takes it; ``level`` is the size of the row's entries."""
    floor = float64(FLOOR)

    def floored(x: Any, y: Any, level: Any) -> Any:
        return fmax(y, floor * (x if x > 0 else level))

    return floored


@subroutine
def curvature(kind: int) -> Any:
    """The second derivative in y; where the loss is not convex, a share of its value at x = y."""
    least = float64(0 if kind == 1 else 0.1)

    def curvature(y: Any, pull: Any, push: Any, beta: Any) -> Any:
        return fmax(pull * (2 - beta) + push * (beta - 1), push * least) / y

    return curvature
