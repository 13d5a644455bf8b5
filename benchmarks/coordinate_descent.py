"""The other candidate for the KL loss: extrapolated coordinate descent, as a rule in our loop.

Each entry of a row takes one Newton step in turn (Hsieh and Dhillon 2011). The row's part of V is
gathered once, so that every sum runs over contiguous memory.
"""

import numpy as np
import scipy.sparse
from conefactor.fit.objective import Factor

from conefactor.fit.rules import Rule
from conefactor.kernels.runtime.jit import kernel
from conefactor.kernels.runtime.threads import parallel_map
from conefactor.matrix.storage.base import Parts

ZERO = np.float32(0)


@kernel
def descend(values, starts, columns, W, V, sums, top, bottom):
    k, longest = V.shape[1], np.diff(starts[top : bottom + 1]).max()
    gathered, model = np.empty((k, longest), np.float32), np.empty(longest, np.float32)
    for i in range(top, bottom):
        x = values[starts[i] : starts[i + 1]]
        for e in range(len(x)):
            row, y = V[columns[starts[i] + e]], np.float32(1e-20)
            for c in range(k):
                gathered[c, e] = row[c]
                y += row[c] * W[i, c]
            model[e] = y
        for c in range(k):
            v, pull, curvature = gathered[c], ZERO, ZERO
            for e in range(len(x)):
                share = v[e] / model[e]
                pull += x[e] * share
                curvature += x[e] * share * share
            step = max((pull - sums[c]) / max(curvature, np.float32(1e-30)), W[i, c] * -0.9)
            W[i, c] = max(W[i, c] + step, 1e-16)
            for e in range(len(x)):
                model[e] += np.float32(step) * v[e]


class CoordinateDescent(Rule):
    needs_positive_start = True

    def __init__(self, device, beta):
        super().__init__(device, beta)
        self.rows = {}

    def parts(self, X, F, other, measure):
        if X not in self.rows:
            self.rows[X] = scipy.sparse.csr_array(X.entries(), dtype=np.float32)
        lost = X.divergence(F.values, other.values, 1) if measure else 0.0
        return Parts(self.rows[X], other.values, lost)

    def improve(self, F, parts, penalty, fixed, momentum):
        A, V = parts.first, np.ascontiguousarray(parts.second)
        best, sums = np.array(F.values, order="C"), V.sum(axis=0)
        cuts = np.unique(np.linspace(0, len(best), 17).astype(int))
        parallel_map(
            lambda b: descend(A.data, A.indptr, A.indices, best, V, sums, cuts[b], cuts[b + 1]),
            range(len(cuts) - 1),
        )
        return Factor(np.maximum(best + np.float32(momentum) * (best - F.values), best / 2))
