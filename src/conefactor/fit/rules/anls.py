"""Alternating nonnegative least squares: each half step is solved exactly.

With V still, ‖X - F Vᵀ‖² / 2 is tr(F G Fᵀ) / 2 - ⟨P, F⟩ but for a constant, where P = X V and
G = Vᵀ V. A loss whose curvature is at most 1, with weights of at most 1, is bounded above by the
same form with P = F G - gradient, which touches it at the present F. For gaps, that fills them from
the model. Penalties add their bounds to P and G, and a constraint minimises the form over its set.
"""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array
from conefactor.fit.rules.rule import Rule
from conefactor.matrix.storage.base import Matrix
from conefactor.model import Factor, Loss


class NormalEquations(NamedTuple):
    P: Array
    G: Array
    divergence: float = 0.0


class ANLS(Rule[NormalEquations]):
    single_precision = False
    keeps_constraints = True
    boldness = 2

    @classmethod
    def takes(cls, loss: Loss) -> bool:
        return loss.smooth

    def begin(self, X: Matrix, F: Array) -> Factor:
        F = self.device.xp.asarray(F, order="F")
        return Factor(self._allowed(F.copy(order="F")) if self.model.constraint else F)

    def parts(self, X: Matrix, F: Factor, other: Factor, measure: bool) -> NormalEquations:
        V, G = other.values, other.gram
        if not (X.complete and self.loss.quadratic):
            P, divergence = X.residual_product(F.values, V, V, self.loss, measure)
            P += (self.device.xp.asarray(G, V.dtype) @ F.values.T).T
            return NormalEquations(P, G, divergence)
        P = X.matmul(V)
        if not measure:
            return NormalEquations(P, G)
        cross = self._inner(P, F.values) if other.cross is None else other.cross
        return NormalEquations(P, G, (X.squares + float(np.vdot(G, F.gram))) / 2 - cross)

    def improve(self, F: Factor, parts: NormalEquations, momentum: float) -> Factor:
        values = self.solve(F, parts)[0]
        if momentum:
            values += momentum * (values - F.values)
            values = self._allowed(values)
        return Factor(values, cross=self._inner(parts.P, values))

    def solve(self, F: Factor, parts: NormalEquations) -> tuple[Array, int]:
        """The minimum of the bound at F, and how many rows failed its optimality conditions."""
        bound, fixed = self.model.bound(F), self.model.fixed
        P, G = bound.added_to(parts.P, parts.G)
        if fixed == len(G):
            return F.values.copy(), 0
        known, start = F.values[:, :fixed], F.values[:, fixed:]
        if fixed:
            P = P[:, fixed:] - known @ self.device.xp.asarray(G[:fixed, fixed:])
        if bound.l1:
            P = P - bound.l1
        if self.model.constraint:
            free, failures = self.model.constraint.minimise(P, G[fixed:, fixed:], start), 0
        else:
            free, failures = self.device.least_squares(P, G[fixed:, fixed:], start)
        return self.device.xp.hstack((known, free)) if fixed else free, failures

    def _allowed(self, F: Array) -> Array:
        """The nearest allowed factor, written over F."""
        if self.model.constraint is None:
            return self.device.xp.maximum(F, 0, out=F)
        if (free := F[:, self.model.fixed :]).size:
            free[:] = self.model.constraint.project(free)
        return F

    def _inner(self, A: Array, B: Array) -> float:
        return float(self.device.xp.einsum("ic,ic->", A, B, dtype=np.float64))
