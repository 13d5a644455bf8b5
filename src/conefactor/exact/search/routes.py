"""The ways to factors whose inner size is the rank, cheapest first.

A route gives ``Factors`` or None. Exact matrices and rounded floats take the same routes, and a
float search always works on a copy whose rows and columns have about equal lengths.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

import numpy as np
from flint import fmpq_mat

from conefactor.arrays import Floats, Integers
from conefactor.clock import Clock
from conefactor.exact.result import NUMERICAL_ERROR, Factors, relative_error
from conefactor.exact.search.basis import independent_rows, local_minima, truncated_svd
from conefactor.exact.search.basis_rounding import rational_factors
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.fit.basis_change import Pair, descend
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, equilibrate
from conefactor.geometry.rational import Fractions

# An exact matrix can miss by 1e-9 and have no factors, so there a search must get much closer.
_CONVERGED_ERROR = 1e-12

Entry = TypeVar("Entry", Floats, Fractions)


def trivial_factors(X: Entries) -> Factors:
    """One term for each nonzero row, or for each nonzero column."""
    rows, columns = X.live
    values = X.floats if X.rounded else np.where(X.gaps, np.array(Fraction(0)), X.literal)
    one, zero = map(np.array, (1.0, 0.0) if X.rounded else (Fraction(1), Fraction(0)))
    if len(rows) <= len(columns):
        W = np.where(np.arange(X.shape[0])[:, None] == rows, one, zero)
        return Factors(W, values[rows], "each nonzero row is a term")
    H = np.where(columns[:, None] == np.arange(X.shape[1]), one, zero)
    return Factors(values[:, columns], H, "each nonzero column is a term")


@dataclass(eq=False)
class Routes:
    """The routes for one matrix. If it is exact, ``rank`` must be its rank."""

    entries: Entries
    rank: int
    clock: Clock

    def anchors(self) -> Factors | None:
        """Rows, or columns, whose cone holds all the others. Up to rank 2 there always are some."""
        if self.entries.exact is not None and self.rank <= 2:
            return self._extreme_rows()
        for side in (0, 1):
            svd = self._svd.T if side else self._svd
            # Among rows that sum to 1, successive projection picks the vertices of a simplex.
            picked = independent_rows(svd.W / (svd.W @ svd.V.sum(axis=0))[:, None])
            pair = svd.changed(svd.W[picked])
            anchors = self.entries.live[side][picked]
            found = self._numerical(pair.T if side else pair, _separable(side, anchors))
            if found and self.entries.exact is not None:
                found = self._from_anchors(side, anchors) or self._from_extreme_rays(side)
            if found:
                return found
        return None

    @cached_property
    def polygons(self) -> NestedPolygons:
        """For rank 3. Floats get an outer polygon that is wider by about their rounding."""
        if self.entries.exact is not None:
            return NestedPolygons(*self._rank_factorization, self.clock)
        W, V = self._svd.W, self._svd.V
        total = V.sum(axis=0)
        slack = 2 * max(-np.min(W @ V.T / (W @ total)[:, None]), 0) + 1e-11 / len(V)
        lines = rational.to_flint((V + slack * total).T)
        return NestedPolygons(rational.to_flint(W), lines, self.clock)

    def polygon(self, k: int) -> Factors | None:
        """For rank 3: a polygon with at most k vertices between the points and the inequalities."""
        polygon = self.polygons.find(3)
        if polygon is None and k > 3:
            polygon = self.polygons.smallest()
        if polygon is None or polygon.nrows() > k:
            return None
        shape = "triangle" if polygon.nrows() == 3 else f"{polygon.nrows()}-gon"
        reason = f"a {shape} fits between the nested polygons"
        if self.entries.exact is not None:
            return Factors.of(*self.polygons.factors(polygon), reason)
        vertices = rational.to_array(polygon)  # too long for floats until they are scaled
        polygon = rational.to_flint(vertices / np.abs(vertices).max(axis=1, keepdims=True))
        W, H = map(rational.to_floats, self.polygons.factors(polygon))
        pair = Pair(W, self._svd.V @ rational.to_floats(polygon).T)
        return self._numerical(descend(pair) if len(H) == 3 else pair, reason)

    def searches(self, method: str, seed: int) -> Iterator[Factors | None]:
        """What each of endless descents finds, in rationals if it can be rounded."""
        reason = "local search over the basis change"
        for pair in local_minima(self._svd, method, self.clock, seed):
            yield self._numerical(pair, reason)
            if self.entries.exact is not None and pair.violation() < 1e-20:
                yield self._rounded(pair, f"{reason}, rounded to rationals")

    def truncation_error(self) -> float:
        """How far X, or its scaled copy, is from the product in which the searches look."""
        W, H = self._svd.W, self._svd.V.T
        error = relative_error(self.entries.floats, *self._in_place(W, H, *self._scales))
        return max(error, relative_error(self._scaled, W, H))

    @cached_property
    def _rank_factorization(self) -> tuple[fmpq_mat, fmpq_mat]:
        return rational.rank_factorization(self.entries.rationals)

    @cached_property
    def _scales(self) -> tuple[Floats, Floats]:
        """Powers of two, which keep an exact matrix's numbers short."""
        _, rows, columns = equilibrate(self.entries.floats[np.ix_(*self.entries.live)])
        return np.exp2(np.rint(np.log2(rows))), np.exp2(np.rint(np.log2(columns)))

    @cached_property
    def _scaled(self) -> Floats:
        rows, columns = self._scales
        return self.entries.floats[np.ix_(*self.entries.live)] / rows[:, None] / columns

    @cached_property
    def _svd(self) -> Pair:
        return truncated_svd(self._scaled, self.rank)

    def _extreme_rows(self) -> Factors | None:
        """W0 is nonnegative, so a row's place on the line is the share of its first entry."""
        W0 = self._rank_factorization[0].tolist()
        places = {int(i): W0[i][0] / sum(W0[i]) for i in self.entries.live[0]}
        ends = sorted({min(places, key=places.__getitem__), max(places, key=places.__getitem__)})
        return self._from_anchors(0, np.array(ends))

    def _from_extreme_rays(self, side: int) -> Factors | None:
        """For when floats cannot tell an anchor from a row beside it."""
        from conefactor.geometry.cone import Cone

        W0, H0 = self._rank_factorization
        rays = Cone(rational.to_fractions(H0.transpose() if side else W0)).extreme_rays()
        return self._from_anchors(side, rays) if len(rays) == self.rank else None

    def _from_anchors(self, side: int, anchors: Integers) -> Factors | None:
        W0, H0 = self._rank_factorization
        Q = rational.take(H0, None, anchors) if side else rational.take(W0, anchors)
        if Q.det() == 0:
            return None
        W, H = (W0 * Q, Q.solve(H0)) if side else (W0 * Q.inv(), Q * H0)
        inside = rational.is_nonnegative(H if side else W)
        return Factors.of(W, H, _separable(side, anchors)) if inside else None

    def _numerical(self, pair: Pair, reason: str) -> Factors | None:
        if not pair.violation() < 1e-12:  # so that faint rows and columns are fitted too
            return None
        W, H = self._in_place(np.maximum(pair.W, 0), np.maximum(pair.V.T, 0), *self._scales)
        limit = NUMERICAL_ERROR if self.entries.exact is None else _CONVERGED_ERROR
        return Factors(W, H, reason) if relative_error(self.entries.floats, W, H) < limit else None

    def _rounded(self, pair: Pair, reason: str) -> Factors | None:
        rows, columns = (rational.to_array(rational.to_flint(s[None]))[0] for s in self._scales)
        X = rational.to_array(self.entries.rationals)[np.ix_(*self.entries.live)]
        found = rational_factors(rational.to_flint(X / rows[:, None] / columns), pair, self.clock)
        if found is None:
            return None
        W, H = map(rational.to_array, found)
        return Factors(*self._in_place(W, H, rows, columns), reason)

    def _in_place(self, W: Entry, H: Entry, rows: Entry, columns: Entry) -> tuple[Entry, Entry]:
        """Factors of the scaled copy as factors of X."""
        m, n = self.entries.shape
        whole_W, whole_H = np.zeros((m, len(H)), W.dtype), np.zeros((len(H), n), H.dtype)
        whole_W[self.entries.live[0]] = W * rows[:, None]
        whole_H[:, self.entries.live[1]] = H * columns
        return whole_W, whole_H


def _separable(side: int, anchors: Integers) -> str:
    lines = "columns" if side else "rows"
    return f"X is separable, with the anchor {lines} {sorted(map(int, anchors))}"
