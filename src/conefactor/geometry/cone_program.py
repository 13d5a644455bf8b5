"""Membership of a cone as one linear program, solved again for each point from the last basis.

    minimise ‖p - w G‖₁ over w >= 0

It is always feasible. At an optimum above zero, its multipliers y have G y <= 0 < p·y.
"""

import numpy as np
import scipy.sparse

from conefactor.arrays import Booleans, Floats
from conefactor.geometry.linear_program import LinearProgram
from conefactor.geometry.nearest import Nearest, nearest


class ConeProgram:
    """For generators and points that are rows of length 1 or 0."""

    def __init__(self, generators: Floats) -> None:
        self._generators = generators
        self._allowed = np.ones(len(generators), bool)
        r, d = generators.shape
        identity = scipy.sparse.eye_array(d)
        A = scipy.sparse.hstack((scipy.sparse.csr_array(generators.T), identity, -identity))
        self._program = LinearProgram(A, cost=np.repeat([0, 1], [r, 2 * d]), tolerance=1e-10)

    def _allow(self, generator: int, allowed: bool) -> None:
        self._allowed[generator] = allowed
        self._program.set_bounds(generator, 0, np.inf if allowed else 0)

    def _solve(self, point: Floats) -> tuple[Floats, float, Floats]:
        self._program.fix_rows(point)
        solution = self._program.solve()
        if solution.status != "optimal":  # nearly dependent generators can defeat HiGHS
            found = nearest(self._generators * self._allowed[:, None], point[None])
            return found.weights.toarray()[0], found.distances[0], found.normals[0]
        weights = np.maximum(solution.x[: len(self._generators)], 0)
        return weights, solution.value / len(point) ** 0.5, solution.duals

    def nearest(self, points: Floats) -> Nearest:
        """As ``nearest.nearest``, in the 1-norm; its distances are at most the Euclidean ones."""
        weights, distances, normals = map(np.array, zip(*map(self._solve, points), strict=True))
        return Nearest(scipy.sparse.csr_array(weights), distances, normals)

    def outside_the_rest(self, tol: float) -> Booleans:
        """Which generators are outside the cone of the others. It uses the program up.

        One that is inside stays out of later tests, so two that are alike cannot hide each other.
        """
        for j in reversed(range(len(self._generators))):
            self._allow(j, False)
            if self._solve(self._generators[j])[1] > tol:
                self._allow(j, True)
        return self._allowed
