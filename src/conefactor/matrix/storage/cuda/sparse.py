"""A CSR matrix on the GPU. The Frobenius and KL losses cost O(nnz k)."""

from dataclasses import dataclass
from functools import cached_property

import cupy
import cupyx.scipy.sparse
import numpy as np
from scipy.sparse import csr_array

from conefactor.arrays import Array, Integers
from conefactor.kernels.cuda.beta import MEASURE, PRODUCT, Job, Pass
from conefactor.kernels.cuda.dense_pass import dense_pass
from conefactor.kernels.cuda.sparse_pass import Segments, sparse_pass
from conefactor.matrix.storage.base import RowIndex
from conefactor.matrix.storage.cuda import newton
from conefactor.matrix.storage.cuda.base import CudaMatrix, slabs
from conefactor.matrix.storage.sparse import ENTRY_BY_ENTRY
from conefactor.model import Factor, Loss


def with_values(csr: csr_array, values: Array) -> csr_array:
    """A CuPy matrix of the same pattern, whose arrays it shares."""
    return cupyx.scipy.sparse.csr_matrix((values, csr.indices, csr.indptr), csr.shape)


@dataclass
class Entries:
    """A CuPy CSR matrix without duplicates. Its segments and transpose are made when needed."""

    csr: csr_array
    scale: float

    @cached_property
    def segments(self) -> Segments:
        return Segments.of(self.csr)

    @cached_property
    def T(self) -> "Entries":
        return Entries(self.csr.T.tocsr(), self.scale)


class Sparse(CudaMatrix):
    """The entries times their scale, or the transpose of that."""

    storage = "sparse gpu"
    solve_rows = newton.solve_rows

    def __init__(self, entries: Entries, transposed: bool, squares: float) -> None:
        self._entries = entries
        self._scale = entries.scale
        self._transposed = transposed
        self.shape = entries.csr.shape[::-1] if transposed else entries.csr.shape
        self.squares = squares
        self.row_length = entries.csr.nnz / self.shape[0]

    @cached_property
    def T(self) -> "Sparse":
        return Sparse(self._entries, not self._transposed, self.squares)

    @property
    def _rows(self) -> Entries:
        return self._entries.T if self._transposed else self._entries

    def scan(self, W: Array | None, V: Array, job: Job) -> Pass:
        if W is not None and job.beta != 1:
            return self._in_slabs(W, V, job)
        done = sparse_pass(self._rows.segments, self._rows.csr.data, self._scale, W, V, job.purpose)
        if W is None or job.purpose < MEASURE:
            return done
        model = W.astype(np.float64, copy=False) @ V.sum(axis=0, dtype=np.float64)
        return done._replace(losses=done.losses + model)

    def _in_slabs(self, W: Array, V: Array, job: Job) -> Pass:
        """The squared error visits every zero, and goes through the dense kernel."""
        passes = [
            dense_pass(self._rows.csr[rows].toarray(), self._scale, W[rows], V, job)
            for rows in slabs(*self.shape)
        ]
        return Pass(*(cupy.concatenate(arrays, axis=-1) for arrays in zip(*passes, strict=True)))

    def divergence(self, W: Array, V: Array, loss: Loss) -> float:
        if loss.quadratic and self.shape[0] * self.shape[1] > ENTRY_BY_ENTRY:
            return self.error_by_grams(Factor(W), Factor(V))
        return super().divergence(W, V, loss)

    def product_with(self, values: Array, U: Array) -> Array:
        return sparse_pass(self._rows.segments, values, 1.0, None, U, PRODUCT).products

    def part(self, rows: slice | Integers) -> "Sparse":
        return Sparse(Entries(self._rows.csr[rows], self._scale), False, np.nan)

    def row_sums(self, power: int) -> Array:
        values = self._rows.csr.data.astype(np.float64) * self._scale
        return self.product_with(values**power, cupy.ones((self.shape[1], 1)))[0, :]

    def take_rows(self, index: RowIndex) -> Array:
        rows: Array = self._rows.csr[index].toarray()
        return rows.astype(np.float64) * self._scale

    def held(self) -> csr_array:
        return self._rows.csr

    def entries(self) -> csr_array:
        return self._rows.csr.get().astype(np.float64) * self._scale
