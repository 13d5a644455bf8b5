"""``Cone``: all the nonnegative combinations of some rows.

X = W H has a solution W >= 0 exactly when the rows of X lie in the cone of the rows of H.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from flint import fmpq_mat

from conefactor.arrays import Booleans, Floats, Integers
from conefactor.errors import InputError, InputTypeError
from conefactor.fit import options
from conefactor.geometry import exact_cone, rational, rays
from conefactor.geometry.exact_cone import nearest_weights
from conefactor.geometry.exact_input import read_entries, unlabelled
from conefactor.geometry.nearest import Nearest, nearest, unit_rows
from conefactor.geometry.rational import Numbers
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input import lazy

MAX_ENTRIES = 1 << 27  # of the generators, which are held densely: 1 GiB
BLOCK = 1 << 20  # entries of points that are worked on at once


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a point is in a cone, or why not. It is true if the point is inside.

    Attributes:
        coefficients: if inside, weights >= 0 with ``coefficients @ generators == point``.
        hyperplane: if outside, a y with ``generators @ y >= 0`` and ``point @ y < 0``.
        exact: whether these are ``Fraction`` arrays, for which that holds with no rounding.
    """

    inside: bool
    coefficients: Numbers | None
    hyperplane: Numbers | None
    exact: bool

    def __bool__(self) -> bool:
        return self.inside


class _Rows(NamedTuple):
    values: Numbers | Integers | scipy.sparse.csr_array
    tolerance: float  # 0 for exact numbers
    single: bool  # whether they came as one vector


_Block = tuple[Numbers | Integers, Floats, Nearest]


def _read(X: Any, name: str) -> _Rows:
    X = unlabelled(X)
    X = lazy.load(X) if lazy.is_lazy(X) else X
    if np.ma.is_masked(X):
        raise InputError(f"{name} has masked entries. Fill or drop them first.")
    try:
        values = X if scipy.sparse.issparse(X) else np.asarray(X)
    except ValueError:
        raise InputError(f"{name} must be a vector, or rows of equal length.") from None
    if values.ndim not in (1, 2) or not values.shape[-1]:
        raise InputError(f"{name} has shape {values.shape}. Give a vector, or one vector a row.")
    single = values.ndim == 1
    if isinstance(X, list | tuple) and values.dtype.kind == "f" and (np.abs(values) >= 2**63).any():
        values = np.array(X, dtype=object)  # NumPy rounds some lists of long integers
    values = values.reshape(-1, values.shape[-1])
    values = scipy.sparse.csr_array(values) if scipy.sparse.issparse(values) else values
    if values.dtype.kind not in "biuf":
        entries = read_entries(values, name, nonnegative=False)
        values = entries.floats if entries.exact is None else rational.to_fractions(entries.exact)
    if values.dtype.kind != "f":
        return _Rows(values.astype(np.int8) if values.dtype == bool else values, 0.0, single)
    if not np.isfinite(values if isinstance(values, np.ndarray) else values.data).all():
        raise InputError(f"{name} holds NaN or infinity. Give finite numbers.")
    return _Rows(values, rays.tolerance_for(values.dtype), single)


def _dense(values: Numbers | Integers | scipy.sparse.csr_array) -> Numbers | Integers:
    return values if isinstance(values, np.ndarray) else np.asarray(values.toarray())


class Cone:
    """The cone of some generators, one a row. They may be dependent, and of any sign.

    Where generators and points are all integers or ``Fraction``, membership and extreme rays are
    exact. With floats, a point is inside if it is within ``tol`` times its length of the cone.

    Args:
        generators: r x d.
        tol: by default 1e-9, or 4e-6 where float32 is involved.
        method: ``"projection"``, or ``"lp"`` for a warm-started linear program a point.

    Example:
        >>> cone = Cone([[1, 0], [1, 1], [2, 1]])
        >>> cone.contains([[3, 1], [0, 1]]), cone.extreme_rays()
        (array([ True, False]), array([0, 1]))
    """

    def __init__(self, generators: object, *, tol: float | None = None, method: str = "projection"):
        if method not in ("projection", "lp"):
            raise InputError(f'method is {method!r}; it must be "projection" or "lp".')
        values, self._rounding, _ = _read(generators, "generators")
        r, d = values.shape
        if r * d > MAX_ENTRIES:
            raise InputError(
                f"The generators are {r:,} x {d:,}, and a Cone holds at most {MAX_ENTRIES:,} "
                "entries. find_anchors gives the extreme rays of a larger or sparse matrix."
            )
        self.generators = _dense(values).copy(order="K")
        self.generators.flags.writeable = False
        self._tol = None if tol is None else options.amount(tol, "tol")
        self._lp = method == "lp"
        self._units, self._lengths = unit_rows(self.generators.astype(np.float64))

    def __repr__(self) -> str:
        r, d = self.generators.shape
        return f"<Cone: {r:,} generators in {d:,} dimensions>"

    def contains(self, points: object) -> bool | Booleans:
        """For each row of ``points`` whether it is inside; for one vector, a bool."""
        rows = self._points(points)
        inside = [np.empty(0, bool)]
        with all_cores():
            for block, _, found in self._solved(rows, self._lp):
                if tol := self._tolerance(rows.tolerance):
                    inside.append(found.distances <= tol)
                else:
                    inside.append(exact_cone.contains(self._exact, block, found))
        return bool(inside[1][0]) if rows.single else np.concatenate(inside)

    def explain(self, point: object) -> Explanation:
        """The coefficients that make one point, or a hyperplane that cuts it off."""
        rows = self._points(point)
        if rows.values.shape[0] != 1:
            raise InputError(f"explain takes one point, not {rows.values.shape[0]:,}.")
        block, lengths, found = next(self._solved(rows, self._lp))
        if tol := self._tolerance(rows.tolerance):
            if found.distances[0] > tol:
                return Explanation(False, None, -unit_rows(found.normals)[0][0], False)
            weights = found.weights.toarray()[0] * lengths / self._lengths
            return Explanation(True, weights, None, False)
        target = rational.to_flint(block)
        weights = nearest_weights(self._exact, target, exact_cone.supports(found)[0])
        normal = rational.primitive((weights * self._exact - target).entries())
        if any(normal):
            return Explanation(False, None, np.array([Fraction(x) for x in normal]), True)
        return Explanation(True, rational.to_fractions(weights)[0], None, True)

    def weights(self, points: object) -> Floats:
        """A W >= 0, in floats, that brings ``W @ generators`` nearest to the points."""
        rows = self._points(points)
        with all_cores():
            blocks = [f.weights.toarray() * sizes[:, None] for _, sizes, f in self._solved(rows)]
        W = np.concatenate([np.empty((0, len(self._units))), *blocks]) / self._lengths
        return np.asarray(W[0] if rows.single else W)

    def project(self, points: object) -> Floats:
        """The nearest point of the cone to each point, in floats."""
        rows = self._points(points)
        with all_cores():
            blocks = [(f.weights @ self._units) * s[:, None] for _, s, f in self._solved(rows)]
        projected = np.concatenate([self._units[:0], *blocks])
        return np.asarray(projected[0] if rows.single else projected)

    def extreme_rays(self) -> Integers:
        """The numbers of the generators that are needed, rising; of proportional ones, the first.

        A cone that holds a whole line has no extreme rays. The answer is then one set of
        generators that gives the same cone, and from which none can be left out.
        """
        nonzero = np.flatnonzero(self._units.any(axis=1))
        if not len(nonzero):
            return nonzero
        tol = self._tolerance(0.0)
        units = self._units[nonzero]
        search = tol or rays.tolerance_for(np.float64)
        with all_cores():
            flat = rays.span(units / np.abs(units).sum(axis=1, keepdims=True), search)
            found = nonzero[rays.extreme_rays(flat, search, lp=self._lp)]
            if tol:
                return found
            return exact_cone.extreme_rays(self.generators, self._units, found.tolist())

    def __contains__(self, point: object) -> bool:
        return bool(np.all(self.contains(point)))

    def __le__(self, other: "Cone") -> bool:
        if not isinstance(other, Cone):
            raise InputTypeError("A Cone compares only with a Cone. For points, use contains.")
        return self.generators in other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Cone):
            return NotImplemented
        return self._units.shape[1] == other._units.shape[1] and self <= other <= self

    def __lt__(self, other: "Cone") -> bool:
        return self <= other and not other <= self

    def _tolerance(self, of_points: float) -> float:
        rounding = max(self._rounding, of_points)
        return rounding if self._tol is None else max(self._tol, 1e-13 if rounding else 0.0)

    def _points(self, points: object) -> _Rows:
        rows = _read(points, "points")
        d = self._units.shape[1]
        if rows.values.shape[1] != d:
            raise InputError(
                f"The points have {rows.values.shape[1]:,} coordinates, and the generators {d:,}. "
                "Both are rows; transpose one if they are columns."
            )
        return rows

    @cached_property
    def _exact(self) -> fmpq_mat:
        return rational.to_flint(self.generators)

    @cached_property
    def _basis(self) -> Floats | None:
        """Orthonormal columns that span the generators, if those are far fewer than d."""
        r, d = self._units.shape
        return np.linalg.qr(self._units.T)[0] if 0 < 2 * r <= d else None

    @cached_property
    def _nearest_by_lp(self) -> Callable[[Floats], Nearest]:
        from conefactor.geometry.cone_program import ConeProgram

        return ConeProgram(self._units).nearest

    def _solved(self, rows: _Rows, lp: bool = False) -> Iterator[_Block]:
        """Each block of points, their lengths, and what is nearest to them at length 1."""
        step = BLOCK // max(self._units.shape if lp else self._units.shape[1:]) + 1
        for start in range(0, rows.values.shape[0], step):
            block = _dense(rows.values[start : start + step])
            units, lengths = unit_rows(block.astype(np.float64, copy=False))
            if lp:
                found = self._nearest_by_lp(units)
            elif self._basis is None:
                found = nearest(self._units, units)
            else:
                weights = nearest(self._units @ self._basis, units @ self._basis).weights
                units -= weights.toarray() @ self._units
                found = Nearest(weights, np.sqrt(np.vecdot(units, units)), units)
            yield block, lengths, found
