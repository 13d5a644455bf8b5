"""Alternating nonnegative least squares: each half step is solved exactly."""

from conefactor.fit.objective import Factor, Penalty
from conefactor.fit.rules import hals
from conefactor.fit.solve_weights import least_squares
from conefactor.matrix.storage.base import Parts


class Method(hals.Method):
    single_precision = False

    def improve(
        self, F: Factor, parts: Parts, penalty: Penalty, fixed: int, momentum: float
    ) -> Factor:
        xp = self.device.xp
        P, G = parts.first, penalty.added_to(parts.second, F)
        solved = F.values.copy(order="F")
        if fixed < len(G):
            rest = P[:, fixed:] - solved[:, :fixed] @ xp.asarray(G[:fixed, fixed:]) - penalty.l1
            solved[:, fixed:] = least_squares(
                self.device, rest, G[fixed:, fixed:], solved[:, fixed:]
            )[0]
        values = xp.maximum(solved + momentum * (solved - F.values), 0, out=solved)
        gram = self.device.to_host(values.T @ values)
        return Factor(values, gram, float(xp.einsum("ic,ic->", values, P)))
