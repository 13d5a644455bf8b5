"""From satisfiability to exact NMF: the construction that proves it NP-hard.

Vavasis (2009, section 3) gives variable i three coordinates (s, t, u), which hold a copy of the
gadget, and clause j one coordinate v. The triangle chosen in the gadget is the variable's value.
Each false literal uses up 1/(8p) of a test point's v, so with (L - 1/2)/(8p) there, a clause of L
literals can afford L - 1 false ones. The paper has 2.5/(8p), which is right only for L = 3.
"""

import numbers
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from conefactor.arrays import Integers
from conefactor.certificates.fields import MAX_ENTRIES
from conefactor.errors import InputError
from conefactor.exact.reductions.problems import IntermediateSimplex
from conefactor.exact.result import certified
from conefactor.files.certificate import Certificate
from conefactor.geometry import rational
from conefactor.geometry.exact_input import read_entries, read_exact
from conefactor.geometry.rational import Fractions

# The gadget, in quarters of the unit square: its points, and its triangles for false and true.
_POINTS = np.array([(0, 2), (4, 2), (2, 1), (2, 3)])
_TRIANGLES = np.array([[(0, 0), (0, 4), (4, 2)], [(4, 0), (4, 4), (0, 2)]])
# Inequalities in (s, t, u): s >= 0, s <= u, t >= 0, t <= u, u >= 0 and u <= 1.
_BOX = np.array([(1, 0, 0), (-1, 0, 1), (0, 1, 0), (0, -1, 1), (0, 0, 1), (0, 0, -1)])
# What a clause's v must exceed, for a negative literal and for a positive one.
_FALSITY = np.array([(1, -2, 0), (-2, 2, -1)])


class Gadget(IntermediateSimplex):
    """Four points in the unit square, around which exactly two triangles fit."""

    @property
    def triangles(self) -> tuple[Fractions, Fractions]:
        """The two solutions, which stand for false and for true."""
        false, true = _TRIANGLES.astype(object) / Fraction(4)
        return false, true


def gadget() -> Gadget:
    """An instance with just two isolated solutions: a 4 x 4 matrix of rank 3.

    >>> all(gadget().is_solution(triangle) for triangle in gadget().triangles)
    True
    """
    points = np.column_stack([_POINTS, np.full(4, 4)])
    return Gadget._from_product(rational.to_flint(points), rational.to_flint(_BOX[:4].T))


class Formula:
    """A formula, and a matrix that has nonnegative factors of its rank iff it is satisfiable.

    Attributes:
        clauses: the clauses as given.
        variables: how many variables there are.
        k: the matrix's rank.
        matrix: integers; the slack of each point in each inequality, times 16 a variable.
    """

    def __init__(self, clauses: list[tuple[int, ...]], variables: int) -> None:
        self.clauses = clauses
        self.variables = variables
        self._kept = _normalised(clauses)
        self._p, self._q = p, q = max(variables, 1), len(self._kept)
        self.k = 3 * p + q + 1
        m, n = 4 * p + q + 2, 6 * p + 2 * q + sum(map(len, self._kept))
        if m * n > MAX_ENTRIES:
            raise InputError(
                f"{variables} variables and {q} clauses make a {m} x {n} matrix, and the limit is "
                f"{MAX_ENTRIES:,} entries. Use a smaller formula."
            )
        self._W0, self._H0 = self._points(), self._inequalities().T
        # The entries are far below 2**53, so the quick product in floats is exact.
        self.matrix: Integers = (self._W0 @ (self._H0 * 1.0)).astype(np.int64)

    def __repr__(self) -> str:
        m, n = self.matrix.shape
        size = f"{self.variables} variables, {len(self.clauses)} clauses"
        return f"Formula({size}: a {m} x {n} matrix of rank {self.k})"

    @property
    def coordinates(self) -> list[str]:
        """Their names: s, t and u of each variable, then v of each clause that can be false."""
        gadgets = [f"{letter}{i + 1}" for i in range(self._p) for letter in "stu"]
        return gadgets + [f"v{j + 1}" for j in range(self._q)]

    @cached_property
    def simplex(self) -> IntermediateSimplex:
        """The geometric instance whose matrix this is."""
        return IntermediateSimplex._from_product(*map(rational.to_flint, (self._W0, self._H0)))

    def is_satisfied(self, truths: Sequence[bool]) -> bool:
        """Whether these values, one for each variable in order, satisfy every clause."""
        return self._false_clause(truths) is None

    def vertices(self, truths: Sequence[bool]) -> Fractions:
        """The simplex of any assignment. It holds all the points only if that is satisfying."""
        p, q = self._p, self._q
        values = self._values(truths) or [False]
        vertices = np.zeros((self.k, self.k - 1), dtype=np.int64)  # in units of 5/32
        for i, value in enumerate(values):
            own = slice(3 * i, 3 * i + 3)
            vertices[own, own] = np.column_stack([_TRIANGLES[int(value)], np.full(3, 4)])
        for j, clause in enumerate(self._kept):
            vertices[3 * p + j, 3 * p + j] = 32 * q
            for literal in clause:
                own = _coordinates(literal)
                falsity = vertices[own, own] @ _FALSITY[int(literal > 0)]
                vertices[own, 3 * p + j] = np.maximum(falsity, 0)
        return np.asarray(vertices.astype(object) * Fraction(5, 32))

    def encode(self, truths: Sequence[bool]) -> tuple[Fractions, Fractions]:
        """Exact nonnegative W and H with ``W @ H == matrix``, from a satisfying assignment."""
        if (j := self._false_clause(truths)) is not None:
            raise InputError(
                f"These values leave clause {j + 1}, {list(self.clauses[j])}, false. "
                "Only a satisfying assignment gives factors."
            )
        return self.simplex.to_factors(self.vertices(truths))

    def certificate(self, truths: Sequence[bool]) -> Certificate:
        """The factors of a satisfying assignment, as a proof that ``verify`` checks."""
        W, H = self.encode(truths)
        return certified(self.matrix, [{"kind": "factors", "W": W, "H": H}], at_most=self.k)

    def decode(self, W: ArrayLike, H: ArrayLike) -> list[bool]:
        """The satisfying assignment in any factors of the matrix, exact or numerical."""
        for name, factor, shape in (("W", W, self._W0.shape), ("H", H, self._H0.shape)):
            if np.shape(factor) != shape:
                raise InputError(f"{name} must have shape {shape}, not {np.shape(factor)}.")
        try:
            slacks = rational.directions(read_exact(H))
        except InputError:  # rounded floats, or something that the next line refuses too
            slacks = read_entries(H, "H", nonnegative=False).floats
        # A row of H is a vertex's slack in each inequality, times some length.
        boxes = slacks[:, : 6 * self._p].reshape(self.k, self._p, 6)
        s, _, t, _, u, rest = boxes.transpose(2, 0, 1)
        true_vertices = (u > (u + rest) / 10) & (s - 2 * t > u / 2)
        truths = [bool(column.any()) for column in true_vertices.T[: self.variables]]
        if (j := self._false_clause(truths)) is not None:
            raise InputError(
                f"W and H decode to values that leave clause {j + 1} false, so they are not "
                "factors of this matrix. A close fit is not enough."
            )
        return truths

    def _values(self, truths: Sequence[bool]) -> list[bool]:
        if np.shape(truths) != (self.variables,) or not all(x in (0, 1) for x in truths):
            raise InputError(f"Give True or False for each of the {self.variables} variables.")
        return [bool(truth) for truth in truths]

    def _false_clause(self, truths: Sequence[bool]) -> int | None:
        values = self._values(truths)
        for j, clause in enumerate(self.clauses):
            if not any(values[abs(literal) - 1] == (literal > 0) for literal in clause):
                return j
        return None

    def _points(self) -> Integers:
        """Each point followed by a 1, times 16 p."""
        p, q = self._p, self._q
        points = np.zeros((4 * p + q + 2, self.k), dtype=np.int64)  # the first is the origin
        points[:, -1] = 16 * p
        points[1, :-1] = [4, 4, 8] * p + [2 * len(clause) - 1 for clause in self._kept]
        points[2 : 2 + q, 3 * p : -1] = 16 * p * np.eye(q, dtype=np.int64)
        half_gadget = 2 * p * np.column_stack([_POINTS, np.full(4, 4)])
        points[2 + q :, : 3 * p] = np.kron(np.eye(p, dtype=np.int64), half_gadget)
        points[2 + q :, 3 * p : -1] = 16 * p
        return points

    def _inequalities(self) -> Integers:
        """Rows [a, -b] for a @ y >= b."""
        p, q = self._p, self._q
        rows = np.zeros((6 * p + 2 * q + sum(map(len, self._kept)), self.k), dtype=np.int64)
        rows[: 6 * p, : 3 * p] = np.kron(np.eye(p, dtype=np.int64), _BOX)
        rows[5 : 6 * p : 6, -1] = 1
        remaining = iter(rows[6 * p :])
        for v, clause in enumerate(self._kept, start=3 * p):
            next(remaining)[v] = 1
            next(remaining)[[v, -1]] = -1, 5 * q
            for literal, row in zip(clause, remaining, strict=False):
                row[v] = 1
                row[_coordinates(literal)] = -_FALSITY[int(literal > 0)]
        return rows


def from_cnf(clauses: Iterable[Iterable[int]], variables: int | None = None) -> Formula:
    """The exact NMF instance of a formula, whose clauses list variables from 1, negated by a minus.

    ``variables`` counts those that no clause uses too.

    >>> formula = from_cnf([[1, 2], [-1]])
    >>> formula.decode(*formula.encode([False, True]))
    [False, True]
    """
    try:
        given = [tuple(clause) for clause in clauses]
    except TypeError:
        raise InputError("Give the clauses as lists of integers: [[1, -2], [2, 3]].") from None
    for j, clause in enumerate(given):
        for x in clause:
            if isinstance(x, bool) or not isinstance(x, numbers.Integral) or x == 0:
                raise InputError(f"Clause {j + 1} holds {x!r}. A literal is a nonzero integer.")
    given = [tuple(map(int, clause)) for clause in given]
    used = max((abs(literal) for clause in given for literal in clause), default=0)
    variables = used if variables is None else variables
    if not isinstance(variables, int | np.integer) or variables < used:
        raise InputError(f"variables is {variables!r}, but the clauses use {used}.")
    return Formula(given, int(variables))


def _normalised(clauses: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Without repeated literals or clauses that always hold; z and not z for an empty clause."""
    kept: list[tuple[int, ...]] = []
    for clause in clauses:
        literals = dict.fromkeys(clause)
        if not literals:
            kept += [(1,), (-1,)]
        elif not any(-literal in literals for literal in literals):
            kept.append(tuple(literals))
    return kept


def _coordinates(literal: int) -> slice:
    return slice(3 * abs(literal) - 3, 3 * abs(literal))
