"""The device seam: an array namespace, and the few kernels that never see X."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from conefactor.kernels.cpu.least_squares import solve_rows
from conefactor.kernels.cpu.multiplicative import multiply
from conefactor.kernels.cpu.sweep import sweep


@dataclass(frozen=True)
class Device:
    """Where the factors live. Matrices of k x k and smaller stay on the host.

    The CPU's kernels document what each must compute.
    """

    name: str
    xp: Any
    to_host: Callable[[Any], Any]
    sweep: Callable[..., tuple[Any, Any, float]]
    multiply: Callable[..., Any]
    solve_rows: Callable[..., tuple[Any, int]]

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "CPU" if self is CPU else super().__reduce__()  # a worker has its own


CPU = Device("cpu", np, np.asarray, sweep, multiply, solve_rows)
