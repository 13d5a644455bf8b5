"""Hyperplane separation: the best Z, by a linear program that gains the rectangles it violates.

Finding those means trying every set of rows, so the shorter side must be short.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count

import numpy as np

from conefactor.arrays import Floats, Integers
from conefactor.exact.rank.bounds import Problem, transposed
from conefactor.exact.result import Evidence
from conefactor.geometry.exact_input import equilibrate
from conefactor.geometry.linear_program import LinearProgram

COST = 13
MAX_ROWS = 12
MAX_ENTRIES = 400


def find(problem: Problem) -> Iterator[Evidence | None]:
    tall = problem.entries.shape[0] > problem.entries.shape[1]
    X = problem.entries.floats.T if tall else problem.entries.floats
    if len(X) > MAX_ROWS or X.size > MAX_ENTRIES or problem.entries.exact is None:
        return  # the ratio may be a whole number, which rounded floats could just exceed
    # The bound depends on the scaling, so two that do not depend on X's units are tried.
    Y, _, sizes = equilibrate(X)
    for scales in (1 / sizes, 1 / sizes / Y.max(axis=0)):
        for Z in _separate(X * scales, problem):
            evidence: Evidence = {"kind": "hyperplane", "scales": [*map(Fraction, scales)], "Z": Z}
            yield None if Z is None else transposed(evidence) if tall else evidence


def _separate(X: Floats, problem: Problem) -> Iterator[Integers | None]:
    m, n = X.shape
    Y = X / X.max(axis=1, keepdims=True)
    Y /= Y.max(axis=0)
    subsets = np.arange(1, 2**m)[:, None] >> np.arange(m) & 1
    program = LinearProgram(
        np.ones((1, m * n)), row_upper=1.0, cost=-Y.ravel(), lower=-m * n, upper=1.0, tolerance=1e-7
    )
    for round_ in count(1):
        solution = program.solve(problem.clock.left)
        if solution.status != "optimal" or -solution.value < problem.lower + 1e-4:
            return  # more rectangles can only lower it
        Z = solution.x.reshape(m, n)
        sums = subsets @ Z
        loads = np.maximum(sums, 0).sum(axis=1)
        if math.ceil(-solution.value / max(loads.max(), 1) - 1e-5) > problem.lower:
            yield np.rint(Z * 2**30).astype(np.int64)
        worst = [i for i in np.argsort(-loads)[:60] if loads[i] > 1 + 1e-6]
        if not worst:
            return
        cuts = subsets[worst, :, None] * (sums[worst, None, :] > 0)
        program.add_rows(cuts.reshape(len(worst), -1), upper=1.0)
        if round_ % 10 == 0:
            yield None
