"""A dense array in memory. NaN marks a missing entry."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from conefactor.kernels.cpu import dense_gradient
from conefactor.kernels.cpu.dense_gradient import BOTH, PULL, RESIDUAL
from conefactor.kernels.cpu.dense_product import product
from conefactor.kernels.cpu.row_solver import RowProblem, solve_dense
from conefactor.matrix.storage.base import Matrix, Parts


class Form(NamedTuple):
    """The matrix as one precision reads it: ``scale * values``, and weights or None."""

    values: Any
    scale: float
    weights: Any = None

    @property
    def T(self) -> "Form":
        return Form(self.values.T, self.scale, None if self.weights is None else self.weights.T)


def root_of(values: Any, power: float) -> Any:
    """Values to the power 1/2 or 3/4, by square roots, which are ten times quicker than pow."""
    out = np.sqrt(values)
    if power == 0.75:
        np.sqrt(np.multiply(out, values, out=out), out=out)
    return out


class Dense(Matrix):
    """Reads ``exact`` for float64 factors and ``fast`` for float32; they may share their arrays."""

    def __init__(self, exact: Form, fast: Form, complete: bool, squares: float) -> None:
        self._forms = {8: exact, 4: fast}
        self.shape, self.complete, self.squares = exact.values.shape, complete, squares

    @cached_property
    def T(self) -> "Dense":
        return Dense(self._forms[8].T, self._forms[4].T, self.complete, self.squares)

    def matmul(self, V: Any) -> Any:
        values, scale, _ = self._forms[V.itemsize]
        return product(values, scale, V)

    def _gradient(self, W: Any, V: Any, U: Any, beta: float, terms: int, measure: bool) -> Any:
        return dense_gradient.gradient(*self._forms[V.itemsize], W, V, U, beta, terms, measure)

    def gradient_parts(self, W: Any, V: Any, beta: float, measure: bool = False) -> Parts:
        if beta == 1 and self.complete:
            (pulls,), divergence = self._gradient(W, V, V, beta, PULL, measure)
            return Parts(pulls, np.add.reduce(V, 0)[None], divergence)
        (pulls, pushes), divergence = self._gradient(W, V, V, beta, BOTH, measure)
        return Parts(pulls, pushes, divergence)

    def residual_product(self, W: Any, V: Any, U: Any, measure: bool = False) -> tuple[Any, float]:
        (products,), divergence = self._gradient(W, V, U, 2, RESIDUAL, measure)
        return products, divergence

    def divergence(self, W: Any, V: Any, beta: float) -> float:
        return float(self._gradient(W, V, V[:, :0], beta, PULL, True)[1])

    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        return solve_dense(*self._forms[8], self.complete, start, V, problem)

    def row_sums(self, power: int) -> Any:
        m, n = self.shape
        if power == 1 and self.complete:
            return self.matmul(np.ones((n, 1)))[:, 0]
        step = 2**16 // n + 1
        blocks = (self.take_rows(slice(i, i + step)) for i in range(0, m, step))
        return np.concatenate([np.vecdot(B, B) if power == 2 else B.sum(axis=1) for B in blocks])

    def take_rows(self, index: Any) -> Any:
        values, scale, _ = self._forms[8]
        rows = np.multiply(values[index], scale, dtype=np.float64)
        return rows if self.complete else np.fmax(rows, 0, out=rows)

    def batch(self, rows: Any) -> "Dense | None":
        exact, fast = self._forms[8], self._forms[4]
        if exact.weights is not None:
            return None
        kept = Form(np.ascontiguousarray(exact.values[rows]), exact.scale)
        part = Dense(kept, kept, self.complete, 0.0)
        if fast.values is not exact.values:
            part._forms[4] = Form(np.ascontiguousarray(fast.values[rows]), fast.scale)
        part.squares = float(part.row_sums(2).sum())
        return part

    def times(self, factor: float) -> "Dense":
        exact, fast = (form._replace(scale=form.scale * factor) for form in self._forms.values())
        return Dense(exact, fast, self.complete, self.squares * factor * factor)

    def root(self, power: float, dtype: Any) -> "Dense | None":
        values, scale, _ = self._forms[dtype.itemsize]
        if not 1e-20 < scale < 1e20:  # x^1.5 would leave the range of float32
            values, scale = values * scale, 1.0
        form = Form(root_of(values, power), scale**power)
        flat = form.values.ravel("K")
        return Dense(form, form, True, float(flat @ flat) * form.scale**2)

    def restrict(self, rows: Any, columns: Any) -> "Dense":
        exact, fast = self._forms[8], self._forms[4]
        block = np.ix_(rows, columns)
        kept = Form(exact.values[block], exact.scale)
        shared = fast.values is exact.values
        return Dense(
            kept, kept if shared else Form(fast.values[block], fast.scale), True, self.squares
        )
