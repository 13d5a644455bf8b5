"""What the forms of exact NMF share: an instance, its solutions and their map to factors.

Each instance is a nonnegative product X = W0 H0 of inner size k = rank X, seen in its own way, and
each solution is an invertible Q with W0 Q⁻¹ >= 0 and Q H0 >= 0. Reductions keep X, so a solution of
one instance becomes one of another by ``other.from_factors(*instance.to_factors(solution))``.
"""

from typing import Any, Self, TypeVar

from conefactor.errors import InputError
from conefactor.exact.result import ExactResult
from conefactor.exact.solve import exact_nmf
from conefactor.geometry import rational
from conefactor.geometry.exact_input import read_exact
from conefactor.geometry.rational import Fractions, Matrix

Problem = TypeVar("Problem", bound="Instance")


class Instance:
    """What the four problems share. Numbers are exact, and come back as arrays of ``Fraction``."""

    _W0: Matrix
    _H0: Matrix

    @classmethod
    def from_matrix(cls, X: Any) -> Self:
        """The instance that has a solution exactly if X has nonnegative factors of its rank."""
        return cls._from_product(*rational.rank_factorization(read_exact(X, nonnegative=True)))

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

    def is_solution(self, solution: Any) -> bool:
        """Whether it solves this instance; ``to_factors`` says why not."""
        Q = self._to_basis(solution)
        try:
            self._factors(Q)
        except InputError:
            return False
        return True

    def to_factors(self, solution: Any) -> tuple[Fractions, Fractions]:
        """The nonnegative W and H with ``W @ H == matrix`` that a solution gives."""
        W, H = self._factors(self._to_basis(solution))
        return rational.to_fractions(W), rational.to_fractions(H)

    def from_factors(self, W: Any, H: Any) -> Fractions:
        """The solution that exact nonnegative factors of the matrix give."""
        W, H = read_exact(W, "W", nonnegative=True), read_exact(H, "H", nonnegative=True)
        for name, given, wanted in (("W", W, self._W0), ("H", H, self._H0)):
            require_shape(given, rational.shape(wanted), name)
        if W * H != self._W0 * self._H0:
            raise InputError("W @ H is not this instance's matrix. Give exact factors of .matrix.")
        Q = (self._H0 * self._H0.transpose()).solve(self._H0 * H.transpose()).transpose()
        return self._from_basis(Q)

    def __repr__(self) -> str:
        m, n = self._W0.nrows(), self._H0.ncols()
        return f"{type(self).__name__}(k={self.k}, for a {m} x {n} matrix)"

    # What is wrong with a solution, in the words of the problem.
    _SINGULAR = "Q is singular"
    _BAD_H = "Q @ H0 is negative at row {}, column {}"
    _BAD_W = "W0 @ inv(Q) is negative at row {}, column {}"

    @classmethod
    def _from_product(cls, W0: Matrix, H0: Matrix) -> Self:
        return unchecked(cls, W0, H0)

    def _to_basis(self, solution: Any) -> Matrix:
        return require_shape(read_exact(solution, "The solution"), (self.k, self.k), "A solution")

    def _from_basis(self, Q: Matrix) -> Fractions:
        return rational.to_fractions(Q)

    def _factors(self, Q: Matrix) -> tuple[Matrix, Matrix]:
        if Q.det() == 0:
            raise InputError(f"This is no solution: {self._SINGULAR}.")
        W, H = self._W0 * Q.inv(), Q * self._H0
        require_nonnegative(H, f"This is no solution: {self._BAD_H}.")
        require_nonnegative(W, f"This is no solution: {self._BAD_W}.")
        return W, H


def unchecked(problem: type[Problem], W0: Matrix, H0: Matrix) -> Problem:
    """The instance of a product that is known to meet the problem's side conditions."""
    instance = problem.__new__(problem)
    instance._W0, instance._H0 = W0, H0
    return instance


def require_shape(M: Matrix, shape: tuple[int, int], name: str) -> Matrix:
    if rational.shape(M) != shape:
        raise InputError(f"{name} must have shape {shape}, not {rational.shape(M)}.")
    return M


def require_rank(M: Matrix, k: int, condition: str) -> None:
    if (rank := rational.rank(M)) != k:
        raise InputError(f"{condition}: the rank is {rank}, not {k}.")


def require_nonnegative(M: Matrix, complaint: str) -> None:
    for position, x in enumerate(M.entries()):
        if x < 0:
            raise InputError(complaint.format(*divmod(position, M.ncols())))
