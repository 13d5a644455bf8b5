"""What the forms of exact NMF share: an instance, its solutions and their map to factors.

Each instance is a nonnegative product X = W0 H0 of inner size k = rank X, seen in its own way, and
each solution is an invertible Q with W0 Q⁻¹ >= 0 and Q H0 >= 0. Reductions keep X, so a solution of
one instance becomes one of another by ``other.from_factors(*instance.to_factors(solution))``.
"""

from typing import Any, Self

from flint import fmpq_mat

from conefactor.errors import InputError
from conefactor.exact.result import ExactResult
from conefactor.exact.solve import exact_nmf
from conefactor.geometry import rational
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
        require_shape(left, rational.shape(self._W0), "W")
        require_shape(right, rational.shape(self._H0), "H")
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
        return require_shape(read_exact(solution, "The solution"), (self.k, self.k), "A solution")

    def _from_basis(self, Q: fmpq_mat) -> Fractions:
        return rational.to_fractions(Q)

    def _factors(self, Q: fmpq_mat) -> tuple[fmpq_mat, fmpq_mat]:
        if Q.det() == 0:
            raise InputError(f"This is no solution: {self._SINGULAR}.")
        W, H = self._W0 * Q.inv(), Q * self._H0
        require_nonnegative(H, f"This is no solution: {self._BAD_H}.")
        require_nonnegative(W, f"This is no solution: {self._BAD_W}.")
        return W, H


def require_shape(M: fmpq_mat, shape: tuple[int, int], name: str) -> fmpq_mat:
    if rational.shape(M) != shape:
        raise InputError(f"{name} must have shape {shape}, not {rational.shape(M)}.")
    return M


def require_rank(M: fmpq_mat, k: int, condition: str) -> None:
    if (rank := M.rank()) != k:
        raise InputError(f"{condition}: the rank is {rank}, not {k}.")


def require_nonnegative(M: fmpq_mat, complaint: str) -> None:
    for position, x in enumerate(M.entries()):
        if x < 0:
            raise InputError(complaint.format(*divmod(position, M.ncols())))
