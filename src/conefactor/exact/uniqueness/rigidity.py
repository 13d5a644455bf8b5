"""Infinitesimal rigidity (Krone and Kubjas, arXiv 1902.02868), by a linear program in floats.

A small change of basis makes H + E H and W - W E. The factorization is rigid if every E with a zero
diagonal, other than 0, takes some zero of W or H below zero. Then no other factorization is near.
"""

import numpy as np
import scipy.linalg
import scipy.sparse

from conefactor.arrays import Floats
from conefactor.clock import Clock
from conefactor.geometry.exact_input import equilibrate
from conefactor.geometry.linear_program import LinearProgram

MAX_TERMS = 50
ZEROS_A_TERM = 20  # times k: the zeros of a column that the program takes, sparsest lines first


def is_rigid(W: Floats, V: Floats, clock: Clock) -> bool | None:
    """For tall factors of full rank; None if the time or the limits of size were not enough."""
    k = W.shape[1]
    if k < 2 or k > MAX_TERMS:
        return True if k < 2 else None
    balance = np.sqrt(equilibrate(W)[2]) / np.sqrt(equilibrate(V)[2])
    unknowns = np.arange(k * k).reshape(k, k)
    blocks = []
    whole = True
    for F, places in ((V * balance, unknowns), (-W / balance, unknowns.T)):
        F = F[F.any(axis=1)]
        F = F[np.argsort(np.count_nonzero(F, axis=1), kind="stable")]
        F /= np.abs(F).max(axis=1, keepdims=True)
        for i in range(k):
            lines = F[F[:, i] == 0]
            whole &= len(lines) <= ZEROS_A_TERM * k
            part = scipy.sparse.coo_array(lines[: ZEROS_A_TERM * k])
            entries = part.data, (part.row, places[i][part.col])
            blocks.append(scipy.sparse.csr_array(entries, shape=(part.shape[0], k * k)))
    slopes = scipy.sparse.vstack(blocks, format="csr")[:, unknowns[~np.eye(k, dtype=bool)]]
    flexible = False if whole else None
    if slopes.shape[0] <= slopes.shape[1]:
        return flexible
    # Can any zero grow while none falls? The optimum is 0, or else at least 1.
    program = LinearProgram(slopes, 0.0, 1.0, cost=-slopes.sum(axis=0), lower=-np.inf)
    solution = program.solve(clock.left)
    if solution.status != "optimal":
        return None
    if solution.value < -0.5:
        return flexible
    # Can all the zeros stay?
    values = scipy.linalg.eigvalsh((slopes.T @ slopes).toarray())
    return True if values[0] > 1e-13 * values[-1] else flexible
