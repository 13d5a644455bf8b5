"""The beta-divergence of one entry x from its model y, for kernels.

    d(x, y) = (x^β + (β - 1) y^β - β x y^(β-1)) / (β (β - 1))

with the limits x log(x/y) - x + y at β = 1 and x/y - log(x/y) - 1 at β = 0. Its derivative in y is
``push - pull``, where pull = x y^(β-2) and push = y^(β-1).
"""

from typing import Any

from conefactor.kernels.runtime.elementary import log, power_of
from conefactor.kernels.runtime.jit import inlined
from conefactor.kernels.runtime.simd import where_above


def model_floor(dtype: Any) -> float:
    """What is added to y so that nothing is divided by zero; X's largest entry is about 1."""
    return 1e-30 if dtype.itemsize == 4 else 1e-75


@inlined
def pull_and_push(x: Any, y: Any, beta: float) -> tuple[Any, Any]:
    if beta == 2:
        return x, y
    inverse = 1 / y
    if beta == 1:
        return x * inverse, where_above(y, 0, 1, 1)
    push = inverse if beta == 0 else power_of(y, beta - 1)
    return x * inverse * push, push


@inlined
def distance(x: Any, y: Any, pull: Any, push: Any, beta: float) -> Any:
    """d(x, y), given what ``pull_and_push`` gave."""
    if beta == 2:
        return (x - y) * (x - y) * 0.5
    if beta == 1:
        return x * log(pull) + (y - x)
    if beta == 0:
        return pull * y - 1 - log(pull * y)
    power = where_above(x, 0, power_of(x, beta), 0)
    return (power + (push * (beta - 1) - pull * beta) * y) * (1 / (beta * (beta - 1)))


@inlined
def weighed(value: Any, x: Any, weight: Any) -> Any:
    """``weight * value``, and zero where x is NaN or has no weight, whatever the value."""
    return where_above(x, -1, where_above(weight, 0, value * weight, 0), 0)
