"""The matrix seam: all that an algorithm may ask of X.

A matrix is X times a power of four that brings its largest entry near 1, with weights of at most 1.
Both factors are tall: X ≈ W Vᵀ. An algorithm writes the half step for W, and runs it on ``X.T``
for V. A method computes in the dtype of the factors it is given, and changes none of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.device import CPU, Device
from conefactor.matrix.storage.support import check_support

State = TypeVar("State")


def row_runs(F: Any) -> list[slice]:
    """A factor's rows in runs that are small enough to copy."""
    step = max((1 << 17) // F.shape[1], 256)
    return [slice(start, start + step) for start in range(0, len(F), step)]


class Parts(NamedTuple):
    """What X contributes to the update of one factor. The parts of blocks of X add up."""

    first: Any
    second: Any
    divergence: float = 0.0


class Matrix(ABC):
    """A storage of X."""

    shape: tuple[int, int]
    device: Device = CPU
    storage = "memory"  # its row in the table of support.py
    order = "F"  # of factors in memory, as ``gradient_parts`` likes and gives them
    complete: bool = True  # every entry is observed, with weight 1
    squares: float  # the sum of the squared entries

    @property
    @abstractmethod
    def T(self) -> "Matrix":
        """The transpose."""

    @abstractmethod
    def matmul(self, V: Any) -> Any:
        """X @ V, for a complete matrix."""

    @abstractmethod
    def gradient_parts(self, W: Any, V: Any, beta: float, measure: bool = False) -> Parts:
        """``pull @ V`` and ``push @ V`` (see ``beta``), and the divergence if it is to be measured.

        The gradient in W is the second less the first. The second may be one row, for all rows.
        """

    @abstractmethod
    def residual_product(self, W: Any, V: Any, U: Any, measure: bool = False) -> tuple[Any, float]:
        """``(weights * (X - W Vᵀ)) @ U``, and the Frobenius divergence if it is to be measured."""

    @abstractmethod
    def divergence(self, W: Any, V: Any, beta: float) -> float:
        """The weighted beta-divergence of X from W Vᵀ, summed entry by entry in float64."""

    @abstractmethod
    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        """Newton's method on each row of W, from ``start`` or from scratch if that is None.

        Gives W, and how many rows did not converge. V and W are float64.
        """

    @abstractmethod
    def row_sums(self, power: int) -> Any:
        """Each row's sum of its entries to the power 1 or 2, in float64."""

    @abstractmethod
    def take_rows(self, index: Any) -> Any:
        """A few rows, as a dense float64 array with zeros where entries are missing."""

    def root(self, power: float, dtype: Any) -> "Matrix | None":
        """A complete matrix's entries to the power 1/2 or 3/4, as precise as this dtype.

        None where a copy is not to be had cheaply.
        """
        return None

    def rough(self) -> "Matrix | None":
        """The matrix with entries rounded by up to 0.1%, where that speeds up float32 products."""
        return None

    def held(self) -> Any:
        """X in the caller's units, as a dense or CSR array, if a GPU holds it; otherwise None."""
        return None

    def check_fit(self, k: int, beta: float, method: str | None = None) -> None:
        """Refuse, before any work, a fit that this storage cannot make or has no room for."""
        check_support(self.storage, beta=beta, method=method)

    def times(self, factor: float) -> "Matrix":
        """A matrix in memory times a power of two, sharing its arrays."""
        raise NotImplementedError

    def entries(self) -> Any:
        """A float64 copy of the values, dense or CSR as stored, with zeros for what is missing."""
        return self.take_rows(slice(None))

    def nonempty(self) -> tuple[Any, Any]:
        """The numbers of the rows and of the columns that are not all zero."""
        rows, columns = (self.device.xp.flatnonzero(A.row_sums(1)) for A in (self, self.T))
        return rows, columns

    def restrict(self, rows: Any, columns: Any) -> "Matrix | None":
        """A complete matrix without its empty rows and columns, where that is cheap to make."""
        return None

    def batch(self, rows: Any) -> "Matrix | None":
        """A copy of these rows, in the same units, where that is cheap to make."""
        return None

    def map_rows(
        self, step: Callable[..., tuple[State, Parts]], W: State, *shared: Any
    ) -> tuple[State, Parts]:
        """Run ``step(block, W, *shared)`` on each block of rows, and add up the parts.

        Rows of W are independent given V, so this one pass is all that an iteration reads. A
        matrix in memory is a single block, whose kernels share out the rows among threads.
        """
        return step(self, W, *shared)

    def divergence_by_grams(
        self, W: Any, V: Any, grams: tuple[Any, Any] | None = None, cross: float | None = None
    ) -> float:
        """Half the squared error of a complete matrix from one product, but for cancellation.

        A caller that has the factors' Gram matrices, or ``cross`` = ⟨X, W Vᵀ⟩, saves their cost.
        """
        if cross is None:
            cross = float(self.device.xp.einsum("ic,ic->", self.matmul(V), W, dtype=np.float64))
        model = float(np.vdot(*(grams or (self.gram(W), self.gram(V)))))
        return max(0.0, (self.squares + model) / 2 - cross)

    def gram(self, F: Any, scales: Any = None) -> Any:
        """Fᵀ F in float64, on the host; with F's rows times the scales, if there are any."""
        if scales is None and F.itemsize == 8:
            return self.device.to_host(F.T @ F)
        runs = row_runs(F) if self.device is CPU else [slice(None)]
        parts = (F[run] * (np.float64(1) if scales is None else scales[run, None]) for run in runs)
        return sum(self.device.to_host(part.T @ part) for part in parts)
