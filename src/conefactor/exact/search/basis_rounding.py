"""From factors in floats to rational ones, when the inner size is the rank.

Only the basis is rounded, so W H = X holds identically and just the signs can go wrong. The search
ends on the boundary, so first every entry that can be positive is lifted to a margin. The rest must
be exactly zero. A zero of H is a linear equation on a vertex of the simplex, a zero of W is one on
a facet, and vertex i lies on every facet but facet i. We fix one vertex or facet at a time within
the exact solutions of its equations, which adds an equation to each of the other kind.
Where the floats show that this equation follows from the other's earlier ones, it is made to follow
exactly; left to rounding, it would be one equation too many.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from flint import fmpq_mat

from conefactor.arrays import Floats
from conefactor.clock import Clock
from conefactor.exact.search.basis import independent_rows
from conefactor.fit.basis_change import Masks, Pair, descend, shortfalls
from conefactor.geometry import rational

# Wide margins give short numbers; narrow ones fit thin sets of solutions.
_MARGINS = (1e-4, 1e-7, 1e-10, 1e-12)
_CONVERGED = 1e-12
_DEPENDENT = 1e-7
_MAX_BITS = 4000  # numbers can double in length along a chain of vertices and facets


@dataclass(eq=False)
class _Unknown:
    """A column of W (side 0, a facet) or a row of H (side 1, a vertex), by k of its entries."""

    side: int
    index: int
    target: Floats
    space: fmpq_mat  # its rows span the solutions of the equations so far
    shadow: Floats  # that space before rounding: orthonormal rows, in the float solution's basis


_Order = Callable[[_Unknown], tuple[int, int]]
_Rounding = Callable[[Floats], fmpq_mat]

# Which unknown to fix next, once none is left that its equations determine.
_ORDERS: tuple[_Order, ...] = (
    lambda unknown: (unknown.side, unknown.space.nrows()),
    lambda unknown: (unknown.space.nrows(), unknown.side),
    lambda unknown: (unknown.space.nrows() == len(unknown.target), -unknown.side),
)


def rational_factors(Y: fmpq_mat, pair: Pair, clock: Clock) -> tuple[fmpq_mat, fmpq_mat] | None:
    """Nonnegative rational W and H near ``pair`` with W H = Y, or None."""
    chosen = independent_rows(pair.W), independent_rows(pair.V)
    core = rational.take(Y, *chosen)
    if core.det() == 0:
        return None
    pairing = core.inv()
    W0, H0 = rational.take(Y, None, chosen[1]), pairing * rational.take(Y, chosen[0])
    spans = W0 * pairing, H0.transpose()  # these give a whole vector from its chosen entries
    for margin in _MARGINS:
        if (lifted := _lift(pair, margin, clock)) is None:
            continue
        unknowns = list(_unknowns(*lifted, spans, chosen, clock))
        simplest = partial(rational.rounded, tolerance=1e-10)  # isolated solutions are often short
        for rounding, order in product((partial(_gridded, margin), simplest), _ORDERS):
            Q = _fix_all(list(map(replace, unknowns)), pairing, order, rounding, clock)
            if Q is not None and Q.det() != 0 and rational.is_nonnegative(H := Q * H0):
                W = W0 * Q.inv()
                if rational.is_nonnegative(W):
                    return W, H
    return None


def _lift(pair: Pair, margin: float, clock: Clock) -> tuple[Pair, Masks] | None:
    """A nearby solution whose entries are zero or above the margin, with few zeros.

    Where least squares cannot lift them all, its residuals are multipliers that show, to first
    order, that those entries cannot rise unless one of them falls: so they are zero.
    """
    stacked = np.zeros((len(pair.W) + len(pair.V), pair.W.shape[1]), dtype=bool)
    zeros = stacked[: len(pair.W)], stacked[len(pair.W) :]
    while True:
        clock.check()
        lifted = descend(pair, steps=40, margin=margin, zeros=zeros, deadline=clock.deadline)
        stuck = -np.vstack(shortfalls(lifted, margin, None)) * ~stacked
        if stuck.max() < margin / 100:
            # The zeros may have paid for the others' lift, which then goes when they are restored.
            lifted = descend(lifted, zeros=zeros, deadline=clock.deadline)
            if np.abs(np.vstack(shortfalls(lifted, 0.0, zeros))).max() > _CONVERGED:
                return None
            stuck = -np.vstack(shortfalls(lifted, margin / 10, None)) * ~stacked
            if not stuck.any():
                return lifted, zeros
        stacked |= stuck > stuck.max() / 10


def _unknowns(
    pair: Pair, zeros: Masks, spans: Sequence[fmpq_mat], chosen: Sequence[list[int]], clock: Clock
) -> Iterator[_Unknown]:
    k = pair.W.shape[1]
    for side, factor in enumerate((pair.W, pair.V)):
        for i, (column, mask) in enumerate(zip(factor.T, zeros[side].T, strict=True)):
            clock.check()
            if side or mask.any():  # a facet with no zeros can follow from the vertices
                space = rational.nullspace(rational.take(spans[side], np.flatnonzero(mask)))
                axes = np.linalg.svd(factor[mask], full_matrices=mask.sum() < k)[2]
                yield _Unknown(side, i, column[chosen[side]], space, axes[k - space.nrows() :])


def _gridded(margin: float, values: Floats) -> fmpq_mat:
    return rational.to_flint(np.rint(values * 2.0 ** np.ceil(np.log2(1000 / margin))))


def _fix_all(
    unknowns: list[_Unknown], pairing: fmpq_mat, order: _Order, rounding: _Rounding, clock: Clock
) -> fmpq_mat | None:
    """A candidate for the chosen columns of H."""
    vertices: dict[int, fmpq_mat] = {}
    while len(vertices) < pairing.nrows():
        clock.check()
        unknown = min(unknowns, key=lambda u: (min(u.space.nrows(), 2), order(u)))
        unknowns.remove(unknown)
        across = pairing if unknown.side else pairing.transpose()
        others = [u for u in unknowns if u.side != unknown.side and u.index != unknown.index]
        for other in others:
            slopes = other.shadow[:, [unknown.index]]
            if np.linalg.norm(slopes) < _DEPENDENT:
                unknown.space = _cut(unknown.space, other.space * across.transpose())
            else:
                other.shadow = np.linalg.qr(slopes, mode="complete")[0][:, 1:].T @ other.shadow
        vector = _nearest(unknown, rounding)
        if vector is None:
            return None
        if unknown.side:
            vertices[unknown.index] = vector
        equation = vector * across
        for other in others:
            other.space = _cut(other.space, equation)
    return rational.stack(*(vertices[i] for i in range(len(vertices))))


def _cut(space: fmpq_mat, equations: fmpq_mat) -> fmpq_mat:
    """The part of a space that is orthogonal to each row of ``equations``."""
    misses = equations * space.transpose()
    return (rational.nullspace(misses) * space).rref()[0] if any(misses.entries()) else space


def _nearest(unknown: _Unknown, rounding: _Rounding) -> fmpq_mat | None:
    """An integer vector of the unknown's space in nearly its target's direction, or None."""
    if not unknown.space.nrows():
        return None
    free = independent_rows(rational.directions(unknown.space).T)
    square = rational.take(unknown.space, None, free)
    size = np.abs(unknown.target[free]).max()
    if not size or square.det() == 0:
        return None
    exact = rounding(unknown.target[None, free] / size) * square.solve(unknown.space)
    vector = rational.to_flint([rational.primitive(exact.entries())])
    if rational.height(rational.to_array(vector)) > _MAX_BITS:
        return None
    gap = rational.directions(vector)[0] - unknown.target / np.abs(unknown.target).max()
    return vector if np.abs(gap).max() < 1e-3 else None
