"""A dense array on the GPU. Products go to cuBLAS where it can take X as it is."""

from functools import cached_property

import cupy
import numpy as np

from conefactor.arrays import Array, FloatType, Integers
from conefactor.kernels.cuda.beta import MEASURE, Job, Pass
from conefactor.kernels.cuda.dense_pass import dense_pass
from conefactor.kernels.cuda.dense_product import product, tf32_product
from conefactor.kernels.cuda.device import has_room_for_copy, has_tf32
from conefactor.kernels.device import to_host
from conefactor.matrix.storage.base import RowIndex
from conefactor.matrix.storage.cuda import newton
from conefactor.matrix.storage.cuda.base import CudaMatrix
from conefactor.matrix.storage.dense import Form

WORTH_TF32 = 1 << 24  # with fewer entries, launches take longer than products
# cuBLAS scales after it sums, so with a scale beyond this its sums could leave float32's range.
MODEST_SCALE = 2.0**40


class Dense(CudaMatrix):
    """Reads ``exact`` for float64 factors and ``fast`` for float32; they may share their array."""

    solve_rows = newton.solve_rows

    def __init__(self, exact: Form, fast: Form, squares: float, tf32: bool = False) -> None:
        self._exact = exact
        self._fast = fast
        self._tf32 = tf32
        self.shape = exact.values.shape
        self.squares = squares
        self.row_length = self.shape[1]

    @cached_property
    def T(self) -> "Dense":
        return Dense(self._exact.T, self._fast.T, self.squares, self._tf32)

    def _form(self, dtype: FloatType) -> Form:
        return self._exact if dtype.itemsize == 8 else self._fast

    def tf32(self) -> "Dense | None":
        return self._rounded if self.shape[0] * self.shape[1] >= WORTH_TF32 and has_tf32() else None

    @cached_property
    def _rounded(self) -> "Dense":
        """Scaled back to X's sum: a GPU that rounds down would put the objective off by 3%."""
        rounded = Dense(self._exact, self._fast, self.squares, tf32=True)
        ones = cupy.ones((self.shape[1], 8), np.float32)  # wide enough for tensor cores
        wanted, got = (float(X.matmul(ones).sum(dtype=np.float64)) for X in (self, rounded))
        if got:
            rounded._fast = self._fast._replace(scale=self._fast.scale * (wanted / got))
        return rounded

    def matmul(self, V: Array) -> Array:
        values, scale, _ = self._form(V.dtype)
        whole = values.flags.c_contiguous or values.flags.f_contiguous
        if values.dtype != V.dtype or not whole or not 1 / MODEST_SCALE <= scale <= MODEST_SCALE:
            return super().matmul(V)
        return (tf32_product if self._tf32 and V.itemsize == 4 else product)(values, scale, V)

    def scan(self, W: Array | None, V: Array, job: Job) -> Pass:
        values, scale, _ = self._form(V.dtype)
        return dense_pass(values, scale, W, V, job)

    def product_with(self, values: Array, U: Array) -> Array:
        return U.T @ values

    def part(self, rows: slice | Integers) -> "Dense":
        kept = Form(self._exact.values[rows], self._exact.scale)
        return Dense(kept, kept, np.nan)

    def row_sums(self, power: int) -> Array:
        m, n = self.shape
        if power == 1:
            return self.matmul(cupy.ones((n, 1)))[:, 0]
        return 2 * self.scan(cupy.zeros((m, 1)), cupy.zeros((n, 1)), Job(MEASURE, outputs=0)).losses

    def take_rows(self, index: RowIndex) -> Array:
        return self._exact.values[index].astype(np.float64) * self._exact.scale

    def held(self) -> Array:
        return self._exact.values

    def entries(self) -> Array:
        return np.multiply(to_host(self._exact.values), self._exact.scale, dtype=np.float64)

    def scaled(self, rows: Array, columns: Array) -> "Dense | None":
        if not has_room_for_copy(self._fast.values.size * rows.itemsize):
            return None
        factors = (rows * self._fast.scale)[:, None]
        values = cupy.multiply(self._fast.values, factors, dtype=rows.dtype)
        values *= columns
        copy = Dense(Form(values, 1.0), Form(values, 1.0), np.nan)
        copy.squares = float(copy.row_sums(2).sum())
        return copy
