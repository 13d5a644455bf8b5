"""A dense array on the GPU. Products go to cuBLAS where it can take X as it is."""

from functools import cached_property
from typing import Any

import cupy
import numpy as np

from conefactor.kernels.cuda.beta import MEASURE, Pass
from conefactor.kernels.cuda.card import has_room_for_copy, has_tf32
from conefactor.kernels.cuda.dense_pass import dense_pass
from conefactor.kernels.cuda.dense_product import product, tf32_product
from conefactor.matrix.storage.cuda.base import CudaMatrix
from conefactor.matrix.storage.dense import Form

WORTH_TF32 = 1 << 24  # with fewer entries, launches take longer than products
# cuBLAS scales after it sums, so with a scale beyond this its sums could leave float32's range.
MODEST_SCALE = 2.0**40


class Dense(CudaMatrix):
    """Reads ``exact`` for float64 factors and ``fast`` for float32; they may share their array."""

    def __init__(self, exact: Form, fast: Form, squares: float, tf32: bool = False) -> None:
        self._forms, self._tf32 = {8: exact, 4: fast}, tf32
        self.shape, self.squares = exact.values.shape, squares
        self.row_length = self.shape[1]

    @cached_property
    def T(self) -> "Dense":
        return Dense(self._forms[8].T, self._forms[4].T, self.squares, self._tf32)

    def tf32(self) -> "Dense | None":
        return self._rounded if self.shape[0] * self.shape[1] >= WORTH_TF32 and has_tf32() else None

    @cached_property
    def _rounded(self) -> "Dense":
        """Scaled back to X's sum: a card that rounds down would put the objective off by 3%."""
        exact, fast = self._forms[8], self._forms[4]
        ones = cupy.ones((self.shape[1], 8), np.float32)  # wide enough for tensor cores
        wanted, got = (
            float(X.matmul(ones).sum(dtype=np.float64))
            for X in (self, Dense(exact, fast, self.squares, tf32=True))
        )
        scale = fast.scale * (wanted / got if got else 1.0)
        return Dense(exact, fast._replace(scale=scale), self.squares, tf32=True)

    def matmul(self, V: Any) -> Any:
        values, scale, _ = self._forms[V.itemsize]
        whole = values.flags.c_contiguous or values.flags.f_contiguous
        if values.dtype != V.dtype or not whole or not 1 / MODEST_SCALE <= scale <= MODEST_SCALE:
            return super().matmul(V)
        return (tf32_product if self._tf32 and V.itemsize == 4 else product)(values, scale, V)

    def scan(
        self, W: Any, V: Any, beta: float, purpose: int, outputs: int, levels: Any = None
    ) -> Pass:
        values, scale, _ = self._forms[V.itemsize]
        return dense_pass(values, scale, W, V, beta, purpose, outputs, levels)

    def curved(self, curvatures: Any, U: Any) -> Any:
        return U.T @ curvatures

    def part(self, rows: Any) -> "Dense":
        values, scale, _ = self._forms[8]
        kept = Form(values[rows], scale)
        return Dense(kept, kept, np.nan)

    def row_sums(self, power: int) -> Any:
        m, n = self.shape
        if power == 1:
            return self.matmul(cupy.ones((n, 1)))[:, 0]
        return 2 * self.scan(cupy.zeros((m, 1)), cupy.zeros((n, 1)), 2, MEASURE, 0).losses

    def take_rows(self, index: Any) -> Any:
        values, scale, _ = self._forms[8]
        return values[index].astype(np.float64) * scale

    def held(self) -> Any:
        return self._forms[8].values

    def entries(self) -> Any:
        values, scale, _ = self._forms[8]
        return np.multiply(values.get(), scale, dtype=np.float64)

    def root(self, power: float, dtype: Any) -> "Dense | None":
        values, scale, _ = self._forms[dtype.itemsize]
        wide = np.promote_types(values.dtype, dtype)
        if not has_room_for_copy(values.size * wide.itemsize):
            return None
        form = Form(cupy.power(values, power, dtype=wide), scale**power)
        roots = Dense(form, form, np.nan)
        roots.squares = float(roots.row_sums(2).sum())
        return roots.tf32() or roots
