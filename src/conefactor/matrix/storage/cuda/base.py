"""What the GPU's storages do alike: each supplies a pass over X, and the rest follows from it."""

from abc import abstractmethod
from typing import Any, Self

import cupy

from conefactor.errors import InputError
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.cuda.beta import GRADIENT, MEASURE, PRODUCT, Pass
from conefactor.kernels.cuda.card import CUDA, require_memory
from conefactor.kernels.cuda.language import SCRATCH, UNROLLED, WIDTHS
from conefactor.matrix.storage.base import GradientParts, Matrix
from conefactor.matrix.storage.cuda import newton
from conefactor.model import Loss

MAX_K = WIDTHS[-1]  # a row of V must fit in shared memory several times over
FACTOR_COPIES = 8  # in float64: the loop's, the best so far, products and temporaries
SLABS = 4  # temporaries of up to ``SCRATCH`` bytes that are alive at once


class CudaMatrix(Matrix):
    """A complete matrix in the GPU's memory."""

    device, storage = CUDA, "gpu"
    row_length: float  # the mean number of entries that a row stores

    @abstractmethod
    def scan(
        self, W: Any, V: Any, beta: float, purpose: int, outputs: int, levels: Any = None
    ) -> Pass:
        """One pass, with this many products. Newton's method gives each row's ``levels``."""

    @abstractmethod
    def curved(self, curvatures: Any, U: Any) -> Any:
        """(C U)ᵀ, for the matrix C of a pass's curvatures."""

    @abstractmethod
    def part(self, rows: Any) -> Self:
        """Some rows, by a slice or by their numbers, for passes in float64."""

    def check_room(self, k: int) -> None:
        if k > MAX_K:
            raise InputError(f'k is {k:,}; on a GPU the limit is {MAX_K}. Pass device="cpu".')
        m, n = self.shape
        slab = min(SCRATCH, 8 * m * (self.row_length + k * k))
        require_memory(8 * FACTOR_COPIES * (m + n) * (k + 2) + SLABS * slab, f"a fit with k={k}")

    def matmul(self, V: Any) -> Any:
        products = [
            self.scan(None, V[:, c : c + UNROLLED], 2, PRODUCT, 1).products
            for c in range(0, V.shape[1], UNROLLED)
        ]
        return (products[0] if len(products) == 1 else cupy.concatenate(products)).T

    def gradient_parts(self, W: Any, V: Any, loss: Loss, measure: bool = False) -> GradientParts:
        beta = loss.degree
        k = V.shape[1]
        done = self.scan(W, V, beta, MEASURE if measure else GRADIENT, 1 if beta == 1 else 2)
        pushes = V.sum(axis=0, keepdims=True) if beta == 1 else done.products[k:].T
        return GradientParts(done.products[:k].T, pushes, _total(done.losses) if measure else 0.0)

    def residual_product(
        self, W: Any, V: Any, U: Any, loss: Loss, measure: bool = False
    ) -> tuple[Any, float]:
        return self.matmul(U) - W @ (V.T @ U), self.divergence(W, V, loss) if measure else 0.0

    def divergence(self, W: Any, V: Any, loss: Loss) -> float:
        return _total(self.scan(W, V, loss.degree, MEASURE, 0).losses)

    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        return newton.solve_rows(self, start, V, problem)


def _total(losses: Any) -> float:
    return max(float(losses.sum()), 0.0)
