"""Accelerated HALS: coordinate descent on ‖X - F Vᵀ‖² with V still.

P = X V and G = Vᵀ V are all that the half step needs of X, and cost far more than a sweep over F's
columns, so each pair serves for several sweeps (Gillis and Glineur 2012).

The extrapolation is over-relaxation: F goes on past the half step's minimum, by the momentum times
the way it came. That takes a third fewer iterations than extrapolating from one minimum to the
next (Ang and Gillis 2019), almost never raises the objective, and needs no second copy of F.

With weights of at most 1, the loss is bounded above by the plain loss of the matrix
weights * X + (1 - weights) * F Vᵀ, which touches it at the present F; P is then that matrix's.
"""

from typing import Any

import numpy as np

from conefactor.fit.objective import Factor, Penalty
from conefactor.fit.rules import Rule
from conefactor.matrix.storage.base import Matrix, Parts

SWEEPS = 12  # at most; well-separated components need two or three


class Method(Rule):
    frobenius_only = True

    def begin(self, X: Matrix, F: Any) -> Factor:
        F = self.device.xp.asfortranarray(F)
        return Factor(F, X.gram(F))

    def parts(self, X: Matrix, F: Factor, other: Factor, measure: bool) -> Parts:
        V, G = other.values, other.gram
        if not X.complete:
            R, divergence = X.residual_product(F.values, V, V, measure)
            R += (self.device.xp.asarray(G, V.dtype) @ F.values.T).T
            return Parts(R, G, divergence)
        if not measure:
            return Parts(X.matmul(V), G)
        return Parts(X.matmul(V), G, (X.squares + float(np.vdot(G, F.gram))) / 2 - other.cross)

    def improve(
        self, F: Factor, parts: Parts, penalty: Penalty, fixed: int, momentum: float
    ) -> Factor:
        P, G = parts.first, penalty.added_to(parts.second, F)
        return Factor(*self.device.sweep(F.values, P, G, penalty.l1, fixed, SWEEPS, momentum))
