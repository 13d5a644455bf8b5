"""A CSR matrix on the GPU. The Frobenius and KL losses cost O(nnz k)."""

from functools import cached_property
from typing import Any

import cupy
import cupyx.scipy.sparse
import numpy as np

from conefactor.kernels.cuda.beta import MEASURE, PRODUCT, Pass
from conefactor.kernels.cuda.dense_pass import dense_pass
from conefactor.kernels.cuda.language import SCRATCH
from conefactor.kernels.cuda.sparse_pass import Segments, sparse_pass
from conefactor.matrix.storage.cuda.base import CudaMatrix
from conefactor.matrix.storage.sparse import ENTRY_BY_ENTRY
from conefactor.model import Factor, Loss


class Entries:
    """A CuPy CSR matrix without duplicates. Each way round is readied when first needed."""

    def __init__(self, csr: Any, scale: float) -> None:
        self.csr, self.scale = csr, scale
        self._ways: dict[bool, tuple[Any, Segments]] = {}

    def way(self, transposed: bool) -> tuple[Any, Segments]:
        if transposed not in self._ways:
            csr = self.csr.T.tocsr() if transposed else self.csr
            self._ways[transposed] = csr, Segments.of(csr)
        return self._ways[transposed]


class Sparse(CudaMatrix):
    """The entries times their scale, or the transpose of that."""

    storage = "sparse gpu"

    def __init__(self, entries: Entries, transposed: bool, squares: float) -> None:
        self._entries, self._scale, self._transposed = entries, entries.scale, transposed
        self.shape = entries.csr.shape[::-1] if transposed else entries.csr.shape
        self.squares, self.row_length = squares, entries.csr.nnz / self.shape[0]

    @cached_property
    def T(self) -> "Sparse":
        return Sparse(self._entries, not self._transposed, self.squares)

    @property
    def _csr(self) -> Any:
        return self._entries.way(self._transposed)[0]

    @property
    def _segments(self) -> Segments:
        return self._entries.way(self._transposed)[1]

    def scan(
        self, W: Any, V: Any, beta: float, purpose: int, outputs: int, levels: Any = None
    ) -> Pass:
        if purpose != PRODUCT and beta != 1:
            return self._in_slabs(W, V, beta, purpose, outputs)
        done = sparse_pass(self._segments, self._csr.data, self._scale, W, V, purpose)
        if purpose < MEASURE:
            return done
        model = W.astype(np.float64, copy=False) @ V.sum(axis=0, dtype=np.float64)
        return done._replace(losses=done.losses + model)

    def _in_slabs(self, W: Any, V: Any, beta: float, purpose: int, outputs: int) -> Pass:
        """The squared error visits every zero, and goes through the dense kernel."""
        m, n = self.shape
        step = SCRATCH // (8 * n) + 1
        passes = [
            dense_pass(
                self._csr[rows].toarray(), self._scale, W[rows], V, beta, purpose, outputs, None
            )
            for rows in (slice(i, i + step) for i in range(0, m, step))
        ]
        return Pass(*(cupy.concatenate(arrays, axis=-1) for arrays in zip(*passes, strict=True)))

    def divergence(self, W: Any, V: Any, loss: Loss) -> float:
        if loss.quadratic and self.shape[0] * self.shape[1] > ENTRY_BY_ENTRY:
            return self.error_by_grams(Factor(W), Factor(V))
        return super().divergence(W, V, loss)

    def _product(self, values: Any, U: Any) -> Any:
        """(A U)ᵀ, where A has this matrix's pattern and those values."""
        return sparse_pass(self._segments, values, 1.0, None, U, PRODUCT).products

    def curved(self, curvatures: Any, U: Any) -> Any:
        return self._product(curvatures, U)

    def part(self, rows: Any) -> "Sparse":
        return Sparse(Entries(self._csr[rows], self._scale), False, np.nan)

    def row_sums(self, power: int) -> Any:
        values = self._csr.data.astype(np.float64) * self._scale
        return self._product(values**power, cupy.ones((self.shape[1], 1)))[0]

    def take_rows(self, index: Any) -> Any:
        return self._csr[index].toarray().astype(np.float64) * self._scale

    def held(self) -> Any:
        return self._csr

    def entries(self) -> Any:
        return self._csr.get().astype(np.float64) * self._scale

    def root(self, power: float, dtype: Any) -> "Sparse":
        A = self._entries.csr
        values = (A.data.astype(np.float64) * self._scale) ** power
        roots = cupyx.scipy.sparse.csr_matrix((values.astype(dtype), A.indices, A.indptr), A.shape)
        return Sparse(Entries(roots, 1.0), self._transposed, float(values @ values))
