"""Sperner's bound, from the most rows whose supports do not contain each other.

By Dilworth's and Kőnig's theorems, a largest matching of supports to larger ones gives them.
"""

from collections.abc import Iterator
from math import comb

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from conefactor.arrays import Booleans, Integers
from conefactor.certificates.evidence.antichain import MAX_ROWS
from conefactor.exact.rank.bounds import Problem, transposed
from conefactor.exact.result import Evidence

COST = 3


def find(problem: Problem) -> Iterator[Evidence]:
    for S in (problem.support, problem.support.T):
        allowed = comb(problem.lower, problem.lower // 2)
        if len(S) > allowed and len(rows := largest_antichain(S)) > allowed:
            evidence: Evidence = {"kind": "antichain", "rows": rows}
            yield evidence if S is problem.support else transposed(evidence)


def largest_antichain(S: Booleans) -> Integers:
    rows = np.unique(S, axis=0, return_index=True)[1][:MAX_ROWS]
    within = S[rows].astype(np.float32) @ ~S[rows].T == 0
    np.fill_diagonal(within, False)
    partner = maximum_bipartite_matching(csr_array(within), perm_type="row")  # of each larger one
    smaller = ~np.isin(np.arange(len(rows)), partner)
    while True:  # follow alternating paths from the unmatched
        larger = within[smaller].any(axis=0)
        if smaller[partner[larger]].all():
            return np.asarray(rows[smaller & ~larger])
        smaller[partner[larger]] = True
