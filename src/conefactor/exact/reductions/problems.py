"""Four problems that are all exact NMF, with their side conditions.

The basis change, its restricted form and the intermediate simplex are those of Vavasis (2009,
section 2). The intermediate cone is the simplex before the last coordinate is set to 1.

Each instance is a nonnegative product X = W0 H0 of inner size k = rank X, seen in its own way, and
each solution is an invertible Q with W0 Q⁻¹ >= 0 and Q H0 >= 0. Reductions keep X, so a solution of
one instance becomes one of another by ``other.from_factors(*instance.to_factors(solution))``.
"""

from typing import Any, Self

import numpy as np
from flint import fmpq_mat

from conefactor.errors import InputError
from conefactor.exact.result import ExactResult
from conefactor.exact.solve import exact_nmf
from conefactor.geometry import rational
from conefactor.geometry.exact_cone import nearest_weights
from conefactor.geometry.exact_input import read_exact
from conefactor.geometry.rational import Fractions


class Instance:
    """What the four problems share. Numbers are exact, and come back as arrays of ``Fraction``."""

    _W0: fmpq_mat
    _H0: fmpq_mat

    @classmethod
    def from_matrix(cls, X: object) -> Self:
        """The instance that has a solution exactly if X has nonnegative factors of its rank."""
        W0, H0 = rational.rank_factorization(read_exact(X, nonnegative=True))
        return cls.from_instance(Instance._from_product(W0, H0))

    @classmethod
    def from_instance(cls, other: "Instance") -> Self:
        """Reduce an instance of any of the four problems to this one."""
        return cls._from_product(other._W0, other._H0)

    @property
    def k(self) -> int:
        """The rank: the size of Q, and the number of rays or vertices of a solution."""
        return int(self._H0.nrows())

    @property
    def matrix(self) -> Fractions:
        """The matrix X that the instance stands for."""
        return rational.to_fractions(self._W0 * self._H0)

    def solve(self, **options: Any) -> ExactResult:
        """``exact_nmf`` of the matrix. ``from_factors`` turns what it finds into a solution."""
        return exact_nmf(self.matrix, **options)

    def is_solution(self, solution: object) -> bool:
        """Whether it solves this instance; ``to_factors`` says why not."""
        Q = self._to_basis(solution)
        try:
            self._factors(Q)
        except InputError:
            return False
        return True

    def to_factors(self, solution: object) -> tuple[Fractions, Fractions]:
        """The nonnegative W and H with ``W @ H == matrix`` that a solution gives."""
        W, H = self._factors(self._to_basis(solution))
        return rational.to_fractions(W), rational.to_fractions(H)

    def from_factors(self, W: object, H: object) -> Fractions:
        """The solution that exact nonnegative factors of the matrix give."""
        left, right = read_exact(W, "W", nonnegative=True), read_exact(H, "H", nonnegative=True)
        _require_shape(left, rational.shape(self._W0), "W")
        _require_shape(right, rational.shape(self._H0), "H")
        if left * right != self._W0 * self._H0:
            raise InputError("W @ H is not this instance's matrix. Give exact factors of .matrix.")
        Q = (self._H0 * self._H0.transpose()).solve(self._H0 * right.transpose()).transpose()
        return self._from_basis(Q)

    def __repr__(self) -> str:
        m, n = self._W0.nrows(), self._H0.ncols()
        return f"{type(self).__name__}(k={self.k}, for a {m} x {n} matrix)"

    # What is wrong with a solution, in the words of the problem.
    _SINGULAR = "Q is singular"
    _BAD_H = "Q @ H0 is negative at row {}, column {}"
    _BAD_W = "W0 @ inv(Q) is negative at row {}, column {}"

    @classmethod
    def _from_product(cls, W0: fmpq_mat, H0: fmpq_mat) -> Self:
        """The instance of a product that is known to meet the problem's side conditions."""
        instance = cls.__new__(cls)
        instance._W0, instance._H0 = W0, H0
        return instance

    def _to_basis(self, solution: object) -> fmpq_mat:
        return _require_shape(read_exact(solution, "The solution"), (self.k, self.k), "A solution")

    def _from_basis(self, Q: fmpq_mat) -> Fractions:
        return rational.to_fractions(Q)

    def _factors(self, Q: fmpq_mat) -> tuple[fmpq_mat, fmpq_mat]:
        if Q.det() == 0:
            raise InputError(f"This is no solution: {self._SINGULAR}.")
        W, H = self._W0 * Q.inv(), Q * self._H0
        _require_nonnegative(H, f"This is no solution: {self._BAD_H}.")
        _require_nonnegative(W, f"This is no solution: {self._BAD_W}.")
        return W, H


def _require_shape(M: fmpq_mat, shape: tuple[int, int], name: str) -> fmpq_mat:
    if rational.shape(M) != shape:
        raise InputError(f"{name} must have shape {shape}, not {rational.shape(M)}.")
    return M


def _require_rank(M: fmpq_mat, k: int, condition: str) -> None:
    if (rank := M.rank()) != k:
        raise InputError(f"{condition}: the rank is {rank}, not {k}.")


def _require_nonnegative(M: fmpq_mat, complaint: str) -> None:
    for position, x in enumerate(M.entries()):
        if x < 0:
            raise InputError(complaint.format(*divmod(position, M.ncols())))


class BasisChange(Instance):
    """Given W0 and H0 of rank k with W0 H0 >= 0, find Q with W0 Q⁻¹ >= 0 and Q H0 >= 0.

    >>> BasisChange([[1, 1], [1, -1]], [[1, 1], [1, -1]]).is_solution([[1, 1], [1, -1]])
    True
    """

    def __init__(self, W0: object, H0: object) -> None:
        self._W0, self._H0 = read_exact(W0, "W0"), read_exact(H0, "H0")
        _require_shape(self._H0, (self._W0.ncols(), self._H0.ncols()), "H0")
        _require_rank(self._W0, self.k, "W0 must have independent columns")
        _require_rank(self._H0, self.k, "H0 must have independent rows")
        complaint = "W0 @ H0 must be nonnegative, and is not at row {}, column {}."
        _require_nonnegative(self._W0 * self._H0, complaint)

    @property
    def W0(self) -> Fractions:
        return rational.to_fractions(self._W0)

    @property
    def H0(self) -> Fractions:
        return rational.to_fractions(self._H0)


class IntermediateCone(Instance):
    """Find k rays whose cone holds the generators and lies in {y : inequalities @ y >= 0}.

    Generators, inequalities and the rays of a solution are all rows of length k.
    """

    _SINGULAR = "the rays are dependent"
    _BAD_H = "ray {} breaks inequality {}"
    _BAD_W = "generator {} lies outside the rays' cone, beyond the facet opposite ray {}"

    def __init__(self, generators: object, inequalities: object) -> None:
        self._W0 = read_exact(generators, "generators")
        normals = read_exact(inequalities, "inequalities")
        _require_shape(normals, (normals.nrows(), self._W0.ncols()), "inequalities")
        self._H0 = normals.transpose()
        _require_rank(self._W0, self.k, "The generators must span the space")
        pointed = "The outer cone must hold no line, so its inequalities must span"
        _require_rank(self._H0, self.k, pointed)
        nested = "The inner cone must lie in the outer one, but generator {} breaks inequality {}."
        _require_nonnegative(self._W0 * self._H0, nested)

    @property
    def generators(self) -> Fractions:
        return rational.to_fractions(self._W0)

    @property
    def inequalities(self) -> Fractions:
        return rational.to_fractions(self._H0.transpose())


class _Section(Instance):
    """An instance in coordinates whose last is positive on the outer cone, and can be set to 1."""

    @classmethod
    def from_instance(cls, other: Instance) -> Self:
        """Change the basis so that the last coordinate is the sum of all the inequalities."""
        if isinstance(other, _Section):
            return super().from_instance(other)
        total = [sum(row) for row in other._H0.tolist()]
        B = np.eye(len(total), dtype=object)
        if total:
            replaced = max(i for i, x in enumerate(total) if x != 0)
            B = np.column_stack([np.delete(B, replaced, axis=1), np.array(total, dtype=object)])
        change = rational.to_flint(B)
        return cls._from_product(other._W0 * change, change.solve(other._H0))

    def _scaled(self, rows: fmpq_mat) -> Fractions:
        """The nonzero rows, each divided by its last entry."""
        array = rational.to_fractions(rows)
        array = array[(array != 0).any(axis=1)]
        return np.asarray(array / array[:, -1:])

    def _is_bounded(self) -> bool:
        """Whether the inequalities' normals span all directions with nonnegative weights."""
        normals = rational.take(self._H0, range(self.k - 1)).transpose()
        opposite = rational.to_flint(np.full((1, normals.nrows()), -1)) * normals
        reached = nearest_weights(normals, opposite, range(normals.nrows())) * normals
        return bool(normals.rank() == self.k - 1 and reached == opposite)


class RestrictedBasisChange(_Section, BasisChange):
    """A basis change whose W0 ends in a column of ones, with [y, 0] H0 >= 0 only for y = 0.

    One that was reduced from another instance has lost its zero rows and scaled the others;
    ``matrix`` and ``to_factors`` put that back.
    """

    def __init__(self, W0: object, H0: object) -> None:
        super().__init__(W0, H0)
        for i, row in enumerate(self._W0.tolist()):
            if row and row[-1] != 1:
                raise InputError(f"The last column of W0 must be all ones, and is not in row {i}.")
        if self.k and not self._is_bounded():
            raise InputError("[y, 0] @ H0 >= 0 must hold only for y = 0, and holds for others.")

    @property
    def W0(self) -> Fractions:
        return self._scaled(self._W0)


class IntermediateSimplex(_Section):
    """Find a simplex that holds the points and lies in the bounded polytope {y : A y >= b}.

    Points, and the k vertices of a solution, are rows of length k - 1. The matrix holds the slack
    of each point in each inequality. One that was reduced from another instance has lost its zero
    rows and scaled the others; ``matrix`` and ``to_factors`` put that back.

    >>> interval = IntermediateSimplex([[1], [2]], A=[[1], [-1]], b=[0, -3])
    >>> interval.is_solution([[0], ["5/2"]])
    True
    """

    _SINGULAR = "the vertices lie in one hyperplane"
    _BAD_H = "vertex {} breaks inequality {}"
    _BAD_W = "point {} lies outside the simplex, beyond the facet opposite vertex {}"

    def __init__(self, points: object, A: object, b: Any) -> None:
        inner = read_exact(points, "points")
        normals = read_exact(A, "A")
        n = normals.nrows()
        _require_shape(normals, (n, inner.ncols()), "A")
        if np.shape(b) != (n,):
            raise InputError(f"b must have one entry for each of A's {n} rows.")
        self._W0 = _with_ones(inner)
        self._H0 = rational.stack(normals.transpose(), -read_exact([list(b)], "b"))
        _require_rank(self._W0, self.k, "The points must span affinely")
        nested = "The points must lie in the polytope, but point {} breaks inequality {}."
        _require_nonnegative(self._W0 * self._H0, nested)
        if not self._is_bounded():
            raise InputError("The polytope A @ y >= b must be bounded. Add inequalities.")

    @property
    def points(self) -> Fractions:
        return self._scaled(self._W0)[:, :-1]

    @property
    def A(self) -> Fractions:
        return rational.to_fractions(self._H0)[:-1].T

    @property
    def b(self) -> Fractions:
        return np.asarray(-rational.to_fractions(self._H0)[-1:].sum(axis=0))

    def _to_basis(self, solution: object) -> fmpq_mat:
        if not self.k:  # the zero matrix has no points, and its simplex has no vertices
            return super()._to_basis(solution)
        vertices = read_exact(solution, "The solution")
        return _with_ones(_require_shape(vertices, (self.k, self.k - 1), "A solution"))

    def _from_basis(self, Q: fmpq_mat) -> Fractions:
        return self._scaled(Q)[:, :-1]


def _with_ones(points: fmpq_mat) -> fmpq_mat:
    ones = rational.to_flint(np.ones((1, points.nrows()), dtype=int))
    return rational.stack(points.transpose(), ones).transpose()
