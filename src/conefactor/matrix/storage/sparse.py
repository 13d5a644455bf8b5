"""Sparse matrices in memory: ``Sparse`` has zeros between its entries, ``Observed`` has gaps."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse

from conefactor.kernels.cpu.csr import Rows
from conefactor.kernels.cpu.row_solver import RowProblem, solve_sparse
from conefactor.kernels.cpu.sparse_gradient import column_sums, gradient
from conefactor.kernels.cpu.sparse_product import product, scatters_better, transposed_product
from conefactor.matrix.storage.base import Matrix, Parts
from conefactor.matrix.storage.dense import Dense, Form, root_of

SLAB = 1 << 20  # entries of scratch space, where a loss has to visit every zero
ENTRY_BY_ENTRY = 1 << 28  # beyond this many, a Frobenius error comes from Gram matrices


class Entries:
    """A canonical CSR array, times a scale and to a power, in the forms that kernels ask for.

    Forms are made when first needed. Float64 comes after float32, whose forms it frees.
    """

    def __init__(self, csr: Any, scale: float, weights: Any = None, power: float = 1) -> None:
        self.csr, self.scale, self.weights, self._power = csr, scale, weights, power
        self._rows: dict[tuple[bool, Any], Rows] = {}

    def rows(self, transposed: bool, dtype: Any) -> Rows:
        if (rows := self._rows.get((transposed, dtype))) is None:
            kept = {
                key: r for key, r in self._rows.copy().items() if key[1].itemsize >= dtype.itemsize
            }
            self._rows = kept
            rows = self._rows[transposed, dtype] = self._made(transposed, dtype)
        return rows

    def _made(self, transposed: bool, dtype: Any) -> Rows:
        A = self.csr
        if transposed and (False, dtype) in self._rows:
            values, _, _, weights = self.rows(False, dtype)
        else:
            values = np.multiply(A.data, self.scale, out=np.empty(A.nnz, dtype), dtype=np.float64)
            values = values if self._power == 1 else root_of(values, self._power)
            weights = np.empty(0, dtype) if self.weights is None else self.weights.astype(dtype)
        if transposed:
            A = self._turned(values)
            values, weights = A.data, self._turned(weights).data if len(weights) else weights
        starts, columns = (
            np.ascontiguousarray(A.indptr, np.int64),
            np.ascontiguousarray(A.indices, np.int32),
        )
        return Rows(values, starts, columns, weights)

    def _turned(self, values: Any) -> Any:
        A = self.csr
        return scipy.sparse.csr_array((values, A.indices, A.indptr), A.shape).tocsc()


class _Stored(Matrix):
    """What both storages do alike."""

    order = "C"

    def __init__(self, entries: Entries, transposed: bool, squares: float) -> None:
        self._entries, self._transposed, self.squares = entries, transposed, squares
        self.shape = entries.csr.shape[::-1] if transposed else entries.csr.shape

    @cached_property
    def T(self) -> Self:
        return type(self)(self._entries, not self._transposed, self.squares)

    def _rows(self, dtype: Any) -> Rows:
        return self._entries.rows(self._transposed, np.dtype(dtype))

    def _csr(self, dtype: Any = np.float64) -> Any:
        values, starts, columns, _ = self._rows(dtype)
        starts = starts.astype(np.int32) if len(values) < 2**31 else starts
        return scipy.sparse.csr_array((values, columns, starts), self.shape)

    def matmul(self, V: Any) -> Any:
        if scatters_better(self._entries.csr.nnz, self.shape[0], V):
            turned = self._entries.rows(not self._transposed, V.dtype)
            return transposed_product(turned, self.shape[0], V)
        return product(self._rows(V.dtype), V)

    def times(self, factor: float) -> Self:
        own = self._entries
        entries = Entries(own.csr, own.scale * factor, own.weights)
        scaled = type(self)(entries, self._transposed, self.squares * factor * factor)
        scaled.complete = self.complete
        return scaled

    def row_sums(self, power: int) -> Any:
        rows = self._rows(np.float64)
        values = np.fmax(rows.values, 0) ** power
        return product(rows._replace(values=values), np.ones((self.shape[1], 1)))[:, 0]

    def take_rows(self, index: Any) -> Any:
        return np.fmax(self._csr()[index].toarray(), 0)

    def entries(self) -> Any:
        A = self._csr()
        return scipy.sparse.csr_array((np.fmax(A.data, 0), A.indices, A.indptr), A.shape)

    def batch(self, rows: Any) -> Self | None:
        if not (self.complete or isinstance(self, Observed)) or self._entries.weights is not None:
            return None
        A = self._csr()[rows]
        return type(self)(Entries(A, 1.0), False, float(A.data @ A.data))


class Observed(_Stored):
    """Only the stored entries are observed, and every pass costs O(nnz k)."""

    complete = False

    def gradient_parts(self, W: Any, V: Any, beta: float, measure: bool = False) -> Parts:
        return Parts(*gradient(self._rows(V.dtype), W, V, beta, 2, measure)[:3])

    def residual_product(self, W: Any, V: Any, U: Any, measure: bool = False) -> tuple[Any, float]:
        # One kernel serves, with U beside V and zeros beside W so that the model stays the same.
        k = V.shape[1]
        if U is not V:
            W, V = np.hstack((W, np.zeros((len(W), U.shape[1]), W.dtype))), np.hstack((V, U))
        pulls, pushes, divergence = self.gradient_parts(W, V, 2, measure)
        return (pulls - pushes)[:, k % V.shape[1] :], divergence

    def divergence(self, W: Any, V: Any, beta: float) -> float:
        return gradient(self._rows(V.dtype), W, V, beta, 0, True)[2]

    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        return solve_sparse(self._rows(np.float64), False, start, V, problem)


class Sparse(_Stored):
    """The Frobenius and KL losses cost O(nnz k).

    Other losses, weights and stored NaN depend on the model at every zero. They cost O(m n k), and
    go through the dense kernels a slab of rows at a time.
    """

    def __init__(
        self,
        entries: Entries,
        transposed: bool,
        squares: float,
        complete: bool = True,
        weights: Any = None,
    ) -> None:
        super().__init__(entries, transposed, squares)
        self.complete, self._weights = complete, weights

    @cached_property
    def T(self) -> "Sparse":
        weights = None if self._weights is None else self._weights.T
        return Sparse(self._entries, not self._transposed, self.squares, self.complete, weights)

    def _slabs(self, dtype: Any) -> Iterator[tuple[slice, Dense]]:
        A, (m, n) = self._csr(dtype), self.shape
        step = max(16, SLAB // n // 64 * 64 or SLAB // n)
        for rows in (slice(i, i + step) for i in range(0, m, step)):
            weights = (
                None if self._weights is None else np.array(self._weights[rows], dtype, order="C")
            )
            form = Form(A[rows].toarray(), 1.0, weights)
            yield rows, Dense(form, form, self.complete, np.nan)

    def _kl(self, W: Any, V: Any, outputs: int, measure: bool) -> Parts:
        pulls, _, divergence, model = gradient(self._rows(V.dtype), W, V, 1, outputs, measure)
        sums = column_sums(V)
        if measure:  # at a zero, the divergence is the model
            divergence += max(0.0, float(column_sums(W) @ sums) - model)
        return Parts(pulls, sums[None].astype(V.dtype), divergence)

    def gradient_parts(self, W: Any, V: Any, beta: float, measure: bool = False) -> Parts:
        if beta == 1 and self.complete:
            return self._kl(W, V, 1, measure)
        parts = [S.gradient_parts(W[rows], V, beta, measure) for rows, S in self._slabs(V.dtype)]
        pulls, pushes, divergences = zip(*parts, strict=True)
        return Parts(np.concatenate(pulls), np.concatenate(pushes), sum(divergences))

    def residual_product(self, W: Any, V: Any, U: Any, measure: bool = False) -> tuple[Any, float]:
        parts = [S.residual_product(W[rows], V, U, measure) for rows, S in self._slabs(V.dtype)]
        products, divergences = zip(*parts, strict=True)
        return np.concatenate(products), sum(divergences)

    def divergence(self, W: Any, V: Any, beta: float) -> float:
        if beta == 1 and self.complete:
            return self._kl(W, V, 0, True).divergence
        if beta == 2 and self.complete and self.shape[0] * self.shape[1] > ENTRY_BY_ENTRY:
            return self.divergence_by_grams(W, V)
        return sum(S.divergence(W[rows], V, beta) for rows, S in self._slabs(V.dtype))

    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        if problem.beta == 1 and self.complete:
            return solve_sparse(self._rows(np.float64), True, start, V, problem)
        parts = [
            S.solve_rows(None if start is None else start[rows], V, problem)
            for rows, S in self._slabs(np.float64)
        ]
        solved, failures = zip(*parts, strict=True)
        return np.concatenate(solved), sum(failures)

    def root(self, power: float, dtype: Any) -> "Sparse":
        roots = Entries(self._entries.csr, self._entries.scale, power=power)
        values = roots.rows(False, dtype).values
        return Sparse(roots, self._transposed, float(values @ values))

    def nonempty(self) -> tuple[Any, Any]:
        A = self._entries.csr
        used = np.zeros(A.shape[1], bool)
        used[A.indices] = True
        rows, columns = np.flatnonzero(np.diff(A.indptr)), np.flatnonzero(used)
        return (columns, rows) if self._transposed else (rows, columns)

    def restrict(self, rows: Any, columns: Any) -> "Sparse":
        if self._transposed:
            rows, columns = columns, rows
        kept = Entries(self._entries.csr[rows][:, columns], self._entries.scale)
        return Sparse(kept, self._transposed, self.squares)
